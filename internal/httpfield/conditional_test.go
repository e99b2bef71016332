package httpfield_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/corralcache/corral/internal/httpfield"
)

const (
	inm = "If-None-Match: "
	ims = "If-Modified-Since: "
)

func TestNotModified(t *testing.T) {
	for text, want := range map[string]bool{
		"":                                   false,
		inm + `"a"`:                          true,
		inm + `"b", W/"a"`:                   true,
		inm + `"b\", "a"`:                    true,
		inm + "a":                            true,
		inm + "*":                            true,
		inm + `"*", "A", "b,a,c"`:            false,
		inm + "\"b\"\n" + ims + date(0):      false,
		inm + "\"a\"\n" + ims + date(-sec):   true,
		inm + "\n" + ims + date(0):           true,
		ims + date(0):                        true,
		ims + date(sec):                      true,
		ims + date(-sec):                     false,
		ims + "tomorrow":                     false,
		ims + date(0) + "\n" + ims + date(0): false,
	} {
		check(t, text, httpfield.NotModified(header(text), `"a"`, now.Add(sec/2)), want)
	}
}

func TestMissingValidatorsMatchOnlyAStar(t *testing.T) {
	for text, want := range map[string]bool{inm + `""`: false, ims + date(0): false, inm + "*": true} {
		check(t, text, httpfield.NotModified(header(text), "", time.Time{}), want)
	}
}

func TestNotModifiedIgnoresSpelling(t *testing.T) {
	forSpellings(t, func(s speller) {
		respell := func(tag string) string { return s.oneOf("", "W/") + s.quoted(tag) }
		tags := s.some("a", "b", "c")
		request := http.Header{"If-None-Match": s.field(tags, ",", respell)}
		check(t, request, httpfield.NotModified(request, respell(s.oneOf(tags...)), now), true)
		check(t, request, httpfield.NotModified(request, respell("d"), now), false)

		offset := time.Duration(s.IntN(5)-2) * sec
		request = http.Header{"If-Modified-Since": {s.date(now.Add(offset))}}
		check(t, request, httpfield.NotModified(request, "", now), offset >= 0)
	})
}

func FuzzNotModified(f *testing.F) {
	fuzzText(f, func(t *testing.T, text string) {
		check(t, text, httpfield.NotModified(http.Header{"If-None-Match": {text, `"a"`}}, `W/"a"`, now), true)
		request := http.Header{"If-Modified-Since": {text}}
		check(t, text, httpfield.NotModified(request, text, time.Time{}), false)
		if since, err := time.Parse(http.TimeFormat, text); err == nil {
			check(t, text, httpfield.NotModified(request, "", now), !since.Before(now))
		}
	}, `W/"b"`, date(0), date(-sec))
}
