package wide

import (
	"context"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/corralcache/corral/bench/internal/server"
	"github.com/corralcache/corral/cache"
)

// BenchmarkStaleHit reads an expired entry whose refresh does not end.
func BenchmarkStaleHit(b *testing.B) {
	each(b, everyAPI, func(b *testing.B, a api) {
		var filled atomic.Bool
		s, refreshing := usual(), make(chan struct{}, 1)
		s.policy = cache.Policy{TTL: 50 * time.Millisecond, StaleWhileRevalidate: server.TTL, Background: true, LoadTimeout: server.TTL}
		s.onLoad = func(ctx context.Context) {
			if filled.Swap(true) {
				refreshing <- struct{}{}
				<-ctx.Done()
			}
		}
		be := newBackend(b, s, server.Spec{})
		read := a.open(b, be)
		check(b, read("7"))
		time.Sleep(s.policy.TTL)
		check(b, read("7"))
		<-refreshing
		timeHits(b, be, read, []string{"7"})
		if stale := be.cache.Stats().StaleHits; stale < uint64(b.N) {
			b.Fatalf("%d stale hits in %d reads", stale, b.N)
		}
	})
}

func BenchmarkConsistentHit(b *testing.B) {
	s := usual()
	s.policy.Consistent = true
	each(b, everyAPI, func(b *testing.B, a api) { timeMemoryHits(b, a, s, withRedis(b)) })
}

func BenchmarkMissWithRedis(b *testing.B) {
	each(b, everyAPI, func(b *testing.B, a api) { timeMisses(b, a, usual(), withRedis(b)) })
}

// BenchmarkZipf reads 10,000 items, and invalidates one in place of every hundredth read.
func BenchmarkZipf(b *testing.B) {
	run := func(b *testing.B, a api, spec server.Spec) {
		be, items := newBackend(b, usual(), spec), itemNames(10_000)
		read := a.open(b, be)
		fill(b, be, read, items)
		popular, before := rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.1, 1, uint64(len(items)-1)), be.loads.Load()
		b.ReportAllocs()
		for i := 1; b.Loop(); i++ {
			if item := items[popular.Uint64()]; i%100 == 0 {
				check(b, be.cache.Invalidate(b.Context(), item))
			} else {
				check(b, read(item))
			}
		}
		b.ReportMetric(float64(be.loads.Load()-before)/float64(b.N), "loads/op")
	}
	each(b, everyAPI, func(b *testing.B, a api) {
		b.Run("memory", func(b *testing.B) { run(b, a, server.Spec{}) })
		b.Run("redis", func(b *testing.B) { run(b, a, withRedis(b)) })
	})
}

// BenchmarkHitUnderInvalidation reads 1,000 entries with n tags each, while another
// instance invalidates 1,000 other tags a second.
func BenchmarkHitUnderInvalidation(b *testing.B) {
	each(b, everyAPI, func(b *testing.B, a api) {
		steps(b, []int{1, 10, 100}, func(b *testing.B, n int) {
			s, spec := usual(), withRedis(b)
			s.tags = n
			be := newBackend(b, s, spec)
			stop := keepInvalidating(b, newBackend(b, s, spec).cache)
			defer stop()
			timeHits(b, be, a.open(b, be), itemNames(1000))
		})
	})
}

// keepInvalidating reports the rate that it reached when it is stopped.
func keepInvalidating(b *testing.B, c *server.Cache) (stop func()) {
	var (
		running sync.WaitGroup
		stopped atomic.Bool
		sent    int
		start   = time.Now()
	)
	running.Go(func() {
		for ; !stopped.Load(); sent++ {
			time.Sleep(time.Until(start.Add(time.Duration(sent) * time.Millisecond)))
			if err := c.Invalidate(b.Context(), "other:"+strconv.Itoa(sent)); err != nil {
				b.Error(err)
				return
			}
		}
	})
	return func() {
		stopped.Store(true)
		running.Wait()
		b.ReportMetric(float64(sent)/time.Since(start).Seconds(), "invalidations/s")
	}
}
