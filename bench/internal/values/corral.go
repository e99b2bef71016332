package values

import (
	"context"

	"github.com/corralcache/corral/bench/internal/server"
	"github.com/corralcache/corral/cache"
)

type corral[T Value] struct {
	database[T]
	cache    *server.Cache
	resource *cache.Resource[T]
}

// NewCorral returns a Resource with the default codec.
func NewCorral[T Value](spec server.Spec, shape Shape[T]) (Store[T], error) {
	c, err := server.NewCache(spec)
	if err != nil {
		return nil, err
	}
	resource, err := cache.NewResource(c.Cache, "item", spec.Policy(), cache.ResourceConfig[T]{Clone: shape.Clone})
	return &corral[T]{database[T]{shape: shape}, c, resource}, err
}

func (c *corral[T]) Get(ctx context.Context, id string) (T, error) {
	return c.resource.Get(ctx, id, func(ctx context.Context) (T, error) { return c.load(ctx, id) })
}

func (c *corral[T]) GetMany(ctx context.Context, ids []string) (func(int) T, error) {
	results, err := c.resource.GetMany(ctx, ids, c.loadMany)
	return func(i int) T { return results[i].Value }, err
}

func (c *corral[T]) Counts() server.Counts { return c.cache.Counts(c.loads.Load()) }
func (c *corral[T]) Close() error          { return c.cache.Close() }
