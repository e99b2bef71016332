package cache_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/corralcache/corral/breaker"
	"github.com/corralcache/corral/cache"
	"github.com/corralcache/corral/httpcache"
	"github.com/corralcache/corral/keys"
	"github.com/corralcache/corral/metrics"
	"github.com/corralcache/corral/timeout"
)

func switchTo(t *testing.T, c *cache.Cache, m cache.Mode) *cache.Cache {
	t.Helper()
	if err := c.SetMode(m); err != nil || c.Mode() != m || c.Stats().Mode != m.String() {
		t.Fatalf("SetMode(%v) = %v, and the mode is %v", m, err, c.Mode())
	}
	return c
}

// greeter serves two PerTenant routes, of which /leaky reads the user.
func greeter(t *testing.T, c *cache.Cache) http.Handler {
	m, err := httpcache.New(c, httpcache.Config{
		Routes:   []httpcache.Route{{Pattern: "/leaky", Policy: hourly}, {Pattern: "/sound", Policy: hourly}},
		Identify: func(r *http.Request) (keys.Identity, bool) { return keys.FromContext(r.Context()) },
	})
	if err != nil {
		t.Fatal(err)
	}
	return m.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if id, _ := keys.FromContext(r.Context()); r.URL.Path == "/leaky" {
			fmt.Fprint(w, id.User)
		} else {
			fmt.Fprint(w, id.Tenant)
		}
	}))
}

func wantGreeting(t *testing.T, h http.Handler, path, user, want string) {
	t.Helper()
	w := httptest.NewRecorder()
	if h.ServeHTTP(w, httptest.NewRequestWithContext(asCaller("acme", user), "GET", path, nil)); w.Body.String() != want {
		t.Errorf("%s got %q from %s, want %q", user, w.Body, path, want)
	}
}

func TestShadowShowsALeakAsDivergenceAndServesNoWrongResponse(t *testing.T) {
	eachStack(t, func(t *testing.T, s *stack) {
		c := switchTo(t, s.cache(), cache.Shadow)
		h := greeter(t, c)
		wantGreeting(t, h, "/leaky", "ann", "ann")
		wantGreeting(t, h, "/sound", "ann", "acme")
		if s.amnesic {
			c = switchTo(t, s.cache(), cache.Shadow)
			h = greeter(t, c)
		}
		for _, user := range idList("bob", "ann", "cy") {
			wantGreeting(t, h, "/leaky", user, user)
			wantGreeting(t, h, "/sound", user, "acme")
		}
		for route, diverged := range map[string]uint64{"/leaky": 2, "/sound": 0} {
			if got := c.Stats().Routes[route]; got.ShadowHits != 3 || got.Compared != 3 || got.Diverged != diverged || got.MemoryHits+got.RedisHits != 0 {
				t.Errorf("%s: got %+v, want %d of 3 to diverge", route, got, diverged)
			}
		}
		switchTo(t, c, cache.On)
		wantGreeting(t, h, "/leaky", "bob", "bob") // and not what shadow mode stored
	})
}

func TestShadowAnswersFromTheLoaderAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := openCache(t, cache.Config{MaxLoads: 1, Breaker: breaker.Config{Failures: 1}, Timeouts: timeout.Budget{Load: time.Millisecond}})
		p, down := hourly, errors.New("down")
		p.StaleIfError = time.Hour
		r := openResource[string](t, switchTo(t, c, cache.Shadow), p)
		_, _ = r.Get(atAcme, "1", yielding("anvil"))
		for range 3 {
			if _, err := r.Get(atAcme, "1", takingASecond("", down)); !errors.Is(err, down) {
				t.Errorf("Get = %v, want the loader's error: no stale entry, deadline or breaker", err)
			}
		}
		began := time.Now()
		var callers sync.WaitGroup
		for _, want := range idList("a", "b", "c") {
			callers.Go(func() {
				if got, err := r.Get(atAcme, "2", takingASecond(want, nil)); got != want {
					t.Errorf("Get = %q, %v, want %q", got, err, want)
				}
			})
		}
		if callers.Wait(); time.Since(began) != time.Second {
			t.Errorf("the callers took %v, so some queued", time.Since(began))
		}
	})
}

func TestShadowComparesEachItemUntilItWouldHaveExpired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &stack{t: t}
		c, ids := newCatalog(s, hourly), idList("1", "2", "3", "9")
		switchTo(t, s.cache(), cache.Shadow)
		c.wantMany(atAcme, ids, "anvil", "bell", "cog", "")
		c.names = map[string]string{"1": "anvil", "2": "bolt", "9": "nail"}
		time.Sleep(hourly.TTL / 2)
		c.wantMany(atAcme, ids, "anvil", "bolt", "", "nail")
		time.Sleep(hourly.TTL / 2)
		c.wantMany(atAcme, ids, "anvil", "bolt", "", "nail")
		c.wantCalls(ids, ids, ids)
		if got := s.cache().Stats(); got.ShadowHits != 4 || got.Compared != 4 || got.Diverged != 3 {
			t.Errorf("got %+v, want 3 of 4 to diverge", got.Counts)
		}
	})
}

func TestOffNeitherReadsNorStores(t *testing.T) {
	s := &stack{t: t}
	c := newCatalog(s, hourly)
	c.wantGet(atAcme, "1", "anvil")
	switchTo(t, s.cache(), cache.Off)
	c.wantMany(atAcme, idList("1", "2"), "anvil", "bell")
	switchTo(t, s.cache(), cache.On)
	c.wantMany(atAcme, idList("1", "2"), "anvil", "bell")
	c.wantCalls(idList("1"), idList("1", "2"), idList("2"))
	if got := s.cache().Stats().Bypasses; got[metrics.Disabled] != 2 {
		t.Errorf("bypasses = %v", got)
	}
}

func TestInvalidationsApplyInEveryMode(t *testing.T) {
	eachStack(t, func(t *testing.T, s *stack) {
		c := newCatalog(s, hourly)
		c.wantGet(atAcme, "1", "anvil")
		for _, mode := range []cache.Mode{cache.Off, cache.Shadow, cache.On} {
			c.names["1"] = "changed while " + mode.String()
			writer := switchTo(t, s.cache(), mode)
			if err := writer.Invalidate(context.Background(), "item:1"); err != nil {
				t.Fatal(err)
			}
			switchTo(t, writer, cache.On)
			c.wantGet(atAcme, "1", c.names["1"])
		}
	})
}

func TestSetModeRefusesAnUnknownModeAndAClosedCache(t *testing.T) {
	c := openCache(t, cache.Config{})
	for _, m := range []cache.Mode{-1, cache.Shadow + 1} {
		if err := c.SetMode(m); err == nil || c.Mode() != cache.On {
			t.Errorf("SetMode(%d) = %v, and the mode is %v", m, err, c.Mode())
		}
	}
	c.Close()
	if err := c.SetMode(cache.On); !errors.Is(err, cache.ErrClosed) || c.Mode() != cache.Off {
		t.Errorf("after Close, SetMode = %v, and the mode is %v", err, c.Mode())
	}
}
