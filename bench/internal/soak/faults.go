package soak

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/corralcache/corral/bench/internal/proc"
)

// An outage outlasts maxLag, so that instances lose the invalidation log.
const outage = maxLag + time.Second

// A fault strikes Redis, and returns once Redis is up again.
type fault struct {
	name   string
	strike func(context.Context, *proc.Redis) error
}

var faults = []fault{
	{"freeze", func(ctx context.Context, r *proc.Redis) error {
		err := r.Signal(syscall.SIGSTOP)
		sleep(ctx, outage)
		return errors.Join(err, r.Signal(syscall.SIGCONT))
	}},
	{"flush", command("flushall")},
	{"restart", func(ctx context.Context, r *proc.Redis) error {
		r.Kill()
		sleep(ctx, outage)
		return r.Revive()
	}},
	{"disconnect", command("client", "kill", "type", "normal")},
}

func command(args ...any) func(context.Context, *proc.Redis) error {
	return func(ctx context.Context, r *proc.Redis) error {
		client := redis.NewClient(&redis.Options{Addr: r.Addr})
		defer client.Close()
		return client.Do(context.WithoutCancel(ctx), args...).Err()
	}
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
