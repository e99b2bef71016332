package wide

import (
	"net/http"
	"testing"

	"github.com/corralcache/corral/bench/internal/server"
	"github.com/corralcache/corral/bench/internal/workload"
)

// timePartial times a request for less than the whole response, at several sizes of body.
func timePartial(b *testing.B, name, value string, want workload.Want) {
	steps(b, []int{1 << 10, 64 << 10, workload.MaxSize}, func(b *testing.B, n int) {
		s := usual()
		s.size = n
		be := newBackend(b, s, server.Spec{})
		h, r := newHandler(b, be, http.Header{"Etag": {workload.ETag}})
		r.Header.Set(name, value)
		var client workload.Client
		timeHits(b, be, func(item string) error {
			r.URL.RawQuery = item
			return client.Call(h, r, want)
		}, []string{"7"})
	})
}

func BenchmarkNotModified(b *testing.B) {
	timePartial(b, "If-None-Match", workload.ETag, workload.Want{Status: http.StatusNotModified})
}

func BenchmarkRange(b *testing.B) {
	timePartial(b, "Range", "bytes=0-499", workload.Want{Status: http.StatusPartialContent, Stamp: "7", Size: 500})
}

func BenchmarkVaryVariants(b *testing.B) {
	steps(b, []int{1, 4, 32}, func(b *testing.B, n int) {
		be := newBackend(b, usual(), server.Spec{})
		h, r := newHandler(b, be, http.Header{"Vary": {"User-Agent"}})
		r.URL.RawQuery = "7"
		var client workload.Client
		timeHits(b, be, func(agent string) error {
			r.Header["User-Agent"][0] = agent
			return client.Call(h, r, workload.Want{Status: http.StatusOK, Stamp: "7", Size: be.size})
		}, itemNames(n))
		if loads := be.loads.Load(); loads != int64(n) {
			b.Fatalf("%d loads for %d variants", loads, n)
		}
	})
}
