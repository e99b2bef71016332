package httpfield

import (
	"slices"
	"strings"
)

// Beyond these limits of W3C Baggage, a parser may drop members or the whole field.
const (
	maxBaggageMembers = 64
	maxBaggageBytes   = 8192
)

// AppendList appends the members of a list joined by ",", without the whitespace around "," and ";"
// outside quotes. A field with unbalanced quotes is appended verbatim.
func AppendList(dst []byte, lines []string) []byte {
	return appendMembers(dst, lines, false)
}

// AppendLanguages appends Accept-Language as AppendList does, in lower case and without weights of
// 1. Order is kept, because handlers break ties by it.
func AppendLanguages(dst []byte, lines []string) []byte {
	return appendMembers(dst, lines, true)
}

// AppendBaggage appends baggage as AppendList does, without its well-formed sentry-* and session.id
// members; nothing if there are no others. Baggage with quotes or empty members, or over the
// standard's limits, is appended verbatim: what a handler sees of it can depend on those members.
func AppendBaggage(dst []byte, lines []string) []byte {
	start, members, size, quoted := len(dst), 0, 0, false
	for _, line := range lines {
		size += len(line) + len(",")
		quoted = quoted || strings.Contains(line, `"`)
	}
	for member := range List(lines) {
		members++
		if !isTraceBaggage(member) {
			dst = appendMember(separate(dst, start, ','), member)
		}
	}
	if len(dst) > start && (quoted || members > maxBaggageMembers || size > maxBaggageBytes || hasEmptyMember(lines)) {
		return appendVerbatim(dst[:start], lines)
	}
	return dst
}

// AppendForwarded appends Forwarded without its well-formed for and by pairs; nothing if there are no
// others. The rest are kept as written, and an emptied element keeps its comma, so each stays with its
// hop. A field with unbalanced quotes or empty elements is appended verbatim.
func AppendForwarded(dst []byte, lines []string) []byte {
	start, kept, sep := len(dst), false, ""
	for element := range List(lines) {
		dst, sep = append(dst, sep...), ","
		elementStart := len(dst)
		for pair := range split(element, ';') {
			if pair != "" && !isNodePair(pair) {
				dst, kept = append(separate(dst, elementStart, ';'), pair...), true
			}
		}
	}
	switch {
	case !kept:
		return dst[:start]
	case hasStrayQuote(lines) || hasEmptyMember(lines):
		return appendVerbatim(dst[:start], lines)
	}
	return dst
}

func appendMembers(dst []byte, lines []string, languages bool) []byte {
	if hasStrayQuote(lines) {
		return appendVerbatim(dst, lines)
	}
	start := len(dst)
	for member := range List(lines) {
		if languages {
			member = withoutFullWeight(member)
		}
		dst = appendMember(separate(dst, start, ','), member)
	}
	if languages {
		lowerASCII(dst[start:])
	}
	return dst
}

func appendMember(dst []byte, member string) []byte {
	sep := ""
	for piece := range split(member, ';') {
		dst, sep = append(append(dst, sep...), piece...), ";"
	}
	return dst
}

func appendVerbatim(dst []byte, lines []string) []byte {
	for _, line := range lines {
		dst = append(append(dst, '\n'), line...)
	}
	return dst
}

// separate appends sep unless dst has not grown past start.
func separate(dst []byte, start int, sep byte) []byte {
	if len(dst) > start {
		return append(dst, sep)
	}
	return dst
}

func lowerASCII(text []byte) {
	for i, c := range text {
		if 'A' <= c && c <= 'Z' {
			text[i] = c - 'A' + 'a'
		}
	}
}

func withoutFullWeight(member string) string {
	language, weight, _ := strings.Cut(member, ";")
	name, value, _ := strings.Cut(trim(weight), "=")
	if language != "" && strings.EqualFold(name, "q") && slices.Contains([]string{"1", "1.", "1.0", "1.00", "1.000"}, value) {
		return language
	}
	return member
}

func hasStrayQuote(lines []string) bool {
	return slices.ContainsFunc(lines, func(line string) bool { return !balanced(line) })
}

func hasEmptyMember(lines []string) bool {
	for _, line := range lines {
		for member := range split(line, ',') {
			if member == "" {
				return true
			}
		}
	}
	return false
}

// isTraceBaggage accepts only well-formed members, since one bad member can make a parser discard
// its neighbours.
func isTraceBaggage(member string) bool {
	key, value := cutPair(member)
	return (key == "session.id" || strings.HasPrefix(key, "sentry-")) &&
		madeOf(key, tokenChars) && strings.Contains(member, "=") &&
		(value == "" || madeOf(value, tokenChars+"()/:<=>?@[]{}")) && wellEscaped(value)
}

// isNodePair accepts only values that look like an address, since a handler that splits without
// regard to quotes would find a host in for="a;host=b".
func isNodePair(pair string) bool {
	name, value := cutPair(pair)
	return (strings.EqualFold(name, "for") || strings.EqualFold(name, "by")) &&
		madeOf(unquote(value), alphanumeric+".:[]_-%")
}
