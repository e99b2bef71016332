package values

import (
	"context"

	"github.com/redis/go-redis/v9"
	"github.com/viccon/sturdyc"

	"github.com/corralcache/corral/bench/internal/server"
)

// entrySize is roughly what one value takes of Corral's MaxMemory. It gives sturdyc,
// which is bounded in entries, as much room.
const entrySize = 768

type sturdy[T Value] struct {
	database[T]
	storage
	cache *sturdyc.Client[T]
}

// NewSturdyc returns sturdyc with Redis as its distributed storage.
func NewSturdyc[T Value](spec server.Spec, shape Shape[T]) (Store[T], error) {
	const shards, evictedPercent = 16, 10
	capacity := 100 * spec.Keys
	if spec.MaxMemory > 0 {
		capacity = max(shards, int(spec.MaxMemory/entrySize))
	}
	remote := storage{redis.NewClient(&redis.Options{Addr: spec.Redis})}
	// Its evicting goroutine could not be stopped, and would keep the cache alive.
	cache := sturdyc.New[T](capacity, shards, server.TTL, evictedPercent, sturdyc.WithNoContinuousEvictions(), sturdyc.WithDistributedStorage(remote))
	return &sturdy[T]{database[T]{shape: shape, scope: spec.Scope}, remote, cache}, nil
}

func (s *sturdy[T]) Get(ctx context.Context, id string) (T, error) {
	return s.cache.GetOrFetch(ctx, s.peerKey(ctx, id), func(ctx context.Context) (T, error) { return s.load(ctx, id) })
}

func (s *sturdy[T]) GetMany(ctx context.Context, ids []string) (func(int) T, error) {
	found, err := s.cache.GetOrFetchBatch(ctx, ids, func(id string) string { return s.peerKey(ctx, id) }, s.loadMany)
	return func(i int) T { return found[ids[i]] }, err
}

// storage is the adapter to Redis that sturdyc leaves to its user. Its methods can
// report no error: a failure shows as a load, which fails the row.
type storage struct{ client *redis.Client }

func (s storage) Close() error { return s.client.Close() }

func (s storage) Get(ctx context.Context, key string) ([]byte, bool) {
	data, err := s.client.Get(ctx, key).Bytes()
	return data, err == nil
}

func (s storage) GetBatch(ctx context.Context, keys []string) map[string][]byte {
	found := make(map[string][]byte, len(keys))
	for i, reply := range s.client.MGet(ctx, keys...).Val() {
		if data, ok := reply.(string); ok {
			found[keys[i]] = []byte(data)
		}
	}
	return found
}

func (s storage) Set(ctx context.Context, key string, data []byte) {
	s.client.Set(ctx, key, data, server.TTL)
}

func (s storage) SetBatch(ctx context.Context, records map[string][]byte) {
	pipe := s.client.Pipeline()
	for key, data := range records {
		pipe.Set(ctx, key, data, server.TTL)
	}
	_, _ = pipe.Exec(ctx)
}
