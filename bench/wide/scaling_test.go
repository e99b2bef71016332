package wide

import (
	"context"
	"fmt"
	"math"
	"testing"

	"github.com/corralcache/corral/bench/internal/server"
	"github.com/corralcache/corral/bench/internal/workload"
)

// steps runs a benchmark at each size of its input, and reports the exponent.
func steps(b *testing.B, sizes []int, run func(b *testing.B, n int)) {
	var lastSize, lastTime float64
	for _, n := range sizes {
		b.Run(fmt.Sprint("n=", n), func(b *testing.B) {
			run(b, n)
			size, took := float64(n), float64(b.Elapsed())/float64(b.N)
			if lastSize > 0 && size > lastSize {
				b.ReportMetric(math.Log(took/lastTime)/math.Log(size/lastSize), "exponent")
			}
			lastSize, lastTime = size, took
		})
	}
}

// scale varies one input of the usual scenario, on every path.
func scale(b *testing.B, apis []api, set func(*scenario, int), sizes ...int) {
	each(b, apis, func(b *testing.B, a api) {
		for _, p := range everyPath {
			b.Run(p.name, func(b *testing.B) {
				steps(b, sizes, func(b *testing.B, n int) {
					s := usual()
					set(&s, n)
					p.time(b, a, s)
				})
			})
		}
	})
}

func BenchmarkBodyBytes(b *testing.B) {
	scale(b, everyAPI, func(s *scenario, n int) { s.size = n }, 100, 4<<10, 128<<10, workload.MaxSize)
}

func BenchmarkHeaders(b *testing.B) {
	scale(b, withHeaders, func(s *scenario, n int) { s.headers = n }, 5, 15, 50)
}

func BenchmarkCookieBytes(b *testing.B) {
	scale(b, withHeaders, func(s *scenario, n int) { s.cookie = n }, 64, 512, 4<<10)
}

func BenchmarkRoutes(b *testing.B) {
	scale(b, everyAPI, func(s *scenario, n int) { s.routes = n }, 1, 30, 1000)
}

func BenchmarkTags(b *testing.B) {
	scale(b, everyAPI, func(s *scenario, n int) { s.tags = n }, 1, 10, 100)
}

func BenchmarkGetManyIDs(b *testing.B) {
	steps(b, []int{1, 100, 10_000}, func(b *testing.B, n int) {
		be := newBackend(b, usual(), server.Spec{})
		resource, load := newResource(b, be)
		ctx, ids := callerContext(b), itemNames(n)
		loadMany := func(_ context.Context, missing []string) (map[string]document, error) {
			found := map[string]document{}
			for _, id := range missing {
				found[id] = load(b.Context(), id) // outside the load, or each id would tag the whole batch
			}
			return found, nil
		}
		timeHits(b, be, func(string) error {
			results, err := resource.GetMany(ctx, ids, loadMany)
			for i := 0; err == nil && i < n; i++ {
				err = results[i].Value.check(ids[i], be.size)
			}
			return err
		}, []string{"the batch"})
	})
}
