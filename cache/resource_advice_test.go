package cache_test

import (
	"log/slog"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/corralcache/corral/cache"
	"github.com/corralcache/corral/metrics"
)

func loggedCache(t *testing.T) (*cache.Cache, *strings.Builder) {
	log := new(strings.Builder)
	return openCache(t, cache.Config{Logger: slog.New(slog.NewTextHandler(log, nil))}), log
}

func TestARouteThatKeepsBypassingIsLoggedOnce(t *testing.T) {
	c, log := loggedCache(t)
	r := openResource[string](t, c, hourly)
	for range 100 {
		_, _ = r.Get(atAcme, "1", yielding("anvil"))
	}
	bypass := func(times int) {
		for range times {
			_, _ = r.Get(t.Context(), "1", yielding("anvil"))
		}
	}
	if bypass(90); log.Len() > 0 {
		t.Errorf("a route that mostly hits was logged: %s", log)
	}
	bypass(200)
	if got := log.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, "route=product reason=no_identity") || !strings.Contains(got, metrics.NoIdentity.Remedy()) {
		t.Errorf("want one line with the route, the reason and the remedy, got %q", got)
	}
}

func TestAHeaderThatSplitsAKeyIsLoggedOnceWithoutItsValue(t *testing.T) {
	c, log := loggedCache(t)
	h := greeter(t, c)
	for i := range 100 {
		r := httptest.NewRequestWithContext(atAcme, "GET", "/sound", nil)
		r.Header.Set("X-Plan", "basic")
		r.Header.Set("X-Nonce", "secret"+strconv.Itoa(i))
		h.ServeHTTP(httptest.NewRecorder(), r)
	}
	if got := strings.ToLower(log.String()); strings.Count(got, "\n") != 1 || !strings.Contains(got, "x-nonce") || strings.Contains(got, "secret") {
		t.Errorf("want one line that names the header alone, got %q", got)
	}
}
