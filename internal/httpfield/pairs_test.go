package httpfield_test

import (
	"iter"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/corralcache/corral/internal/httpfield"
)

func unzip(seq iter.Seq2[string, string]) (names, pairs []string) {
	for name, pair := range seq {
		names, pairs = append(names, name), append(pairs, pair)
	}
	return names, pairs
}

func TestCookiesKeepMalformedPairs(t *testing.T) {
	for text, want := range map[string][2][]string{
		" ; ":           {},
		"a=1; b=2\na=3": {{"a", "b", "a"}, {"a=1", "b=2", "a=3"}},
		"a; =1; b = 2=": {{"a", "", "b"}, {"a", "=1", "b = 2="}},
		`_ga="1; id=2"`: {{"_ga", "id"}, {`_ga="1`, `id=2"`}},
	} {
		names, pairs := unzip(httpfield.Cookies(lines(text)))
		check(t, text, [2][]string{names, pairs}, want)
	}
}

func TestCookiesIgnoreSpelling(t *testing.T) {
	forSpellings(t, func(s speller) {
		want := s.some("a=1", "A=2", `b="3, 4"`, "c")
		field := s.field(want, ";", unchanged)
		_, pairs := unzip(httpfield.Cookies(field))
		check(t, field, pairs, want)
	})
}

func FuzzCookies(f *testing.F) {
	fuzzText(f, func(t *testing.T, text string) {
		if strings.Contains(text, "\r") { // net/http trims it, but no field holds one
			t.Skip()
		}
		got := maps.Collect(httpfield.Cookies(lines(text)))
		for _, cookie := range (&http.Request{Header: http.Header{"Cookie": lines(text)}}).Cookies() {
			if got[cookie.Name] == "" {
				t.Errorf("%q: missed %q", text, cookie.Name)
			}
		}
	}, `a=1; b ="2;c=3"`)
}

func TestParamsLeaveAmbiguousPairsUnnamed(t *testing.T) {
	for query, want := range map[string][]string{
		"":                    nil,
		"a=1&b&&=2":           {"a", "b", "", ""},
		"utm%5Fid=%20&a+b=1":  {"utm_id", "a b"},
		"a=1;b=2&%z=1&c=%2&d": {"", "", "", "d"},
	} {
		names, _ := unzip(httpfield.Params(query))
		check(t, query, names, want)
	}
}

func TestParamsIgnoreSpelling(t *testing.T) {
	forSpellings(t, func(s speller) {
		query := s.oneOf("a", "%61") + s.oneOf("+", "%20") + s.oneOf("_", s.cased("%5f")) + s.oneOf("", "=", "=%3B")
		check(t, query, maps.Collect(httpfield.Params(query)), map[string]string{"a _": query})
	})
}

func FuzzParams(f *testing.F) {
	fuzzText(f, func(t *testing.T, query string) {
		names, pairs := unzip(httpfield.Params(query))
		check(t, query, strings.Join(pairs, "&"), query)
		for i, pair := range pairs {
			want := ""
			values, _ := url.ParseQuery(pair) // a pair that it rejects has no name
			for name := range values {
				want = name
			}
			check(t, pair, names[i], want)
		}
	}, "a=1&%62=%2&c;d&&")
}
