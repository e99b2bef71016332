package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/corralcache/corral/cache"
	"github.com/corralcache/corral/examples/shop/storefront"
	"github.com/corralcache/corral/timeout"
)

// An instance is a served shop and the client that calls it.
type instance struct {
	shop   *storefront.Shop
	client client
}

// A fleet is the instances of one scenario. Each has its own port, cache and Redis client.
type fleet struct {
	instances []instance
	redis     []*redis.Client
	servers   errgroup.Group
	shutDown  context.CancelFunc
}

func startFleet(ctx context.Context, s Scenario, db storefront.Database, shared *redis.Options, logger *slog.Logger) (*fleet, error) {
	cfg := storefront.Config{DB: db, Lock: s.Lock, Cache: cache.Config{
		Namespace: "example-shop-demo", Logger: logger,
		// A new version starts cold whatever Redis holds, so nothing needs deleting.
		Version: rand.Text(),
		// Generous, since the clients, the instances and perhaps Redis share one process.
		Timeouts: timeout.Budget{Redis: 2 * time.Second, Wait: 10 * time.Second},
	}}
	size := 1
	if s.Fleet {
		size = fleetSize
	}
	f := new(fleet)
	ctx, f.shutDown = context.WithCancel(ctx)
	for range size {
		if s.Fleet {
			options := *shared
			options.PoolSize = 8 // both ends of 30 pools must fit in 1,024 open files
			f.redis = append(f.redis, redis.NewClient(&options))
			cfg.Cache.Redis = f.redis[len(f.redis)-1]
		}
		if err := f.add(ctx, s, cfg); err != nil {
			return nil, errors.Join(err, f.stop())
		}
		cfg.Cache.Logger = quiet // the first instance speaks for all
	}
	return f, nil
}

// add starts an instance, which serves until ctx ends, and connects to it.
func (f *fleet) add(ctx context.Context, s Scenario, cfg storefront.Config) error {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	shop, err := storefront.New(cfg)
	if err != nil {
		return errors.Join(err, l.Close())
	}
	f.servers.Go(func() error { return shop.Serve(ctx, l) })
	if err := shop.Cache.Ready(ctx); err != nil {
		return fmt.Errorf("using Redis: %w", err)
	}
	if s.NoCache {
		if err := shop.Cache.SetMode(cache.Off); err != nil {
			return err
		}
	}
	dial := dialHTTP
	if s.GRPC {
		dial = dialGRPC
	}
	c, err := dial(ctx, l.Addr().String())
	if err != nil {
		return err
	}
	f.instances = append(f.instances, instance{shop, c})
	return nil
}

// settle waits for background refreshes, so that their queries are counted.
func (f *fleet) settle(ctx context.Context) error {
	for _, in := range f.instances {
		for in.shop.Cache.Stats().ActiveFlights > 0 {
			if err := sleep(ctx, 10*time.Millisecond); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *fleet) stop() (err error) {
	for _, in := range f.instances {
		err = errors.Join(err, in.client.Close())
	}
	f.shutDown()
	err = errors.Join(err, f.servers.Wait())
	for _, client := range f.redis {
		err = errors.Join(err, client.Close())
	}
	return err
}
