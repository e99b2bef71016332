package httpfield

import (
	"iter"
	"net/http"
	"slices"
	"strings"
)

const (
	digits       = "0123456789"
	alphanumeric = digits + "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	tokenChars   = alphanumeric + "!#$%&'*+-.^_`|~"
)

// List yields the trimmed non-empty members of a comma-separated field over all its lines. Commas
// in quoted strings do not split, except on a line whose quotes do not balance: a stray quote hides
// no member. It does not allocate.
func List(lines []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, line := range lines {
			for member := range split(line, ',') {
				if member != "" && !yield(member) {
					return
				}
			}
		}
	}
}

// split yields the trimmed pieces of s, empty ones too. Quotes protect sep only if they balance.
func split(s string, sep byte) iter.Seq[string] {
	return func(yield func(string) bool) {
		quotes, start := balanced(s), 0
		for i := 0; i < len(s); i++ {
			switch {
			case s[i] == '"' && quotes:
				i = closingQuote(s, i)
			case s[i] == sep:
				if !yield(trim(s[start:i])) {
					return
				}
				start = i + 1
			}
		}
		yield(trim(s[start:]))
	}
}

// balanced reports whether every quoted string in s ends.
func balanced(s string) bool {
	for {
		open := strings.IndexByte(s, '"')
		if open < 0 {
			return true
		}
		end := closingQuote(s, open)
		if end < 0 {
			return false
		}
		s = s[end+1:]
	}
}

// closingQuote returns the index of the quote that ends the string opened at s[open], or -1.
func closingQuote(s string, open int) int {
	for i := open + 1; i < len(s); i++ {
		switch s[i] {
		case '\\':
			i++
		case '"':
			return i
		}
	}
	return -1
}

// trim removes HTTP's optional whitespace, which is narrower than Unicode's.
func trim(s string) string {
	for s != "" && (s[0] == ' ' || s[0] == '\t') {
		s = s[1:]
	}
	for s != "" && (s[len(s)-1] == ' ' || s[len(s)-1] == '\t') {
		s = s[:len(s)-1]
	}
	return s
}

// unquote removes one pair of surrounding quotes, and leaves escapes as they are.
func unquote(s string) string {
	if len(s) >= 2 && s[0] == '"' && s[len(s)-1] == '"' {
		return s[1 : len(s)-1]
	}
	return s
}

// cutPair splits name=value and trims both.
func cutPair(pair string) (name, value string) {
	name, value, _ = strings.Cut(pair, "=")
	return trim(name), trim(value)
}

// madeOf reports whether s is one or more of chars.
func madeOf(s, chars string) bool {
	return s != "" && strings.TrimLeft(s, chars) == ""
}

// responseLines returns the lines of a field under every spelling of its name, canonical first.
func responseLines(h http.Header, name string) []string {
	lines := h[name]
	for key, more := range h {
		if len(key) == len(name) && key != name && strings.EqualFold(key, name) {
			lines = append(slices.Clip(lines), more...)
		}
	}
	return lines
}
