package cache

import (
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
)

// sweepPeriod is how promptly expired entries give back their memory. It has no
// bearing on what is served.
const sweepPeriod = time.Second

const usePeriod = 2 * time.Millisecond

// memory is the memory tier.
type memory struct {
	entries *otter.Cache[string, *entry]
	// refusals remembers keys whose last result could not be shared, so that their
	// callers do not queue. They have a room of their own, and cannot push out entries.
	refusals  *otter.Cache[string, *entry]
	clock     *otter.CoarseClock
	evictions atomic.Uint64
}

func newMemory(maxBytes int64, now func() time.Duration) *memory {
	m := &memory{clock: otter.NewCoarseClock(sweepPeriod)}
	options := otter.Options[string, *entry]{
		MaximumWeight: uint64(min(max(maxBytes/32, 64<<10), 4<<20)),
		Weigher:       func(key string, e *entry) uint32 { return uint32(min(e.size(key), math.MaxInt32)) },
		Clock:         m.clock,
		ExpiryCalculator: otter.ExpiryWritingFunc(func(e otter.Entry[string, *entry]) time.Duration {
			return max(0, e.Value.expires()+e.Value.Keep-now()) + 2*sweepPeriod
		}),
		// Writers evict as they go, so that a burst cannot run ahead of the bound.
		Executor: func(fn func()) { fn() },
	}
	m.refusals = otter.Must(new(options))
	options.MaximumWeight = uint64(maxBytes)
	options.OnAtomicDeletion = func(e otter.DeletionEvent[string, *entry]) {
		if e.Cause == otter.CauseOverflow {
			m.evictions.Add(1)
		}
	}
	m.entries = otter.Must(&options)
	return m
}

// peek returns the key's entry, or nil.
func (m *memory) peek(key string) *entry {
	found, _ := m.entries.GetEntryQuietly(key)
	return found.Value
}

// use is peek, and tells the eviction policy. Of reads closer together than usePeriod it
// tells a sample, which keeps a hot entry and spares its readers a write that they contend for.
func (m *memory) use(key string, now time.Duration) *entry {
	e := m.peek(key)
	if e != nil && (now-time.Duration(e.lastUse.Load()) >= usePeriod || rand.Uint32()%32 == 0) {
		e.lastUse.Store(int64(now))
		m.entries.GetIfPresent(key)
	}
	return e
}

func (m *memory) close() {
	m.entries.StopAllGoroutines()
	m.refusals.StopAllGoroutines()
	m.clock.Stop()
}
