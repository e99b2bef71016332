package httpfield_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/corralcache/corral/internal/httpfield"
)

const (
	sec       = time.Second
	unstated  = httpfield.Unstated
	saturated = 1 << 31 * sec
	cc        = "Cache-Control: "
	sc        = "Surrogate-Control: "
)

func freshness(text string) httpfield.Freshness { return httpfield.ParseFreshness(header(text), now) }

func TestLifetimeComesFromTheMostSpecificField(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"":                                          unstated,
		cc + `x="a, max-age=9"`:                     unstated,
		cc + "max-age=0060":                         60 * sec,
		cc + "max-age=60; public":                   60 * sec,
		cc + "max-age=9, max-age=5, max-age=7":      5 * sec,
		cc + "max-age=1, s-maxage=9":                9 * sec,
		cc + "max-age=9, s-maxage=x":                0,
		cc + "max-age":                              0,
		cc + "max-age=-1":                           0,
		cc + "max-age=1.5":                          0,
		cc + "max-age='9'":                          0,
		cc + "max-age=2147483647":                   saturated - sec,
		cc + "max-age=99999999999999999999999":      saturated,
		cc + "max-age=99999999999999999999999x":     0,
		cc + "max-age=9\nExpires: 0":                9 * sec,
		cc + "s-maxage=1\n" + sc + "max-age=9":      9 * sec,
		sc + "max-age=9+30":                         9 * sec,
		sc + "max-age=9;other":                      unstated,
		sc + "max-age=1, max-age=9;corral":          9 * sec,
		"Expires: 0":                                0,
		"Expires: ":                                 0,
		"Expires: " + date(-sec):                    0,
		"Date: x\nExpires: " + date(9*sec):          9 * sec,
		"Expires: 0\nExpires: " + date(9*sec):       0,
		"Expires: Fri, 31 Dec 9999 23:59:59 GMT":    saturated,
		"Expires: Thursday, 05-Mar-26 12:00:00 EST": 0,
		"Expires: Friday, 04-Mar-77 12:00:00 GMT":   0,
		"Expires: Monday, 04-Mar-75 12:00:00 GMT":   now.AddDate(49, 0, 0).Sub(now),

		"Date: " + date(-5*sec) + "\nExpires: " + date(9*sec): 14 * sec,
	} {
		check(t, text, freshness(text).Lifetime, want)
	}
}

func TestProhibitionsAreNeverOverlooked(t *testing.T) {
	type flags struct{ noStore, private, noCache bool }
	for text, want := range map[string]flags{
		"Pragma: no-cache":                            {},
		cc + `x="a, no-store; private"`:               {},
		cc + "no-store, must-understand":              {noStore: true},
		cc + `x="a, no-store`:                         {noStore: true},
		cc + "public\ncache-control: no-store":        {noStore: true},
		cc + `private="A, B"`:                         {private: true},
		cc + "max-age=9; private":                     {private: true},
		cc + "public No-Store":                        {noStore: true},
		cc + "public\tno-store":                       {noStore: true},
		cc + `public private="A"`:                     {private: true},
		cc + `"no-store"`:                             {noStore: true},
		cc + "private max-age=9":                      {private: true},
		cc + "max-age=9 no-cache":                     {noCache: true},
		cc + `x="a private b"`:                        {},
		cc + `no-cache="A"`:                           {noCache: true},
		cc + "no-cache\n" + sc + "max-age=9":          {},
		cc + "no-cache\n" + sc + "max-age=9;other":    {noCache: true},
		cc + "no-store, private\n" + sc + "max-age=9": {noStore: true, private: true},
		sc + "no-store":                               {noStore: true},
		sc + "no-store;other":                         {},
	} {
		got := freshness(text)
		check(t, text, flags{got.NoStore, got.Private, got.NoCache}, want)
	}
}

func TestAgeIsTheLargerOfStatedAndApparent(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"Age: 7, 9":                      7 * sec,
		"Age: 0\nAge: 9":                 0,
		"Age: -7":                        0,
		"Age: 7.0":                       0,
		"Age: 7;a=b":                     0,
		"Age: 99999999999":               saturated,
		"Date: " + date(0):               0,
		"Date: " + date(9*sec):           0,
		"Age: 7\nDate: " + date(-9*sec):  9 * sec,
		"Age: 11\nDate: " + date(-9*sec): 11 * sec,
	} {
		check(t, text, httpfield.ParseFreshness(header(text), now.Add(sec-1)).Age, want)
	}
}

func TestRevalidationForbidsStaleAnswers(t *testing.T) {
	const both = "stale-while-revalidate=3, stale-if-error=5"
	for text, want := range map[string][2]time.Duration{
		"max-age=1":                    {unstated, unstated},
		both:                           {3 * sec, 5 * sec},
		both + ", must-revalidate":     {},
		both + ", proxy-revalidate":    {},
		both + ", no-cache":            {},
		"s-maxage=1":                   {},
		"s-maxage=1, stale-if-error=5": {0, 5 * sec},
		"stale-if-error=x":             {unstated, 0},
	} {
		got := freshness(cc + text)
		check(t, text, [2]time.Duration{got.StaleWhileRevalidate, got.StaleIfError}, want)
	}
}

func TestFreshnessIgnoresSpelling(t *testing.T) {
	forSpellings(t, func(s speller) {
		clean, spelled := http.Header{}, http.Header{}
		for _, name := range s.some("Cache-Control", "Surrogate-Control", "Age", "Date", "Expires") {
			key := s.cased(name)
			switch name {
			case "Age":
				clean[name], spelled[key] = []string{"40"}, []string{s.padded(s.quoted("40"))}
			case "Date", "Expires":
				offset := time.Duration(s.IntN(2e6)-1e6) * sec
				clean[name], spelled[key] = []string{date(offset)}, []string{s.date(now.Add(offset))}
			default:
				directives := s.some("no-store", "private", "no-cache", "must-revalidate", "max-age=60",
					"max-age=30", "s-maxage=90", "stale-while-revalidate=5", "stale-if-error=7")
				clean[name], spelled[key] = joined(directives), s.field(directives, ",", s.directive)
			}
		}
		check(t, spelled, httpfield.ParseFreshness(spelled, now), httpfield.ParseFreshness(clean, now))
	})
}

func FuzzParseFreshness(f *testing.F) {
	fuzzText(f, func(t *testing.T, text string) {
		h := http.Header{"Cache-Control": {"private", text, "no-store"}}
		for _, name := range []string{"Age", "Expires", "Surrogate-Control", "Date"} {
			h[name] = lines(text)
			got := httpfield.ParseFreshness(h, now)
			if !got.NoStore || !got.Private || got.Age == unstated {
				t.Errorf("%q: %+v", h, got)
			}
			for _, d := range []time.Duration{got.Lifetime, got.Age, got.StaleWhileRevalidate, got.StaleIfError} {
				if d < 0 || (d > saturated && d != unstated) {
					t.Errorf("%q: out of range: %+v", h, got)
				}
			}
		}
	}, "max-age=99999999999;corral", "12", date(sec), "Sunday, 06-Nov-94 08:49:37 GMT", "Sun Nov  6 08:49:37 0000")
}

func TestWantsReload(t *testing.T) {
	for text, want := range map[string]bool{
		"":                                 false,
		cc + "no-cache":                    true,
		cc + "max-age=0":                   true,
		cc + "max-age=1":                   false,
		cc + "max-age=x":                   false,
		cc + "no-store":                    false,
		"Pragma: no-cache":                 true,
		"Pragma: max-age=0":                false,
		cc + "max-age=1\nPragma: no-cache": false,
	} {
		check(t, text, httpfield.WantsReload(header(text)), want)
	}
}

func TestWantsReloadIgnoresSpelling(t *testing.T) {
	forSpellings(t, func(s speller) {
		name, directives := s.oneOf("Cache-Control", "Pragma"), s.some("no-cache", "max-age=0", "max-stale=5", "x")
		spelled := http.Header{name: s.field(directives, ",", s.directive)}
		check(t, spelled, httpfield.WantsReload(spelled), httpfield.WantsReload(http.Header{name: joined(directives)}))
	})
}

func FuzzWantsReload(f *testing.F) {
	fuzzText(f, func(t *testing.T, text string) {
		check(t, text, httpfield.WantsReload(http.Header{"Cache-Control": {text, "no-cache"}}), true)
		check(t, text, httpfield.WantsReload(http.Header{"Cache-Control": {text}, "Pragma": {"no-cache"}}),
			httpfield.WantsReload(http.Header{"Cache-Control": {text}}))
	}, "max-age=0", "max-age=1")
}
