package httpcache_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const scriptLimit = 3000 // MaxEntry, which scripts fall on both sides of

// A script is a handler made of random steps.
type script []step

type step struct {
	name string
	run  func(http.ResponseWriter)
}

func oneOf[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func headerStep(rng *rand.Rand) step {
	line := oneOf(rng,
		"Content-Type: application/json", "Content-Language: de", "X-Outer: handler", "X-Outer: outer", "X-A: 1", "X-A: ", "X-A: a, b",
		"Vary: Accept", "Vary: User-Agent", "Link: </a>", "Location: /b", `Etag: "v1"`, "Last-Modified: "+lastYear,
		"Cache-Control: max-age=50", "Cache-Control: no-store", "Set-Cookie: a=b", "X-Content-Type-Options: nosniff")
	name, value, _ := strings.Cut(line, ": ")
	return oneOf(rng,
		step{"set " + line, func(w http.ResponseWriter) { w.Header().Set(name, value) }},
		step{"set " + line, func(w http.ResponseWriter) { w.Header().Set(name, value) }},
		step{"add " + line, func(w http.ResponseWriter) { w.Header().Add(name, value) }},
		step{"delete " + name, func(w http.ResponseWriter) { w.Header().Del(name) }},
		step{"suppress " + name, func(w http.ResponseWriter) { w.Header()[name] = nil }})
}

func statusStep(status int) step {
	return step{fmt.Sprint("status ", status), func(w http.ResponseWriter) { w.WriteHeader(status) }}
}

func newScript(seed uint64) (s script) {
	rng := rand.New(rand.NewPCG(seed, 0))
	for range rng.IntN(5) {
		s = append(s, headerStep(rng))
	}
	if rng.IntN(10) == 0 {
		s = append(s, statusStep(http.StatusEarlyHints), headerStep(rng))
	}
	var writes script
	length := 0
	for range rng.IntN(4) {
		text := oneOf(rng, "<html>", "\x00\x01", "text") + strings.Repeat("x", oneOf(rng, 0, 10, 600, scriptLimit-6, 5000))
		length += len(text)
		writes = append(writes, oneOf(rng,
			step{fmt.Sprint("write ", len(text)), func(w http.ResponseWriter) { fmt.Fprint(w, text) }},
			step{fmt.Sprint("copy ", len(text)), func(w http.ResponseWriter) { _, _ = io.Copy(w, io.LimitReader(strings.NewReader(text), 1<<20)) }}))
		if rng.IntN(3) == 0 {
			writes = append(writes, oneOf(rng, headerStep(rng), statusStep(500)))
		}
	}
	status := oneOf(rng, 200, 200, 201, 203, 204, 301, 304, 400, 403, 404, 500)
	if status == http.StatusNoContent || status == http.StatusNotModified {
		return slices.Concat(s, script{statusStep(status)}, writes)
	}
	switch rng.IntN(8) {
	case 0, 1:
		s = append(s, step{"length", func(w http.ResponseWriter) { w.Header().Set("Content-Length", strconv.Itoa(length)) }})
	case 2:
		s = append(s, step{"declare trailer", func(w http.ResponseWriter) { w.Header().Set("Trailer", "X-Sum") }})
		writes = append(writes, step{"set trailer", func(w http.ResponseWriter) { w.Header().Set("X-Sum", "7") }})
	case 3: // net/http sniffs only what precedes a flush, so a script that flushes names its type
		s = append(s, step{"type", func(w http.ResponseWriter) { w.Header().Set("Content-Type", "text/csv") }})
		writes = slices.Insert(writes, rng.IntN(len(writes)+1), step{"flush", func(w http.ResponseWriter) { w.(http.Flusher).Flush() }})
	}
	if rng.IntN(2) == 0 {
		s = append(s, statusStep(status))
	}
	return append(s, writes...)
}

func (s script) String() (names string) {
	for _, step := range s {
		names += step.name + "; "
	}
	return names
}

// visible returns a reply without what the cache is documented to add, or net/http to vary.
func visible(r reply, hasOwnETag bool) string {
	for _, name := range []string{"Cache-Status", "Age", "Date", "Content-Length"} {
		r.Header.Del(name)
	}
	if !hasOwnETag {
		r.Header.Del("Etag")
	}
	return fmt.Sprintf("%d %q trailers %q", r.StatusCode, r.Header, r.Trailer)
}

func TestRandomHandlersAnswerTheSameWithAndWithoutTheCache(t *testing.T) {
	handler := func(w http.ResponseWriter, r *http.Request) {
		for _, step := range newScript(must(strconv.ParseUint(r.URL.Path[1:], 10, 64))) {
			step.run(w)
		}
	}
	outer := before(func(h http.Header, r *http.Request) {
		if r.URL.RawQuery == "outer" {
			addHeaders(h, "X-Outer: outer", "Vary: Origin", "Content-Language: en")
		}
	})
	var bare setup
	outer(&bare)
	eachProtocol(t, func(t *testing.T, p protocol) {
		plain := uncached(t, bare.outer(http.HandlerFunc(handler))).listen(p)
		s := newSite(t, handler, outer, maxEntry(scriptLimit), func(s *setup) {
			s.Policy.NegativeTTL, s.cache.Breaker.Failures = s.Policy.TTL, 1000
		}).listen(p)
		const scripts = 600
		for seed := range uint64(scripts) {
			method, target := []string{"GET", "GET", "GET", "GET", "POST"}[seed%5], fmt.Sprint("/", seed, []string{"", "?outer"}[seed%2])
			want := plain.do(method, target)
			hasOwnETag := want.Header["Etag"] != nil
			for range 2 {
				got := s.do(method, target)
				if outcome := got.outcome(); got.body != want.body || visible(got, hasOwnETag) != visible(want, hasOwnETag) || outcome == "" && method == "GET" {
					t.Errorf("%s %s (%s): %v\n got %s, %d bytes\nwant %s, %d bytes", method, target, outcome, newScript(seed),
						visible(got, hasOwnETag), len(got.body), visible(want, hasOwnETag), len(want.body))
				}
			}
		}
		if hits := s.cache.Stats().MemoryHits; hits < scripts/10 {
			t.Errorf("only %d of the scripts hit", hits)
		}
	})
}
