package server

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/corralcache/corral/cache"
	"github.com/corralcache/corral/keys"
	"github.com/corralcache/corral/timeout"
)

// TTL outlasts any run.
const TTL = time.Hour

// A Kind is a contender.
type Kind string

// The contenders. A name is what the report prints.
const (
	Corral   Kind = "Corral"
	GinCache Kind = "gin-cache"
	Bare     Kind = "bare handler"
	Origin   Kind = "origin"
	Varnish  Kind = "Varnish"
	Nginx    Kind = "nginx"

	CorralGRPC       Kind = "Corral's interceptor"
	CorralGRPCCodec  Kind = "Corral's interceptor and codec"
	BareGRPC         Kind = "bare gRPC handler"
	BareGRPCMetadata Kind = "bare, with Corral's metadata"
	Unmarshalling    Kind = "unmarshal on each hit"
)

// A Spec describes a server.
type Spec struct {
	Kind  Kind
	Scope keys.Scope
	// Keys is how many keys the server is asked for, and Size the size of each answer.
	Keys, Size int
	// Redis is an address, or empty for memory only.
	Redis string
	// MaxMemory is Corral's, or zero for its default.
	MaxMemory int64
}

// Policy returns Corral's default policy for the spec's scope.
func (s Spec) Policy() cache.Policy { return cache.Policy{TTL: TTL, Scope: s.Scope} }

// Counts says how a server has answered so far. Only Corral counts its hits.
type Counts struct{ Loads, MemoryHits, RedisHits uint64 }

// A Cache is a Corral cache that owns its Redis client.
type Cache struct {
	*cache.Cache
	client *redis.Client
}

// NewCache returns the spec's cache, once it can use Redis. The hooks go on its client.
func NewCache(s Spec, hooks ...redis.Hook) (*Cache, error) {
	c := &Cache{}
	cfg := cache.Config{
		Namespace: "bench", MaxMemory: s.MaxMemory, Logger: slog.New(slog.DiscardHandler),
		// A stall of the machine must not turn a hit into a miss. A longer timer costs no less.
		Timeouts: timeout.Budget{Redis: 10 * time.Second},
	}
	if s.Redis != "" {
		c.client = redis.NewClient(&redis.Options{Addr: s.Redis})
		for _, hook := range hooks {
			c.client.AddHook(hook)
		}
		cfg.Redis = c.client
	}
	var err error
	if c.Cache, err = cache.New(cfg); err != nil {
		return nil, err
	}
	if err := c.Ready(context.Background()); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Close closes the cache and its client.
func (c *Cache) Close() error {
	err := c.Cache.Close()
	if c.client != nil {
		err = errors.Join(err, c.client.Close())
	}
	return err
}

// Counts returns the cache's hits beside the loads that its backend counted.
func (c *Cache) Counts(loads int64) Counts {
	stats := c.Stats()
	return Counts{uint64(loads), stats.MemoryHits, stats.RedisHits}
}

// A meter is what every server has, whatever it speaks.
type meter struct {
	// Counts is safe for concurrent use.
	Counts func() Counts
	Close  func() error
}

func nothingToClose() error { return nil }
