package values

import (
	"context"
	"sync/atomic"

	"github.com/corralcache/corral/bench/internal/server"
	"github.com/corralcache/corral/bench/internal/workload"
	"github.com/corralcache/corral/keys"
)

// A Value tells which key it is the answer to.
type Value interface{ Mark() string }

// A Shape is a type of value.
type Shape[T Value] struct {
	New func(stamp string) T
	// Clone is given to Corral, and may be nil.
	Clone func(T) T
}

// A Store is a cache of values. The caller's identity is in the context.
type Store[T Value] interface {
	Get(ctx context.Context, id string) (T, error)
	// GetMany returns a view of the library's own result, so that none pays to convert it.
	GetMany(ctx context.Context, ids []string) (at func(i int) T, err error)
	Counts() server.Counts
	Close() error
}

// A NewStore opens a store on the spec's Redis.
type NewStore[T Value] func(server.Spec, Shape[T]) (Store[T], error)

// A database is the backend of every store.
type database[T Value] struct {
	shape Shape[T]
	scope keys.Scope
	loads atomic.Int64
}

func (d *database[T]) load(ctx context.Context, id string) (T, error) {
	d.loads.Add(1)
	caller, _ := keys.FromContext(ctx)
	return d.shape.New(workload.Key{Item: id, Caller: caller}.Stamp()), nil
}

func (d *database[T]) loadMany(ctx context.Context, ids []string) (map[string]T, error) {
	found := make(map[string]T, len(ids))
	for _, id := range ids {
		value, err := d.load(ctx, id)
		if err != nil {
			return nil, err
		}
		found[id] = value
	}
	return found, nil
}

// peerKey is the key of an id in a store that knows nothing of users.
func (d *database[T]) peerKey(ctx context.Context, id string) string {
	if d.scope == keys.Public {
		return id
	}
	caller, _ := keys.FromContext(ctx)
	return workload.PeerKey(caller, id)
}

func (d *database[T]) Counts() server.Counts { return server.Counts{Loads: uint64(d.loads.Load())} }
