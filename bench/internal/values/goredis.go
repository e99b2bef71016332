package values

import (
	"context"
	"errors"

	rediscache "github.com/go-redis/cache/v9"
	"github.com/redis/go-redis/v9"

	"github.com/corralcache/corral/bench/internal/server"
)

type goRedis[T Value] struct {
	database[T]
	client *redis.Client
	cache  *rediscache.Cache
}

func newGoRedis[T Value](spec server.Spec, shape Shape[T]) *goRedis[T] {
	client := redis.NewClient(&redis.Options{Addr: spec.Redis})
	return &goRedis[T]{
		database[T]{shape: shape, scope: spec.Scope}, client,
		rediscache.New(&rediscache.Options{Redis: client}),
	}
}

// NewGoRedis returns go-redis/cache on Redis alone.
func NewGoRedis[T Value](spec server.Spec, shape Shape[T]) (Store[T], error) {
	return newGoRedis(spec, shape), nil
}

// NewGoRedisLocal returns go-redis/cache with a local cache that has room for every key.
func NewGoRedisLocal[T Value](spec server.Spec, shape Shape[T]) (Store[T], error) {
	g := newGoRedis(spec, shape)
	// With no Redis behind it, a local miss shows as a load. A local hit is the same.
	g.cache = rediscache.New(&rediscache.Options{LocalCache: rediscache.NewTinyLFU(100*spec.Keys, server.TTL)})
	return g, nil
}

// Get calls the library's Get, which is cheaper than its Once.
func (g *goRedis[T]) Get(ctx context.Context, id string) (value T, err error) {
	key := g.peerKey(ctx, id)
	if err = g.cache.Get(ctx, key, &value); !errors.Is(err, rediscache.ErrCacheMiss) {
		return value, err
	}
	if value, err = g.load(ctx, id); err != nil {
		return value, err
	}
	return value, g.cache.Set(&rediscache.Item{Ctx: ctx, Key: key, Value: value, TTL: server.TTL})
}

// GetMany is a loop, since the library has no call for a batch.
func (g *goRedis[T]) GetMany(ctx context.Context, ids []string) (_ func(int) T, err error) {
	found := make([]T, len(ids))
	for i := 0; err == nil && i < len(ids); i++ {
		found[i], err = g.Get(ctx, ids[i])
	}
	return func(i int) T { return found[i] }, err
}

func (g *goRedis[T]) Close() error { return g.client.Close() }

type goRedisMGET[T Value] struct{ *goRedis[T] }

// NewGoRedisMGET returns go-redis/cache with the batch call that a user could add to it.
func NewGoRedisMGET[T Value](spec server.Spec, shape Shape[T]) (Store[T], error) {
	return goRedisMGET[T]{newGoRedis(spec, shape)}, nil
}

func (g goRedisMGET[T]) GetMany(ctx context.Context, ids []string) (func(int) T, error) {
	keys, found := make([]string, len(ids)), make([]T, len(ids))
	for i, id := range ids {
		keys[i] = g.peerKey(ctx, id)
	}
	replies, err := g.client.MGet(ctx, keys...).Result()
	for i := 0; err == nil && i < len(ids); i++ {
		if data, ok := replies[i].(string); ok {
			err = g.cache.Unmarshal([]byte(data), &found[i])
		} else {
			found[i], err = g.Get(ctx, ids[i])
		}
	}
	return func(i int) T { return found[i] }, err
}
