package httpfield

import "strings"

// PickEncoding returns the first of offered, which are in lower case, that the client accepts, or
// "". Weights only accept or refuse, so that clients share entries. A client that sends no
// Accept-Encoding accepts "identity" alone. It does not allocate.
func PickEncoding(acceptEncoding []string, offered []string) string {
	for _, coding := range offered {
		if accepts(acceptEncoding, coding) {
			return coding
		}
	}
	return ""
}

// accepts lets a coding's own name outrank "*", and a refusal outrank a repeat that accepts.
func accepts(lines []string, coding string) bool {
	var named, starred, starRefused bool
	for member := range List(lines) {
		name, weight, weighted := strings.Cut(member, ";")
		name = trim(name)
		refused := weighted && !positiveWeight(weight)
		switch {
		case name == "*":
			starred, starRefused = true, starRefused || refused
		case strings.EqualFold(withoutAlias(name), withoutAlias(coding)):
			if refused {
				return false
			}
			named = true
		}
	}
	return named || (!starRefused && (starred || coding == "identity"))
}

func withoutAlias(coding string) string {
	if strings.EqualFold(coding, "x-gzip") || strings.EqualFold(coding, "x-compress") {
		return coding[len("x-"):]
	}
	return coding
}

// positiveWeight reports whether param is "q=" and a decimal number above zero.
func positiveWeight(param string) bool {
	name, value := cutPair(param)
	whole, fraction, _ := strings.Cut(unquote(value), ".")
	return strings.EqualFold(name, "q") &&
		(whole == "" || madeOf(whole, digits)) && (fraction == "" || madeOf(fraction, digits)) &&
		strings.ContainsAny(value, "123456789")
}
