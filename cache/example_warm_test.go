package cache_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/corralcache/corral/cache"
	"github.com/corralcache/corral/httpcache"
	"github.com/corralcache/corral/keys"
)

// An instance warms chosen requests before it reports ready. With Config.Redis set,
// Ready lets it take them from its peers, and Lock loads the rest once per fleet.
func ExampleCache_Ready() {
	c, err := cache.New(cache.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	m, err := httpcache.New(c, httpcache.Config{Routes: []httpcache.Route{
		{Pattern: "GET /catalog/{page}", Policy: cache.Policy{TTL: time.Minute, Scope: keys.Public, Lock: true}},
	}})
	if err != nil {
		log.Print(err)
		return
	}
	handler := m.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Println("loading", r.URL.Path)
		fmt.Fprintln(w, "products")
	}))

	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if err := c.Ready(ctx); err != nil {
		log.Print("starting without Redis: ", err) // no reason to stay out of service
	}
	// The scheme, host and keyed headers must be those of real requests.
	get := func(url string) {
		handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, url, nil))
	}
	get("http://shop.example/catalog/1")
	get("http://shop.example/catalog/2")
	fmt.Println("ready")

	get("http://shop.example/catalog/1")
	fmt.Println("hits:", c.Stats().MemoryHits)
	// Output:
	// loading /catalog/1
	// loading /catalog/2
	// ready
	// hits: 1
}
