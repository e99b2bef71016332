package httpcache_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

// What Cache-Status says after the cache's name.
const (
	stored    = "fwd=miss; stored"
	hit       = "hit; detail=memory"
	redisHit  = "hit; detail=redis"
	collapsed = "fwd=miss; collapsed"
	refreshed = "fwd=stale; stored"
	renewed   = "fwd=stale; fwd-status=304; stored"
)

func refused(reason string) string  { return "fwd=miss; detail=" + reason }
func bypassed(reason string) string { return "fwd=bypass; detail=" + reason }
func staleBy(seconds int) string    { return fmt.Sprintf("hit; ttl=-%d; detail=stale", seconds) }

// A reply is a whole response. Its methods are assertions, and chain.
type reply struct {
	t *testing.T
	*http.Response
	body string
}

func (r reply) outcome() string { return strings.TrimPrefix(r.Header.Get("Cache-Status"), "corral; ") }

func (r reply) is(outcome string) reply {
	r.t.Helper()
	return r.has("Cache-Status", "corral; "+outcome)
}

func (r reply) has(name string, lines ...string) reply {
	r.t.Helper()
	if got, want := fmt.Sprintf("%q", r.Header.Values(name)), fmt.Sprintf("%q", lines); got != want {
		r.t.Errorf("%s is %s, want %s", name, got, want)
	}
	return r
}

func (r reply) lacks(name string) reply {
	r.t.Helper()
	return r.has(name)
}

func (r reply) says(body string) reply {
	r.t.Helper()
	if r.body != body {
		r.t.Errorf("the body is %.80q (%d bytes), want %.80q (%d bytes)", r.body, len(r.body), body, len(body))
	}
	return r
}

func (r reply) code(status int) reply {
	r.t.Helper()
	if r.StatusCode != status {
		r.t.Errorf("the status is %d, want %d", r.StatusCode, status)
	}
	return r
}

func (r reply) decoded() reply {
	if r.Header.Get("Content-Encoding") == "gzip" {
		r.body = string(must(io.ReadAll(must(gzip.NewReader(strings.NewReader(r.body))))))
	}
	return r
}
