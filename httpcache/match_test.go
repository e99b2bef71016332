package httpcache_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/corralcache/corral/cache"
	"github.com/corralcache/corral/httpcache"
	"github.com/corralcache/corral/keys"
)

// checkAgainstServeMux registers those of the patterns that ServeMux accepts, and
// compares the route of each request with the one that ServeMux picks.
func checkAgainstServeMux(t *testing.T, patterns []string, requests ...*http.Request) (matched int) {
	t.Helper()
	c, err := cache.New(cache.Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	var got, want string
	describe := func(r *http.Request) string {
		return fmt.Sprintf("%s %q %q", r.Pattern, r.PathValue("v0"), r.PathValue("v1"))
	}
	mux, cfg := http.NewServeMux(), httpcache.Config{}
	for _, pattern := range patterns {
		route := httpcache.Route{
			Pattern: pattern, Policy: cache.Policy{TTL: time.Minute, Scope: keys.Public},
			Authorize: func(r *http.Request, _ keys.Identity) error { got = describe(r); return nil },
		}
		if _, err := httpcache.New(c, httpcache.Config{Routes: append(cfg.Routes, route)}); err == nil {
			cfg.Routes = append(cfg.Routes, route)
			mux.HandleFunc(pattern, func(_ http.ResponseWriter, r *http.Request) { want = describe(r) })
		}
	}
	m, err := httpcache.New(c, cfg)
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range requests {
		got, want = "", ""
		m.Explain(r)
		w := httptest.NewRecorder()
		if mux.ServeHTTP(w, r); w.Code/100 != 3 && got != want { // ServeMux picks none when it redirects
			t.Errorf("%s %s%s among %q: matched %q, want %q", r.Method, r.Host, r.URL.EscapedPath(), patterns, got, want)
		}
		if want != "" {
			matched++
		}
	}
	return matched
}

func TestRoutesMatchAsServeMuxDoes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[rng.IntN(len(choices))] }
	matched := 0
	for range 150 {
		var patterns []string
		for range 6 {
			pattern := pick("GET ", "GET\t ", "") + pick("", "", "shop.test")
			for i := range rng.IntN(3) {
				pattern += "/" + pick("a", "b", "a%2Fb", "%61", fmt.Sprintf("{v%d}", i))
			}
			patterns = append(patterns, pattern+pick("", "/", "/a", "/{$}", "/{rest...}"))
		}
		var requests []*http.Request
		for range 40 {
			target := "http://" + pick("shop.test", "shop.test:8080", "other.test")
			for range rng.IntN(4) {
				target += "/" + pick("a", "b", "c", "a%2Fb", "%61", "a%20b", ".a", "%2F")
			}
			requests = append(requests, httptest.NewRequest(pick("GET", "HEAD", "POST"), target+pick("/", "/a", "/b"), nil))
		}
		matched += checkAgainstServeMux(t, patterns, requests...)
	}
	if matched < 1000 {
		t.Errorf("only %d requests had a route, too few to compare", matched)
	}
}

func FuzzRoutesMatchAsServeMuxDoes(f *testing.F) {
	f.Add("GET /a/{v0}\n/a/b/\nshop.test/{$}", "/a/b%2Fc")
	f.Add("/{v0...}\nGET /a/{$}", "/a/")
	f.Fuzz(func(t *testing.T, patterns, target string) {
		r, err := http.NewRequest(http.MethodGet, "http://shop.test"+target, nil)
		if err != nil || !strings.HasPrefix(target, "/") || len(patterns) > 200 {
			t.Skip()
		}
		checkAgainstServeMux(t, strings.Split(patterns, "\n"), r)
	})
}

func TestNoSpellingOfAPathDodgesAuthorize(t *testing.T) {
	c, err := cache.New(cache.Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	public := cache.Policy{TTL: time.Minute, Scope: keys.Public}
	m, err := httpcache.New(c, httpcache.Config{Routes: []httpcache.Route{
		{Pattern: "GET /", Policy: public},
		{Pattern: "GET /admin/{page}", Policy: public, Authorize: func(*http.Request, keys.Identity) error { return http.ErrNoCookie }},
	}})
	if err != nil {
		t.Fatal(err)
	}
	for _, target := range []string{"/admin/users", "/admin%2Fusers", "//admin/users", "/x/../admin/users", "/x/%2e%2e/admin/users", "/admin/.."} {
		w := httptest.NewRecorder()
		m.Wrap(http.NotFoundHandler()).ServeHTTP(w, httptest.NewRequest(http.MethodGet, target, nil))
		if w.Code != http.StatusForbidden {
			t.Errorf("%s: status %d, want 403", target, w.Code)
		}
	}
}
