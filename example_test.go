package corral_test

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
	"github.com/corralcache/corral/timeout"
)

func Example() {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /products/{id}", func(w http.ResponseWriter, r *http.Request) {
		cache.Tag(r.Context(), "product:"+r.PathValue("id"))
		id, _ := keys.FromContext(r.Context())
		fmt.Fprintf(w, "product %s of %s", r.PathValue("id"), id.Tenant)
	})

	c, err := cache.New(cache.Config{ // add Redis and Namespace to share it across instances
		Timeouts: timeout.Budget{Load: 5 * time.Second},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	cached, err := httpcache.New(c, httpcache.Config{
		Identify: func(r *http.Request) (keys.Identity, bool) { return keys.FromContext(r.Context()) },
		Routes: []httpcache.Route{{
			Pattern: "GET /products/{id}",
			Policy:  cache.Policy{TTL: time.Minute, StaleWhileRevalidate: time.Hour, Scope: keys.PerTenant},
		}},
	})
	if err != nil {
		log.Fatal(err)
	}
	handler := authenticate(cached.Wrap(mux)) // your middleware, which calls keys.NewContext

	get := func(token string) {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/products/42", nil)
		r.Header.Set("Authorization", "Bearer "+token)
		handler.ServeHTTP(w, r)
		fmt.Printf("%s (%s)\n", w.Body, w.Header().Get("Cache-Status"))
	}
	get("north-1")
	get("north-2")
	get("south-1")
	ctx := context.Background()
	err = c.Invalidate(ctx, "product:42") // after the write commits
	if err != nil {
		log.Print(err)
	}
	get("north-1")
	// Output:
	// product 42 of north (corral; fwd=miss; stored)
	// product 42 of north (corral; hit; detail=memory)
	// product 42 of south (corral; fwd=miss; stored)
	// product 42 of north (corral; fwd=miss; stored)
}

// authenticate stands for a service's own authentication.
func authenticate(next http.Handler) http.Handler {
	sessions := map[string]keys.Identity{
		"Bearer north-1": {Tenant: "north", User: "1"},
		"Bearer north-2": {Tenant: "north", User: "2"},
		"Bearer south-1": {Tenant: "south", User: "1"},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, ok := sessions[r.Header.Get("Authorization")]
		if !ok {
			http.Error(w, "sign in first", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r.WithContext(keys.NewContext(r.Context(), id)))
	})
}
