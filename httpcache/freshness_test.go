package httpcache_test

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// A synctest bubble's clock starts at midnight UTC on 1 January 2000.
const (
	midnight     = "Sat, 01 Jan 2000 00:00:00 GMT"
	tenSecondsOn = "Sat, 01 Jan 2000 00:00:10 GMT"
	lastYear     = "Fri, 01 Jan 1999 00:00:00 GMT"
)

func TestTheHandlerShortensTheTTLAndNeverLengthensIt(t *testing.T) {
	for lifetime, spellings := range map[time.Duration][][]string{
		10 * time.Second: {
			{"Cache-Control: max-age=10"},
			{"Cache-Control: Public ,  MAX-AGE=010"},
			{`Cache-Control: max-age="10"`},
			{"Cache-Control: public", "Cache-Control: max-age=10"},
			{`Cache-Control: note="max-age=1, no-store", max-age=10`},
			{"Cache-Control: max-age=1, s-maxage=10"},
			{"Cache-Control: max-age=30, s-maxage=10"},
			{"Cache-Control: max-age=10", "Expires: " + lastYear},
			{"Cache-Control: max-age=30", "Age: 20"},
			{"Cache-Control: max-age=30", "Date: Fri, 31 Dec 1999 23:59:40 GMT"},
			{"Age: 50"},
			{"Expires: " + tenSecondsOn},
			{"Expires: Saturday, 01-Jan-00 00:00:10 GMT"},
			{"Expires: Sat Jan  1 00:00:10 2000"},
			{"Date: Sat, 01 Jan 2000 01:00:00 GMT", "Expires: Sat, 01 Jan 2000 01:00:10 GMT"},
			{"Surrogate-Control: max-age=10", "Cache-Control: max-age=1"},
			{"Surrogate-Control: max-age=1;other, max-age=10;corral"},
		},
		time.Minute: {
			{"Cache-Control: public"},
			{"Cache-Control: max-age=3600"},
			{"Cache-Control: s-maxage=99999999999999999999, immutable"},
			{"Expires: Fri, 01 Jan 2100 00:00:00 GMT"},
			{"Surrogate-Control: max-age=3600"},
		},
	} {
		for _, headers := range spellings {
			bubble(t, strings.Join(headers, "|"), func(t *testing.T) {
				s := newSite(t, numbered(headers...))
				s.get("/").is(stored)
				time.Sleep(lifetime - time.Millisecond)
				s.get("/").is(hit)
				time.Sleep(time.Millisecond)
				s.get("/").says("2")
			})
		}
	}
}

func TestStaleWindowsAreTheShorterOfThePolicysAndTheHandlers(t *testing.T) {
	for _, c := range []struct {
		directives                 string
		requireLifetime            bool
		whileRevalidating, ifError time.Duration
	}{
		{"max-age=10", false, 20, 40},
		{"max-age=10, stale-while-revalidate=5, stale-if-error=7", false, 5, 7},
		{"max-age=10, stale-while-revalidate=999, stale-if-error=999", false, 20, 40},
		{"max-age=10, must-revalidate, stale-while-revalidate=5, stale-if-error=7", false, 0, 0},
		{"max-age=10, proxy-revalidate", false, 0, 0},
		{"s-maxage=10", false, 0, 0},
		{"s-maxage=10, stale-while-revalidate=5, stale-if-error=7", false, 5, 7},
		{"max-age=10", true, 0, 0},
		{"max-age=10, stale-while-revalidate=5, stale-if-error=7", true, 5, 7},
	} {
		expect := func(window time.Duration, options ...option) {
			for _, late := range []time.Duration{window*time.Second - time.Millisecond, window * time.Second} {
				synctest.Test(t, func(t *testing.T) {
					s := newSite(t, inTurn(numbered("Cache-Control: "+c.directives), answering(500, "down")),
						append(options, func(s *setup) { s.RequireLifetime = c.requireLifetime })...)
					s.get("/")
					time.Sleep(10*time.Second + late)
					if got := s.get("/"); (got.body == "1") != (late < window*time.Second) {
						t.Errorf("%+v, %v after expiry: %d %s", c, late, got.StatusCode, got.outcome())
					}
				})
			}
		}
		expect(c.whileRevalidating, staleFor(20*time.Second, 0), inBackground)
		expect(c.ifError, staleFor(0, 40*time.Second))
	}
}

func TestRequireLifetimeStoresOnlyWhatStatesOne(t *testing.T) {
	for header, outcome := range map[string]string{
		"Cache-Control: public":                  refused("no_lifetime"),
		"Last-Modified: " + lastYear:             refused("no_lifetime"),
		"Cache-Control: max-age=60":              stored,
		"Surrogate-Control: max-age=60":          stored,
		"Expires: Fri, 01 Jan 2100 00:00:00 GMT": stored,
	} {
		newSite(t, numbered(header), func(s *setup) { s.RequireLifetime = true }).get("/").is(outcome)
	}
}

func TestOnlyTrustedClientsForceALoad(t *testing.T) {
	for _, reload := range []string{"Cache-Control: no-cache", "Cache-Control: MAX-AGE=0", "Pragma: no-cache"} {
		byDefault := newSite(t, echoing(strings.Split(reload, ":")[0]))
		byDefault.get("/", reload).is(stored).says("")
		byDefault.get("/", reload).is(hit)

		s := newSite(t, numbered(), func(s *setup) {
			s.http.AllowReload = func(r *http.Request) bool { return r.UserAgent() == "deploy" }
		})
		s.get("/").is(stored)
		s.get("/", reload).is(hit)
		s.get("/", "User-Agent: deploy").is(hit)
		s.get("/", reload, "User-Agent: deploy").is("fwd=request; stored").says("2")
		s.get("/").is(hit).says("2")
	}
}

// asked wraps a handler, and fails the test unless the load has these conditions.
func asked(t *testing.T, etag, since string, handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("If-None-Match") + "|" + r.Header.Get("If-Modified-Since"); got != etag+"|"+since {
			t.Errorf("the load's conditions are %s, want %s|%s", got, etag, since)
		}
		handler(w, r)
	}
}

func TestA304RenewsAnExpiredEntryAndUpdatesItsHeaders(t *testing.T) {
	for validator, conditions := range map[string][2]string{
		`Etag: "v1"`: {`"v1"`, ""}, `Etag: W/"v1"`: {`W/"v1"`, ""}, "Last-Modified: " + lastYear: {"", lastYear},
	} {
		bubble(t, validator, func(t *testing.T) {
			s := newSite(t, inTurn(
				answering(200, "body", validator, "Cache-Control: max-age=10", "X-Old: 1", "X-Rev: 1", "Cache-Tag: t", "Date: "+midnight),
				asked(t, conditions[0], conditions[1], answering(304, "", "Cache-Control: max-age=30", "X-Rev: 2", "Content-Length: 0")),
				asked(t, "", "", answering(200, "new")),
			))
			s.get("/")
			time.Sleep(11 * time.Second)
			s.get("/", `If-None-Match: "other"`).is(renewed).code(200).says("body").has("X-Rev", "2").has("X-Old", "1")
			time.Sleep(29 * time.Second)
			s.get("/").is(hit).says("body").has("X-Rev", "2").has("Age", "29").has("Content-Length", "4")
			s.invalidate("t")
			s.get("/").is(stored).says("new")
		})
	}
}

func TestADateFromTheSecondOfTheLoadRenewsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, inTurn(
			answering(200, "old", "Last-Modified: "+midnight),
			asked(t, "", "", answering(200, "edited in that second", "Last-Modified: "+midnight)),
			asked(t, "", midnight, answering(304, "")),
		), staleFor(0, time.Hour))
		for _, outcome := range []string{stored, refreshed, renewed} {
			s.get("/").is(outcome)
			time.Sleep(time.Minute)
		}
	})
}

func TestThe304OfARenewalNeverReachesTheClient(t *testing.T) {
	for name, notModified := range map[string]http.HandlerFunc{
		"flushed":             lingering(answering(304, "")),
		"with a trailer":      answering(304, "", "Trailer: X-Sum"),
		"with a large length": answering(304, "", "Content-Length: 5000"),
	} {
		bubble(t, name, func(t *testing.T) {
			s := newSite(t, inTurn(answering(200, "body", `Etag: "v1"`), notModified), maxEntry(1000))
			s.get("/")
			time.Sleep(time.Minute)
			s.get("/").is(renewed).code(200).says("body")
		})
	}
}

func TestTheCachesOwnETagIsNeverShownToTheHandler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, asked(t, "", "", answering(200, "same")), staleFor(time.Hour, 0))
		etag := s.get("/").Header.Get("Etag")
		time.Sleep(time.Minute)
		s.get("/", "If-None-Match: "+etag).is(refreshed).code(304)
	})
}

func TestNoCacheAsksTheHandlerEveryTime(t *testing.T) {
	s := newSite(t, inTurn(
		answering(200, "body", "Cache-Control: no-cache", `Etag: "v1"`),
		asked(t, `"v1"`, "", answering(304, "")),
		asked(t, `"v1"`, "", answering(500, "down")),
		asked(t, `"v1"`, "", answering(200, "new", "Cache-Control: no-cache", `Etag: "v2"`)),
	), staleFor(time.Hour, time.Hour))
	s.get("/").is(stored)
	s.get("/").is(renewed).says("body")
	s.get("/").code(500)
	s.get("/").is(refreshed).says("new")
}

func TestA304ThatCannotBeSharedStillGivesItsCallerTheBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, inTurn(answering(200, "body", `Etag: "v1"`), answering(304, "", "Set-Cookie: s=1"), answering(304, "")))
		s.get("/")
		time.Sleep(time.Minute)
		s.get("/").code(200).says("body").has("Set-Cookie", "s=1")
		s.get("/").code(200).says("body").lacks("Set-Cookie")
	})
}

func TestRefusalsAndNotFoundsDropAStaleEntry(t *testing.T) {
	for _, status := range []int{401, 403, 404, 410} {
		for manner, refuse := range map[string]http.HandlerFunc{
			"plain":     answering(status, "no"),
			"flushed":   lingering(answering(status, "no")),
			"too large": answering(status, strings.Repeat("x", 1001)),
		} {
			bubble(t, http.StatusText(status)+" "+manner, func(t *testing.T) {
				s := newSite(t, inTurn(numbered(), refuse, answering(500, "down")), staleFor(0, time.Hour), maxEntry(1000))
				s.get("/")
				time.Sleep(time.Minute)
				s.get("/").code(status)
				s.get("/").code(500)
			})
		}
	}
}

func TestAStreamThatSaysNoStoreDropsAStaleEntry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, inTurn(numbered(), lingering(numbered("Cache-Control: no-store")), answering(500, "down")), staleFor(0, time.Hour))
		s.get("/")
		time.Sleep(time.Minute)
		s.get("/").code(200)
		s.get("/").code(500)
	})
}

func TestWhatABackgroundRefreshCannotStoreReachesTheNextCaller(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"redirect":  answering(301, "new", "Location: /b"),
		"451":       answering(451, "new"),
		"cookie":    answering(200, "new", "Set-Cookie: a=b"),
		"too large": answering(200, "new"+strings.Repeat(" ", 1000)),
	} {
		bubble(t, name, func(t *testing.T) {
			s := newSite(t, inTurn(answering(200, "old"), handler), staleFor(time.Hour, 0), inBackground, maxEntry(1000))
			s.get("/")
			time.Sleep(time.Minute)
			s.get("/").says("old")
			time.Sleep(time.Minute)
			if got := s.get("/"); !strings.HasPrefix(got.body, "new") {
				t.Errorf("got %q, %s", got.body, got.outcome())
			}
		})
	}
}
