package httpfield

import (
	"iter"
	"net/url"
	"strings"
)

// Cookies yields the name and the whole trimmed text of each pair of a Cookie field, in order.
// Malformed pairs are yielded too, named by the text before any "=". As in net/http, every semicolon
// splits, quoted or not. It does not allocate.
func Cookies(lines []string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, line := range lines {
			for pair := range strings.SplitSeq(line, ";") {
				pair = trim(pair)
				if name, _ := cutPair(pair); pair != "" && !yield(name, pair) {
					return
				}
			}
		}
	}
}

// Params yields the unescaped name and the raw text of each pair of a query, in order and empty ones
// too, so that joining the pairs with "&" restores it. A pair that holds ";" or a bad escape, on which
// parsers disagree, is named "". Only a name with escapes allocates.
func Params(rawQuery string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		if rawQuery == "" {
			return
		}
		for pair := range strings.SplitSeq(rawQuery, "&") {
			if !yield(paramName(pair), pair) {
				return
			}
		}
	}
}

func paramName(pair string) string {
	escaped, value, _ := strings.Cut(pair, "=")
	name, err := url.QueryUnescape(escaped)
	if err != nil || !wellEscaped(value) || strings.Contains(pair, ";") {
		return ""
	}
	return name
}

// wellEscaped reports whether two hex digits follow every "%", without the cost of unescaping.
func wellEscaped(s string) bool {
	for {
		_, rest, found := strings.Cut(s, "%")
		if !found {
			return true
		}
		if len(rest) < 2 || !madeOf(rest[:2], digits+"abcdefABCDEF") {
			return false
		}
		s = rest[2:]
	}
}
