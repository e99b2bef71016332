package httpfield_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/corralcache/corral/internal/httpfield"
)

func members(field []string) []string { return slices.Collect(httpfield.List(field)) }

func TestListSplitsOutsideQuotes(t *testing.T) {
	for text, want := range map[string][]string{
		" ,\t,":              nil,
		"a , b\n,c":          {"a", "b", "c"},
		`a="1, 2", b`:        {`a="1, 2"`, "b"},
		`a="\", 2", b`:       {`a="\", 2"`, "b"},
		`a="\\", b`:          {`a="\\"`, "b"},
		`a="1, b`:            {`a="1`, "b"},
		`a="1, b, c="2"`:     {`a="1`, "b", `c="2"`},
		"a=\"1\nb\", c":      {`a="1`, `b"`, "c"},
		"\u00a0a\u00a0, b c": {"\u00a0a\u00a0", "b c"},
	} {
		check(t, text, members(lines(text)), want)
	}
}

func TestListIgnoresSpelling(t *testing.T) {
	forSpellings(t, func(s speller) {
		want := s.some("a", "b=1", `c="x, y"`, `"\","`, "d;q=1")
		field := s.field(want, s.oneOf(",", ", ,"), unchanged)
		check(t, field, members(field), want)
	})
}

func FuzzList(f *testing.F) {
	withoutSeparators := strings.NewReplacer(",", "", " ", "", "\t", "", "\n", "").Replace
	fuzzText(f, func(t *testing.T, text string) {
		got := members(lines(text))
		check(t, text, withoutSeparators(strings.Join(got, "")), withoutSeparators(text))
		check(t, text, members(got), got)
	}, `a, b="c, d"`, `a="b, c`)
}

func TestRequestParsersDoNotAllocate(t *testing.T) {
	field := []string{`GZip;q=1, sentry-a=b%20, for=a;host=b`, "c=%20; d"}
	quoted := []string{`W/"a,b", "c"`, `x="`}
	conditional := http.Header{"If-None-Match": quoted}
	dst, seen := make([]byte, 0, 256), 0
	parsers := map[string]func(){
		"List": func() {
			for member := range httpfield.List(quoted) {
				seen += len(member)
			}
		},
		"Cookies": func() {
			for name := range httpfield.Cookies(field) {
				seen += len(name)
			}
		},
		"Params": func() {
			for name := range httpfield.Params("a=%20&b=c+d") {
				seen += len(name)
			}
		},
		"PickEncoding": func() { httpfield.PickEncoding(field, []string{"br", "gzip"}) },
		"NotModified":  func() { httpfield.NotModified(conditional, `"d"`, now) },
	}
	for name, appendField := range appenders {
		parsers[name] = func() { appendField(appendField(dst, field), quoted) }
	}
	for name, parse := range parsers {
		check(t, name, testing.AllocsPerRun(20, parse), 0)
	}
}
