package httpcache_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/corralcache/corral/cache"
	"github.com/corralcache/corral/httpcache"
	"github.com/corralcache/corral/keys"
)

func ExampleMiddleware_Wrap() {
	price := 10
	mux := http.NewServeMux()
	mux.HandleFunc("GET /products/{id}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, price) })
	mux.HandleFunc("PUT /products/{id}", func(http.ResponseWriter, *http.Request) { price = 12 })

	c, err := cache.New(cache.Config{})
	if err != nil {
		panic(err)
	}
	defer c.Close()
	m, err := httpcache.New(c, httpcache.Config{Routes: []httpcache.Route{
		{Pattern: "GET /products/{id}", Policy: cache.Policy{TTL: time.Minute, Scope: keys.Public}},
	}})
	if err != nil {
		panic(err)
	}
	handler := m.Wrap(mux)

	for _, method := range []string{"GET", "GET", "PUT", "GET"} {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(method, "/products/7", nil))
		fmt.Printf("%s %q %q\n", method, w.Body, w.Header().Get("Cache-Status"))
	}
	// Output:
	// GET "10" "corral; fwd=miss; stored"
	// GET "10" "corral; hit; detail=memory"
	// PUT "" ""
	// GET "12" "corral; fwd=miss; stored"
}

// The users of a tenant share one entry, and Authorize guards it on every request.
func ExampleMiddleware_Route() {
	c, _ := cache.New(cache.Config{})
	defer c.Close()
	m, _ := httpcache.New(c, httpcache.Config{
		Identify: func(r *http.Request) (keys.Identity, bool) { return keys.FromContext(r.Context()) },
	})
	cached, err := m.Route(httpcache.Route{
		Pattern: "sales report",
		Policy:  cache.Policy{TTL: time.Minute, Scope: keys.PerTenant},
		Authorize: func(_ *http.Request, id keys.Identity) error {
			if id.User == "guest" {
				return errors.New("staff only")
			}
			return nil
		},
	})
	if err != nil {
		panic(err)
	}
	report := cached(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "sales are up") }))

	for _, user := range []string{"owner", "clerk", "guest"} {
		r, w := httptest.NewRequest("GET", "/report", nil), httptest.NewRecorder()
		// A service's authentication middleware does this.
		r = r.WithContext(keys.NewContext(r.Context(), keys.Identity{Tenant: "acme", User: user}))
		report.ServeHTTP(w, r)
		fmt.Println(user, w.Code, w.Header().Get("Cache-Status"))
	}
	// Output:
	// owner 200 corral; fwd=miss; stored
	// clerk 200 corral; hit; detail=memory
	// guest 403 corral; detail=forbidden
}

func ExampleMiddleware_Explain() {
	c, _ := cache.New(cache.Config{})
	defer c.Close()
	m, _ := httpcache.New(c, httpcache.Config{Routes: []httpcache.Route{{
		Pattern: "GET /news",
		Policy:  cache.Policy{TTL: time.Minute, Scope: keys.Public},
		Cookies: keys.Filter{Ignore: []string{"consent"}},
	}}})

	r := httptest.NewRequest("GET", "/news", nil)
	r.Header.Set("Cookie", "consent=yes")
	fmt.Println(m.Explain(r).State)
	r.Header.Set("Cookie", "consent=yes; session=abc")
	fmt.Println(m.Explain(r).State, m.Explain(r).Reason)
	// Output:
	// absent
	// bypass credentials
}
