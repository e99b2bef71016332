package rows

import (
	"fmt"
	"runtime"
	"slices"
	"strconv"

	"github.com/corralcache/corral/bench/internal/measure"
	"github.com/corralcache/corral/bench/internal/server"
	"github.com/corralcache/corral/bench/internal/workload"
	"github.com/corralcache/corral/keys"
)

const (
	defaultMemory = 64 << 20
	// heapConstant is allowed on top of 1.25 times MaxMemory, for the tables of fixed size.
	heapConstant = 8 << 20
	// Small bodies give bookkeeping its largest share.
	heapBodySize = 100
	heapReadings = 4
)

// liveHeap sends one cache a million URLs, and then a million tenants.
func liveHeap(o Options, s *stage) ([]measure.Result, error) {
	spec := server.Spec{Kind: server.Corral, Scope: keys.PerUser, Size: heapBodySize, MaxMemory: int64(defaultMemory / o.Shrink)}
	count, limit := 1_000_000/o.Shrink, spec.MaxMemory*5/4+heapConstant
	workload.Filler(0) // it is not the cache's
	base := measure.LiveHeap()
	h, err := server.NewHTTP(spec)
	if err != nil {
		return nil, err
	}
	s.closeLater(h.Close)

	var results []measure.Result
	for phase, c := range []struct {
		name string
		key  func(n string) workload.Key
	}{
		{", %d URLs", func(n string) workload.Key {
			return workload.Key{Item: n, Caller: keys.Identity{Tenant: "t", User: "u"}}
		}},
		{", then %d tenants", func(n string) workload.Key {
			return workload.Key{Item: "1", Caller: keys.Identity{Tenant: n, User: "u"}}
		}},
	} {
		var peak int64
		for reading := range heapReadings {
			driver := measure.Driver{Keys: count / heapReadings}
			driver.Workers = slices.Repeat([]measure.Worker{func(n int) error {
				key := c.key(strconv.Itoa(reading*driver.Keys + n))
				client := workload.Client{EveryByte: true}
				return client.Call(h, key.Request(), key.Want(spec.Size))
			}}, runtime.GOMAXPROCS(0))
			if err := driver.Sweep(); err != nil {
				return nil, err
			}
			peak = max(peak, measure.LiveHeap()-base)
		}
		if loads, want := h.Counts().Loads, uint64((phase+1)*(count/heapReadings*heapReadings)); loads != want || peak < spec.MaxMemory/2 {
			return nil, fmt.Errorf("the cache did not fill: %d loads of %d, and %d bytes of heap", loads, want, peak)
		}
		results = append(results, measure.Result{
			Row: fmt.Sprintf(c.name, count), Peer: "MaxMemory", Ours: measure.MiB(peak), Theirs: measure.MiB(spec.MaxMemory),
			Target: "at most " + measure.MiB(limit), Met: peak <= limit,
		})
	}
	return results, nil
}
