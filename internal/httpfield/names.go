package httpfield

import (
	"iter"
	"net/http"
	"slices"
	"strings"
)

// Vary returns the request fields that a response varies on: canonical, sorted and distinct. star
// reports "*", or a member that is no field name and so cannot be matched either.
func Vary(h http.Header) (names []string, star bool) {
	for name := range fieldNames(responseLines(h, "Vary")) {
		if name == "*" || !madeOf(name, tokenChars) {
			star = true
		} else {
			names = append(names, name)
		}
	}
	return sortedSet(names), star
}

// Tags returns the tags in Cache-Tag (separated by commas) and Surrogate-Key (by spaces), unquoted,
// sorted and distinct. Their letter case is kept.
func Tags(h http.Header) []string {
	tags := slices.Collect(List(responseLines(h, "Cache-Tag")))
	for _, line := range responseLines(h, "Surrogate-Key") {
		tags = slices.AppendSeq(tags, strings.FieldsSeq(line))
	}
	for i, tag := range tags {
		tags[i] = unquote(tag)
	}
	return sortedSet(slices.DeleteFunc(tags, func(tag string) bool { return tag == "" }))
}

// HopByHop returns the sorted keys of h that a cache must not store: the fields of RFC 9111, 3.1,
// and those that Connection lists. They are spelled as in h, so canonical if its keys are.
func HopByHop(h http.Header) []string {
	listed := map[string]bool{}
	for name := range fieldNames(responseLines(h, "Connection")) {
		listed[name] = true
	}
	var keys []string
	for key := range h {
		if name := http.CanonicalHeaderKey(key); listed[name] || alwaysHopByHop(name) {
			keys = append(keys, key)
		}
	}
	return sortedSet(keys)
}

func alwaysHopByHop(name string) bool {
	switch name {
	case "Connection", "Keep-Alive", "Proxy-Connection", "Te", "Transfer-Encoding", "Upgrade",
		"Proxy-Authenticate", "Proxy-Authentication-Info", "Proxy-Authorization":
		return true
	}
	return false
}

// fieldNames yields the canonical names in a list. No name holds a space or a quote, so those
// separate names as a comma does and can hide none.
func fieldNames(lines []string) iter.Seq[string] {
	separates := func(r rune) bool { return strings.ContainsRune(", \t\"", r) }
	return func(yield func(string) bool) {
		for _, line := range lines {
			for name := range strings.FieldsFuncSeq(line, separates) {
				if !yield(http.CanonicalHeaderKey(name)) {
					return
				}
			}
		}
	}
}

func sortedSet(s []string) []string {
	slices.Sort(s)
	return slices.Compact(s)
}
