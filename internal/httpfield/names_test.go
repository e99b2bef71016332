package httpfield_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/corralcache/corral/internal/httpfield"
)

type varies struct {
	names []string
	star  bool
}

func vary(h http.Header) varies {
	names, star := httpfield.Vary(h)
	return varies{names, star}
}

func sorted(s []string) []string { return slices.Sorted(slices.Values(s)) }

func TestVary(t *testing.T) {
	for text, want := range map[string]varies{
		"Vary: ,":                       {},
		"Vary: x-b, A\nvary: X-B, c":    {names: []string{"A", "C", "X-B"}},
		`Vary: "Accept, Origin" Cookie`: {names: []string{"Accept", "Cookie", "Origin"}},
		"Vary: \nVary: A, *":            {names: []string{"A"}, star: true},
		"Vary: A;B":                     {star: true},
	} {
		check(t, text, vary(header(text)), want)
	}
}

func TestTags(t *testing.T) {
	for text, want := range map[string][]string{
		"":                                       nil,
		`Cache-Tag: b c, "a,b", "", B`:           {"B", "a,b", "b c"},
		"Surrogate-Key: b  a,c\td\nCache-Tag: b": {"a,c", "b", "d"},
	} {
		check(t, text, httpfield.Tags(header(text)), want)
	}
}

func TestHopByHop(t *testing.T) {
	for text, want := range map[string][]string{
		"Etag: 1":                               nil,
		"Connection: close, a\nA: 1\nB: 2":      {"A", "Connection"},
		"TE: 1\nProxy-Authenticate: 1\nAge: 1":  {"Proxy-Authenticate", "TE"},
		"Upgrade: 1\nKeep-Alive: 1\nServer: go": {"Keep-Alive", "Upgrade"},
	} {
		check(t, text, httpfield.HopByHop(header(text)), want)
	}
}

func TestNamesAndTagsIgnoreSpelling(t *testing.T) {
	forSpellings(t, func(s speller) {
		names := s.some("Accept", "Origin", "X-Plan", "Zone")
		field := s.field(names, ",", func(name string) string { return s.quoted(s.cased(name)) })
		check(t, field, vary(http.Header{s.cased("Vary"): field}), varies{names: sorted(names)})

		h := http.Header{"Connection": field, "Accept": nil, "Origin": nil, "X-Plan": nil, "Zone": nil}
		check(t, field, httpfield.HopByHop(h), sorted(append(names, "Connection")))

		for name, sep := range map[string]string{"Cache-Tag": ",", "Surrogate-Key": " "} {
			tagged := http.Header{s.cased(name): s.field(names, sep, s.quoted)}
			check(t, tagged, httpfield.Tags(tagged), sorted(names))
		}
	})
}

func FuzzVary(f *testing.F) {
	fuzzText(f, func(t *testing.T, text string) {
		got := vary(http.Header{"Vary": {text + ",cookie," + text}})
		check(t, text, slices.Contains(got.names, "Cookie"), true)
		check(t, text, vary(http.Header{"Vary": got.names}), varies{names: got.names})
	}, "a, *", "b, A, a")
}

func FuzzTags(f *testing.F) {
	fuzzText(f, func(t *testing.T, text string) {
		for _, tag := range httpfield.Tags(http.Header{"Cache-Tag": {text}, "Surrogate-Key": {text}}) {
			if tag == "" || !strings.Contains(text, tag) {
				t.Errorf("%q: invented tag %q", text, tag)
			}
		}
	}, `a b, "c", ""`)
}

func FuzzHopByHop(f *testing.F) {
	fuzzText(f, func(t *testing.T, text string) {
		want := []string{"A", "Connection"}
		check(t, text, httpfield.HopByHop(http.Header{"Connection": {text + ",a," + text}, "A": nil}), want)
	}, "close, b")
}
