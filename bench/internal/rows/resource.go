package rows

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"runtime"
	"slices"
	"time"

	"github.com/corralcache/corral/bench/internal/measure"
	"github.com/corralcache/corral/bench/internal/proc"
	"github.com/corralcache/corral/bench/internal/server"
	"github.com/corralcache/corral/bench/internal/values"
	"github.com/corralcache/corral/bench/internal/workload"
	"github.com/corralcache/corral/keys"
)

const (
	batchSize = 100
	// The batches of GetMany hold some twenty times as many values as fit in batchMemory.
	batches     = 200
	batchMemory = 768 << 10
)

func resourceRows(scope keys.Scope) []Row {
	flat := values.Shape[workload.Flat]{New: workload.NewFlat}
	nested := values.Shape[workload.Nested]{New: workload.NewNested}
	cloned := values.Shape[workload.Nested]{New: workload.NewNested, Clone: workload.Nested.Clone}
	return []Row{
		{"Get from memory, flat", get(flat, scope).run},
		{"Get from memory, slices", get(nested, scope).run},
		{"Get from memory, slices, Clone", get(cloned, scope).run},
		{"GetMany from Redis, flat", getMany(flat, scope)},
		{"GetMany from Redis, slices", getMany(nested, scope)},
		{"GetMany from Redis, slices, Clone", getMany(cloned, scope)},
	}
}

func get[T values.Value](shape values.Shape[T], scope keys.Scope) duel {
	spec := server.Spec{Scope: scope, Keys: hotKeys}
	open := func(newStore values.NewStore[T]) opener {
		return func(s *stage) (*side, error) {
			store, result, _, err := openStore(s, newStore, shape, spec)
			if err != nil {
				return nil, err
			}
			asks := make([]ask[T], spec.Keys)
			for n, key := range firstKeys(scope, spec.Keys) {
				asks[n] = newAsk(shape, key.Caller, key.Item)
			}
			result.Workers = slices.Repeat([]measure.Worker{func(n int) error {
				a := &asks[n]
				got, err := store.Get(a.ctx, a.ids[0])
				if err != nil {
					return err
				}
				return a.check(0, got, result.thorough)
			}}, runtime.GOMAXPROCS(0))
			return &result.side, nil
		}
	}
	return duel{cost: measure.Wall, inProcess: true, corral: open(values.NewCorral), peers: []peer{
		{"go-redis/cache, local cache", open(values.NewGoRedisLocal), times(2)},
		{"go-redis/cache, Redis only", open(values.NewGoRedis), target{}},
		{"sturdyc", open(values.NewSturdyc), target{}},
	}}
}

func getMany[T values.Value](shape values.Shape[T], scope keys.Scope) func(Options, *stage) ([]measure.Result, error) {
	return func(o Options, s *stage) ([]measure.Result, error) {
		spec := server.Spec{Scope: scope, Keys: max(20, batches/o.Shrink), MaxMemory: int64(batchMemory / o.Shrink)}
		asks := make([]ask[T], spec.Keys)
		for n, key := range firstKeys(scope, spec.Keys) {
			ids := make([]string, batchSize)
			for i := range ids {
				ids[i] = fmt.Sprint(key.Item, "-", i)
			}
			asks[n] = newAsk(shape, key.Caller, ids...)
		}
		open := func(newStore values.NewStore[T]) opener {
			return func(s *stage) (*side, error) {
				store, result, redis, err := openStore(s, newStore, shape, spec)
				if err != nil {
					return nil, err
				}
				result.CPU = func() (time.Duration, error) { return proc.CPU(os.Getpid(), redis.PID()) }
				result.Workers = slices.Repeat([]measure.Worker{func(n int) error {
					a := &asks[n]
					got, err := store.GetMany(a.ctx, a.ids)
					for i := 0; err == nil && i < batchSize; i++ {
						err = a.check(i, got(i), result.thorough)
					}
					return err
				}}, runtime.GOMAXPROCS(0))
				return &result.side, nil
			}
		}
		return duel{cost: measure.CPU, inProcess: true, fromRedis: true, corral: open(values.NewCorral), peers: []peer{
			{"go-redis/cache, 100 Gets", open(values.NewGoRedis), times(2)},
			{"MGET and go-redis/cache's codec", open(values.NewGoRedisMGET), target{}},
			{"sturdyc on MGET", open(values.NewSturdyc), target{}},
		}}.run(o, s)
	}
}

// A storeSide is a side whose workers compare whole values only while it is warmed.
type storeSide struct {
	side
	thorough bool
}

func openStore[T values.Value](s *stage, newStore values.NewStore[T], shape values.Shape[T], spec server.Spec) (values.Store[T], *storeSide, *proc.Redis, error) {
	redis, err := s.redis()
	if err != nil {
		return nil, nil, nil, err
	}
	spec.Redis = redis.Addr
	store, err := newStore(spec, shape)
	if err != nil {
		return nil, nil, nil, err
	}
	s.closeLater(store.Close)
	result := &storeSide{side: side{Driver: measure.Driver{Keys: spec.Keys}, counts: local(store.Counts)}}
	result.everyByte = func(on bool) { result.thorough = on }
	return store, result, redis, nil
}

// An ask is one call, and the stamps of the values that it must get.
type ask[T values.Value] struct {
	ctx         context.Context
	ids, stamps []string
	shape       values.Shape[T]
}

func newAsk[T values.Value](shape values.Shape[T], caller keys.Identity, ids ...string) ask[T] {
	a := ask[T]{ctx: keys.NewContext(context.Background(), caller), ids: ids, shape: shape}
	for _, id := range ids {
		a.stamps = append(a.stamps, workload.Key{Item: id, Caller: caller}.Stamp())
	}
	return a
}

func (a *ask[T]) check(i int, got T, thorough bool) error {
	if got.Mark() != a.stamps[i] || thorough && !reflect.DeepEqual(got, a.shape.New(a.stamps[i])) {
		return fmt.Errorf("got %+v, want the value for %q", got, a.stamps[i])
	}
	return nil
}
