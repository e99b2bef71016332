package httpcache_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/corralcache/corral/keys"
)

func TestVaryOnAnUnkeyedHeaderKeepsVariantsApart(t *testing.T) {
	for _, vary := range [][]string{{"Vary: User-Agent"}, {"Vary: accept ,USER-AGENT"}, {"Vary: Accept", "Vary: user-agent"}} {
		s := newSite(t, numbered(vary...))
		for _, outcome := range []string{stored, hit} {
			s.get("/", "User-Agent: a").is(outcome).says("1")
			s.get("/", "User-Agent: b").is(outcome).says("2")
			s.get("/", "User-Agent: ").is(outcome).says("3")
			s.get("/").is(outcome).says("4")
		}
	}
}

func TestWaitersGetOnlyTheirOwnVariant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, slow(echoing("User-Agent", "Vary: User-Agent")))
		var replies []<-chan reply
		for i := range 10 {
			replies = append(replies, s.startGet("/", fmt.Sprint("User-Agent: ", i%3)))
		}
		for i, r := range replies {
			(<-r).says(fmt.Sprint(i % 3))
		}
		s.wasCalled(3)
	})
}

func TestVaryOnACredentialHoldsWhereTheIdentityStandsForIt(t *testing.T) {
	for _, name := range []string{"Authorization", "Cookie"} {
		s := newSite(t, echoing(name, "Vary: "+name), scoped(keys.PerTenant))
		s.get("/", "As: acme/ann", name+": s=a").is(stored)
		s.get("/", "As: acme/bob", name+": s=b").is(stored).says("s=b")
		s.get("/", "As: acme/ann", name+": s=a").is(hit).says("s=a")
	}
}

func TestVariantsOfOneURLAreBounded(t *testing.T) {
	s := newSite(t, echoing("User-Agent", "Vary: User-Agent"))
	const agents = 200
	for i := range agents {
		s.get("/", fmt.Sprint("User-Agent: ", i)).says(fmt.Sprint(i))
	}
	kept := 0
	for i := range agents {
		if s.Explain(s.request("GET", "/", fmt.Sprint("User-Agent: ", i))).State == "fresh" {
			kept++
		}
	}
	if kept != 32 {
		t.Errorf("%d variants are kept, want 32", kept)
	}
}

// compress is a gzip middleware that rewrites whatever is inside it.
func compress(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Add("Vary", "Accept-Encoding")
		if !strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
			next.ServeHTTP(w, r)
			return
		}
		inner := httptest.NewRecorder()
		inner.HeaderMap = w.Header() //nolint:staticcheck // the two writers share one map
		w.Header().Set("Content-Encoding", "gzip")
		next.ServeHTTP(inner, r)
		w.WriteHeader(inner.Code)
		fmt.Fprint(w, gzipped(inner.Body.String()))
	})
}

var browserEncodings = []string{"gzip, deflate, br, zstd", "gzip, deflate, br", "br;q=1.0, gzip;q=0.8, *;q=0.1", "deflate,gzip"}

func TestACompressorInsideRunsOnceForAllBrowsers(t *testing.T) {
	s := newSite(t, compress(answering(200, digits)).ServeHTTP).listen(http1)
	for _, accepted := range append(browserEncodings, "GZIP", "x-gzip", "*") {
		s.get("/", "Accept-Encoding: "+accepted).has("Content-Encoding", "gzip").decoded().says(digits)
	}
	s.wasCalled(1)
	s.get("/").lacks("Content-Encoding").says(digits)
	for _, accepted := range []string{"identity", "br", "gzip;q=0", "*;q=0, identity", ""} {
		s.get("/", "Accept-Encoding: "+accepted).lacks("Content-Encoding").says(digits)
	}
	s.wasCalled(2)
}

func TestACompressorOutsideSharesOneEntryAmongAllClients(t *testing.T) {
	s := newSite(t, answering(200, digits), inside(compress)).listen(http1)
	for _, accepted := range browserEncodings {
		s.get("/", "Accept-Encoding: "+accepted).has("Content-Encoding", "gzip").has("Vary", "Accept-Encoding").decoded().says(digits)
		s.get("/").lacks("Content-Encoding").says(digits)
	}
	s.wasCalled(1)
}

func TestACompressedResponseWithoutVaryReachesOnlyClientsThatAcceptIt(t *testing.T) {
	s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Accept-Encoding") == "gzip" {
			answering(200, gzipped(digits), "Content-Encoding: gzip")(w, r)
		} else {
			fmt.Fprint(w, digits)
		}
	})
	s.get("/", "Accept-Encoding: gzip, br").has("Content-Encoding", "gzip")
	s.get("/").says(digits)
}

func TestALoadSeesTheFirstOfEncodingsThatItsClientAccepts(t *testing.T) {
	s := newSite(t, echoing("Accept-Encoding", "Vary: Accept-Encoding"), func(s *setup) { s.http.Encodings = []string{"BR", "gzip"} })
	s.get("/", "Accept-Encoding: gzip, deflate, br, zstd").is(stored).says("br")
	s.get("/", "Accept-Encoding: br").is(hit).says("br")
	s.get("/", "Accept-Encoding: gzip, br;q=0").is(stored).says("gzip")
	s.get("/", "Accept-Encoding: zstd").is(stored).says("identity")
}
