package httpfield_test

import (
	"math/rand/v2"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"
)

var now = time.Date(2026, time.March, 4, 12, 0, 0, 0, time.UTC)

func date(offset time.Duration) string { return now.Add(offset).Format(http.TimeFormat) }

// lines splits a field's text at newlines.
func lines(text string) []string { return strings.Split(text, "\n") }

// header reads "Name: value" lines, and leaves names as they are spelled.
func header(text string) http.Header {
	h := http.Header{}
	for _, line := range lines(text) {
		if name, value, ok := strings.Cut(line, ":"); ok {
			h[name] = append(h[name], strings.TrimPrefix(value, " "))
		}
	}
	return h
}

func check[T any](t *testing.T, input any, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%q:\n got %#v\nwant %#v", input, got, want)
	}
}

// speller writes a field in one of the many ways that mean the same.
type speller struct{ *rand.Rand }

func forSpellings(t *testing.T, property func(speller)) {
	t.Helper()
	for seed := range uint64(300) {
		property(speller{rand.New(rand.NewPCG(seed, 0))})
		if t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
}

func (s speller) oneOf(choices ...string) string { return choices[s.IntN(len(choices))] }

// some returns at least one of choices, shuffled.
func (s speller) some(choices ...string) []string {
	var picked []string
	for _, i := range s.Perm(len(choices))[:1+s.IntN(len(choices))] {
		picked = append(picked, choices[i])
	}
	return picked
}

func (s speller) cased(text string) string {
	var b strings.Builder
	for _, r := range text {
		b.WriteString(s.oneOf(strings.ToLower(string(r)), strings.ToUpper(string(r))))
	}
	return b.String()
}

func (s speller) padded(text string) string {
	return s.oneOf("", " ", "\t ") + text + s.oneOf("", " ", " \t")
}

func (s speller) quoted(text string) string { return s.oneOf(text, `"`+text+`"`) }

func (s speller) paddedParams(member string) string {
	return strings.ReplaceAll(member, ";", s.padded(";"))
}

func (s speller) date(t time.Time) string {
	return s.padded(s.cased(t.Format(s.oneOf(http.TimeFormat, "Monday, 02-Jan-06 15:04:05 GMT", time.ANSIC))))
}

// field respells and pads each member, and spreads them over lines.
func (s speller) field(members []string, sep string, respell func(string) string) []string {
	var field []string
	for i, member := range members {
		if member = s.padded(respell(member)); i == 0 || s.IntN(3) == 0 {
			field = append(field, member)
		} else {
			field[len(field)-1] += sep + member
		}
	}
	return field
}

func (s speller) directive(clean string) string {
	if name, value, ok := strings.Cut(clean, "="); ok {
		return s.cased(name) + s.padded("=") + s.quoted(value)
	}
	return s.cased(clean)
}

func unchanged(text string) string { return text }

func joined(members []string) []string { return []string{strings.Join(members, ",")} }

// fuzzText fuzzes one string.
func fuzzText(f *testing.F, property func(*testing.T, string), seeds ...string) {
	f.Helper()
	for _, seed := range append(seeds, "", `"`, `a="\`, ",;=\n,", "\xff\t") {
		f.Add(seed)
	}
	f.Fuzz(property)
}
