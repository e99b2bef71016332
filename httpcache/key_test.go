package httpcache_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/corralcache/corral/keys"
)

// An ask is a target and then header lines.
type ask []string

func TestRequestsThatCouldDifferShareNoEntry(t *testing.T) {
	for name, asks := range map[string][]ask{
		"query and host": {{"http://a/?page=1"}, {"http://a/?page=2"}, {"http://b/?page=1"}, {"http://a:81/?page=1"}},
		"scheme":         {{"http://a/"}, {"https://a/"}},
		"absolute form":  {{"/a"}, {"odd://example.com/a"}, {"http://user@example.com/a"}, {"http:/a"}, {"/a?"}},
		"path":           {{"/a-1"}, {"/a1"}, {"/A1"}, {"/a1/"}},
		"escaped slash":  {{"/a%2Fb"}, {"/a/b"}, {"/a%252Fb"}},
		"escaped query":  {{"/a%3Fb"}, {"/a?b"}, {"/a?b="}, {"/a?b=1&c=2"}, {"/a?b=1%26c=2"}, {"/a?c=2&b=1"}},
		"forwarded host": {{"/", "X-Forwarded-Host: other.example"}, {"/"}, {"/", "Forwarded: host=other.example"}},
		"unknown header": {{"/", "X-Plan: pro"}, {"/", "X-Plan: free"}, {"/", "X-Plan: "}, {"/"}},
		"header borders": {{"/", "X-A: bc"}, {"/", "X-Ab: c"}, {"/", "X-A: b", "X-A: c"}, {"/", "X-A: b, c"}},
		"negotiation":    {{"/", "Accept: text/html"}, {"/", "Accept: text/csv"}, {"/", "Accept-Language: de"}, {"/", "Origin: https://a"}},
		"vendor headers": {{"/", "CF-IPCountry: DE"}, {"/", "CF-IPCountry: FR"}, {"/", "X-Envoy-Internal: true"}, {"/"}},
		"baggage":        {{"/", "Baggage: canary=1"}, {"/", "Baggage: canary=0"}, {"/"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, numbered())
			for _, outcome := range []string{stored, hit} {
				for i, a := range asks {
					s.get(a[0], a[1:]...).is(outcome).says(fmt.Sprint(i + 1))
				}
			}
		})
	}
}

func TestNoiseDoesNotSplitAKey(t *testing.T) {
	s := newSite(t, numbered())
	s.get("/").is(stored)
	for _, header := range []string{
		"User-Agent: curl/8", "Referer: https://a/", "Sec-Fetch-Site: none", "Connection: keep-alive", "Via: 1.1 edge",
		"X-Request-Id: 7", "Traceparent: 00-1-2-01", "X-B3-Anything: 1", "CF-Ray: 8a", "X-Forwarded-For: 192.0.2.1",
		"Forwarded: for=192.0.2.1", "Baggage: sentry-trace_id=1,session.id=2", "Accept-Encoding: gzip",
		"Cookie: _ga=1; _ga_X=2; AWSALB=3", "Cache-Control: no-cache", "Pragma: no-cache",
	} {
		t.Run(header, func(t *testing.T) { uncached(t, s.handler).get("/", header).is(hit) })
	}
}

func TestRequestsThatTheCacheCannotKeyBypassIt(t *testing.T) {
	for _, c := range []struct {
		ask    ask
		reason string
	}{
		{ask{"/a", "Upgrade: websocket", "Connection: Upgrade"}, "upgrade"},
		{ask{"/a", "Last-Event-ID: 7"}, "upgrade"},
		{ask{"/a", `If-Match: "1"`}, "precondition"},
		{ask{"/a", "If-Unmodified-Since: Sun, 06 Nov 1994 08:49:37 GMT"}, "precondition"},
		{ask{"/a", "X-Huge: " + strings.Repeat("x", 300<<10)}, "key_too_large"},
		{ask{"http://example.com//a"}, "unclean_path"},
		{ask{"/./a"}, "unclean_path"},
		{ask{"/x/../a"}, "unclean_path"},
		{ask{"/x/%2e%2e/a"}, "unclean_path"},
		{ask{"/a/."}, "unclean_path"},
	} {
		s := newSite(t, numbered())
		s.get(c.ask[0], c.ask[1:]...).is(bypassed(c.reason)).says("1")
		s.get("/a").is(stored).says("2")
		s.get(c.ask[0], c.ask[1:]...).is(bypassed(c.reason)).says("3")
	}
}

func TestAGetWithABodyBypassesWithItsBody(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		s := newSite(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, "<%s>", must(io.ReadAll(r.Body))) }).listen(p)
		s.get("/").is(stored)
		for _, length := range []int64{5, -1} {
			r := s.request("GET", "/")
			r.Body, r.ContentLength = io.NopCloser(strings.NewReader("query")), length
			s.send(r).is(bypassed("request_body")).says("<query>")
		}
	})
}

func TestPrefixesStrippedOutsideTheCacheShareNoEntry(t *testing.T) {
	s := newSite(t, numbered(), inside(func(next http.Handler) http.Handler {
		mux := http.NewServeMux()
		mux.Handle("/en/", http.StripPrefix("/en", next))
		mux.Handle("/de/", http.StripPrefix("/de", next))
		return mux
	}))
	s.get("/en/a").is(stored)
	s.get("/de/a").is(stored)
	s.get("/en/a").is(hit).says("1")
}

func TestIgnoredParametersAreHiddenFromALoad(t *testing.T) {
	s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%s %s [%s]", r.RequestURI, r.URL.RawQuery, r.FormValue("utm_source"))
	}, func(s *setup) {
		s.http.Query.Ignore, s.Query.Ignore = []string{"utm_*"}, []string{"ref"}
	}, inside(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_ = r.ParseForm() // the parsed form must not bring them back
			before := r.URL.String()
			if next.ServeHTTP(w, r); r.URL.String() != before {
				t.Errorf("outer middleware's URL became %s", r.URL)
			}
		})
	}))
	s.get("/a?utm_source=mail&page=2&ref=x").is(stored).says("/a?page=2 page=2 []")
	s.get("/a?page=2&%75tm_source=ad").is(hit)
	s.get("/a?page=2").is(hit)
	s.get("/a?page=3&ref=x").is(stored)
	s.get("/a?ref=x").is(stored).says("/a  []")
	s.get("/a").is(hit)
}

func TestIgnoredCookiesAreHiddenFromALoad(t *testing.T) {
	s := newSite(t, echoing("Cookie"), func(s *setup) {
		s.Cookies = keys.Filter{Ignore: []string{"consent"}, Keep: []string{"currency"}}
	})
	s.get("/", "Cookie: _ga=1; currency=EUR", "Cookie: consent=yes").is(stored).says("currency=EUR")
	s.get("/", "Cookie: currency=EUR").is(hit)
	s.get("/", "Cookie: currency=USD").is(stored).says("currency=USD")
	s.get("/", "Cookie: consent=no").is(stored).says("")
	s.get("/", "Cookie: consent=no; session=1").is(bypassed("credentials")).says("consent=no; session=1")
}

func TestHeaderFiltersMatchInAnyCase(t *testing.T) {
	s := newSite(t, numbered(), func(s *setup) {
		s.http.Headers.Ignore, s.Headers.Keep = []string{"x-DEVICE-*"}, []string{"USER-AGENT", "x-device-kind"}
	})
	s.get("/", "X-Device-Id: 1").is(stored)
	s.get("/", "X-Device-Id: 2").is(hit)
	s.get("/", "X-Device-Kind: phone").is(stored)
	s.get("/", "User-Agent: app/2").is(stored)
}

func TestKeyingOnNamedHeadersOnlyStillHonoursVaryAndCredentials(t *testing.T) {
	s := newSite(t, numbered("Vary: X-Theme"), func(s *setup) {
		s.Headers = keys.Filter{Ignore: []string{"*"}, Keep: []string{"X-Region"}}
	})
	s.get("/", "X-Other: 1", "Accept: text/html").is(stored)
	s.get("/", "X-Other: 2").is(hit)
	s.get("/", "X-Region: eu").is(stored)
	s.get("/", "X-Theme: dark").is(stored)
	s.get("/", "Authorization: Bearer a").is(bypassed("credentials"))
	s.get("/", "Cookie: session=a").is(bypassed("credentials"))
}
