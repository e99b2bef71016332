package server

import (
	"errors"
	"fmt"
	"maps"
	"net/http"

	gincache "github.com/chenyahui/gin-cache"
	"github.com/chenyahui/gin-cache/persist"
	"github.com/gin-gonic/gin"
	redisv8 "github.com/go-redis/redis/v8"

	"github.com/corralcache/corral/bench/internal/workload"
	"github.com/corralcache/corral/httpcache"
	"github.com/corralcache/corral/keys"
)

// An HTTP is a contender that is a Go handler.
type HTTP struct {
	http.Handler
	meter
}

// NewHTTP returns the handler for Corral, GinCache, Bare or Origin.
func NewHTTP(s Spec) (*HTTP, error) {
	origin := &workload.Origin{Size: s.Size}
	h := &HTTP{origin, meter{func() Counts { return Counts{Loads: uint64(origin.Loads.Load())} }, nothingToClose}}
	var err error
	switch s.Kind {
	case Origin:
	case Corral:
		var c *Cache
		if c, err = NewCache(s); err == nil {
			h.meter = meter{func() Counts { return c.Counts(origin.Loads.Load()) }, c.Close}
			h.Handler, err = c.Wrap(s, origin)
		}
	case GinCache:
		h.Handler, h.Close = newGinCache(s, origin)
	case Bare:
		h.Handler, err = newBare(s)
	default:
		err = fmt.Errorf("%s is not an HTTP handler", s.Kind)
	}
	return h, err
}

// Wrap caches the workload's route in front of next.
func (c *Cache) Wrap(s Spec, next http.Handler) (http.Handler, error) {
	m, err := httpcache.New(c.Cache, httpcache.Config{
		Routes:   []httpcache.Route{{Pattern: workload.Pattern, Policy: s.Policy()}},
		Identify: workload.IdentifyRequest,
	})
	if err != nil {
		return nil, err
	}
	return m.Wrap(next), nil
}

func newGinCache(s Spec, origin http.Handler) (_ http.Handler, closeStore func() error) {
	var store persist.CacheStore
	if s.Redis == "" {
		memory := persist.NewMemoryStore(TTL)
		store, closeStore = memory, memory.Cache.Close
	} else {
		// A pool smaller than the load would make requests queue.
		client := redisv8.NewClient(&redisv8.Options{Addr: s.Redis, PoolSize: 64})
		store, closeStore = persist.NewRedisStore(client), client.Close
	}
	var options []gincache.Option
	if s.Scope != keys.Public {
		options = append(options, gincache.WithCacheStrategyByRequest(func(c *gin.Context) (bool, gincache.Strategy) {
			caller, ok := workload.IdentifyRequest(c.Request)
			return ok, gincache.Strategy{CacheKey: workload.PeerKey(caller, c.Request.RequestURI)}
		}))
	}
	gin.SetMode(gin.ReleaseMode)
	router := gin.New()
	router.GET("/items/:id", gincache.CacheByRequestURI(store, TTL, options...), gin.WrapH(origin))
	return router, closeStore
}

// newBare returns a handler that sends ready-made bodies, under the headers of a real
// hit of Corral's. It has no router and allocates nothing of its own.
func newBare(s Spec) (http.Handler, error) {
	header, err := headerOfHit(s)
	if err != nil {
		return nil, err
	}
	type address struct{ path, user string }
	bodies := map[address][]byte{}
	for i := range s.Keys {
		key := workload.KeyAt(s.Scope, i)
		bodies[address{key.Request().URL.Path, key.Caller.User}] = workload.Body(key.Stamp(), s.Size)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, _ := workload.IdentifyRequest(r)
		maps.Copy(w.Header(), header)
		_, _ = w.Write(bodies[address{r.URL.Path, caller.User}]) // the client checks what arrives
	}), nil
}

func headerOfHit(s Spec) (http.Header, error) {
	s.Kind = Corral
	h, err := NewHTTP(s)
	if err != nil {
		return nil, err
	}
	var client workload.Client
	key := workload.KeyAt(s.Scope, 0)
	get := func() error {
		return client.Call(h, key.Request(), key.Want(s.Size))
	}
	err = errors.Join(get(), get(), h.Close())
	return client.Header(), err
}
