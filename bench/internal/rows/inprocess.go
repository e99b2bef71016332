package rows

import (
	"net/http"
	"runtime"

	"github.com/corralcache/corral/bench/internal/measure"
	"github.com/corralcache/corral/bench/internal/server"
	"github.com/corralcache/corral/bench/internal/workload"
	"github.com/corralcache/corral/keys"
)

func inProcessRows(scope keys.Scope) []Row {
	spec := func(kind server.Kind) server.Spec {
		return server.Spec{Kind: kind, Scope: scope, Keys: hotKeys, Size: 1 << 10}
	}
	against := func(corral opener, p peer) duel {
		return duel{cost: measure.Wall, inProcess: true, corral: corral, peers: []peer{p}}
	}
	corral, ginCache := hits(spec(server.Corral)), hits(spec(server.GinCache))
	return []Row{
		{"Memory hit in process, all cores", against(corral, peer{"gin-cache", ginCache, times(2)}).run},
		{"Memory hit in process, one core", onOneCore(against(corral, peer{"gin-cache", ginCache, times(1)}))},
		{"No route matches, one core", onOneCore(against(unrouted(spec(server.Corral)), peer{"Corral's memory hit", corral, times(2)}))},
	}
}

func onOneCore(d duel) func(Options, *stage) ([]measure.Result, error) {
	return func(o Options, s *stage) ([]measure.Result, error) {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
		return d.run(o, s)
	}
}

func hits(spec server.Spec) opener {
	return func(s *stage) (*side, error) {
		h, err := server.NewHTTP(spec)
		if err != nil {
			return nil, err
		}
		s.closeLater(h.Close)
		return calling(h.Handler, h.Counts, spec, whole(spec)), nil
	}
}

// An exchange returns the request for a key, and the response that it must get.
type exchange func(workload.Key) (*http.Request, workload.Want)

func whole(spec server.Spec) exchange {
	return func(key workload.Key) (*http.Request, workload.Want) { return key.Request(), key.Want(spec.Size) }
}

// unrouted sends requests past the middleware, to a handler that does next to nothing.
func unrouted(spec server.Spec) opener {
	return func(s *stage) (*side, error) {
		c, err := server.NewCache(spec)
		if err != nil {
			return nil, err
		}
		s.closeLater(c.Close)
		h, err := c.Wrap(spec, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }))
		// A request that did match the route would count as a load.
		counts := func() server.Counts { return c.Counts(int64(c.Stats().Loads)) }
		return calling(h, counts, spec, func(key workload.Key) (*http.Request, workload.Want) {
			r := key.Request()
			r.URL.Path += "/reviews" // it fails to match only at its end
			r.RequestURI = r.URL.RequestURI()
			return r, workload.Want{Status: http.StatusNoContent}
		}), err
	}
}

// calling returns a side that calls h on every core.
func calling(h http.Handler, counts func() server.Counts, spec server.Spec, ask exchange) *side {
	type caller struct {
		workload.Client
		_ [128]byte // callers must not share a cache line
	}
	callers := make([]caller, runtime.GOMAXPROCS(0))
	result := &side{Driver: measure.Driver{Keys: spec.Keys}, counts: local(counts), everyByte: func(on bool) {
		for i := range callers {
			callers[i].EveryByte = on
		}
	}}
	for i := range callers {
		requests, wants := make([]*http.Request, spec.Keys), make([]workload.Want, spec.Keys)
		for n, key := range firstKeys(spec.Scope, spec.Keys) {
			requests[n], wants[n] = ask(key)
		}
		result.Workers = append(result.Workers, func(n int) error { return callers[i].Call(h, requests[n], wants[n]) })
	}
	return result
}
