package httpfield_test

import (
	"slices"
	"testing"

	"github.com/corralcache/corral/internal/httpfield"
)

var offered = []string{"br", "gzip"}

func TestPickEncodingTakesTheFirstAcceptedOffer(t *testing.T) {
	for text, want := range map[string]string{
		"":                    "",
		"deflate, brotli":     "",
		"gzip, br;q=0.001":    "br",
		"gzip, br;q=0.000":    "gzip",
		"x-gzip":              "gzip",
		"*":                   "br",
		"*, br;q=0":           "gzip",
		"*;q=0, gzip":         "gzip",
		"gzip, x-gzip;q=0":    "",
		"br;q=-1, gzip;q=1x":  "",
		"br;level=1, gzip;q=": "",
	} {
		check(t, text, httpfield.PickEncoding(lines(text), offered), want)
	}
}

func TestIdentityIsAcceptedUnlessRefused(t *testing.T) {
	for text, want := range map[string]string{"": "identity", "gzip": "identity", "*;q=0": "", "identity;q=0": ""} {
		check(t, text, httpfield.PickEncoding(lines(text), []string{"identity"}), want)
	}
}

func TestPickEncodingIgnoresSpelling(t *testing.T) {
	forSpellings(t, func(s speller) {
		codings := s.some("gzip;q=0.5", s.oneOf("br", "br;q=0"), s.oneOf("*", "*;q=0"), "zstd")
		field := s.field(codings, ",", func(coding string) string { return s.paddedParams(s.directive(coding)) })
		check(t, field, httpfield.PickEncoding(field, offered), httpfield.PickEncoding(joined(codings), offered))
	})
}

func FuzzPickEncoding(f *testing.F) {
	fuzzText(f, func(t *testing.T, text string) {
		if got := httpfield.PickEncoding([]string{text, "br;q=0"}, offered); !slices.Contains([]string{"", "gzip"}, got) {
			t.Errorf("%q: picked %q", text, got)
		}
	}, "br, gzip;q=0.5", "*")
}
