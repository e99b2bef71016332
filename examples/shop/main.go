package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/corralcache/corral/examples/shop/demo"
)

func main() {
	opts, err := parseFlags()
	if err != nil {
		fmt.Fprintln(os.Stderr, "shop:", err)
		os.Exit(2)
	}
	logging.Disable() // the cache reports trouble with Redis, without go-redis's line for every dial

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second interrupt ends the process at once
	if opts.addr != "" {
		err = serve(ctx, opts)
	} else {
		err = runDemo(ctx, opts)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "shop:", err)
		os.Exit(1)
	}
}

func runDemo(ctx context.Context, opts options) error {
	if opts.redis != nil {
		if err := ping(ctx, *opts.redis); err != nil {
			return fmt.Errorf("-redis: %s: %w; leave the flag out to use an in-process Redis", opts.redis.Addr, err)
		}
	}
	err := demo.Run(ctx, demo.Config{Query: opts.query, Redis: opts.redis}, os.Stdout, os.Stderr)
	if err != nil && ctx.Err() != nil {
		return errors.New("interrupted")
	}
	return err
}

// ping finds a wrong address or password before the scenarios that need no Redis have run.
func ping(ctx context.Context, options redis.Options) error {
	options.MaxRetries, options.DialerRetries, options.ContextTimeoutEnabled = -1, 1, true
	client := redis.NewClient(&options)
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	return client.Ping(ctx).Err()
}
