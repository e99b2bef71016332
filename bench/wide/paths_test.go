package wide

import (
	"strconv"
	"testing"

	"github.com/corralcache/corral/bench/internal/server"
)

// A path is how reads are answered. Its function times them, and fails if they were
// answered another way.
type path struct {
	name string
	time func(*testing.B, api, scenario)
}

var everyPath = []path{
	{"memory", func(b *testing.B, a api, s scenario) { timeMemoryHits(b, a, s, server.Spec{}) }},
	{"redis", timeRedisHits},
	{"miss", func(b *testing.B, a api, s scenario) { timeMisses(b, a, s, server.Spec{}) }},
}

// fill reads the items until none of them loads.
func fill(b *testing.B, be *backend, read reader, items []string) {
	for range 10 {
		before := be.loads.Load()
		for _, item := range items {
			check(b, read(item))
		}
		if be.loads.Load() == before {
			return
		}
	}
	b.Fatalf("the items were not stored: %+v", be.cache.Stats().Counts)
}

// timeHits goes round the items, and returns how many reads Redis answered.
func timeHits(b *testing.B, be *backend, read reader, items []string) (fromRedis uint64) {
	fill(b, be, read, items)
	before := be.cache.Counts(be.loads.Load())
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		check(b, read(items[i%len(items)]))
	}
	after := be.cache.Counts(be.loads.Load())
	if after.Loads != before.Loads {
		b.Fatalf("%d of %d reads loaded", after.Loads-before.Loads, b.N)
	}
	return after.RedisHits - before.RedisHits
}

func timeMemoryHits(b *testing.B, a api, s scenario, spec server.Spec) {
	be := newBackend(b, s, spec)
	if timeHits(b, be, a.open(b, be), itemNames(4)) > 0 {
		b.Fatal("Redis answered")
	}
}

// timeRedisHits reads ten times as many entries as fit in memory, or more.
func timeRedisHits(b *testing.B, a api, s scenario) {
	spec := withRedis(b)
	spec.MaxMemory = 64 << 10
	be := newBackend(b, s, spec)
	fromRedis := timeHits(b, be, a.open(b, be), itemNames(8+10*int(spec.MaxMemory)/(s.size+500)))
	if b.N > 1000 && fromRedis < uint64(b.N)*3/4 {
		b.Fatalf("Redis answered only %d of %d reads", fromRedis, b.N)
	}
}

func timeMisses(b *testing.B, a api, s scenario, spec server.Spec) {
	be := newBackend(b, s, spec)
	read := a.open(b, be)
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		check(b, read(strconv.Itoa(i)))
	}
	if stats := be.cache.Stats(); stats.Misses != uint64(b.N) || len(stats.Refused) > 0 {
		b.Fatalf("not all of %d reads were misses that were stored: %+v", b.N, stats.Counts)
	}
}
