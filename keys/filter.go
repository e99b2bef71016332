package keys

import (
	"fmt"
	"slices"
	"strings"
)

// A Filter changes which headers, cookies or query parameters are in a key. A
// name that ends in "*" matches every name with that prefix. To key on named ones
// only, ignore "*" and keep those. Header names match in any letter case.
type Filter struct {
	// Ignore lists names to leave out of the key. Ignored cookies and query
	// parameters are also hidden from the handler when it loads; ignored headers
	// are not. A credential header is ignored only by its full name.
	Ignore []string
	// Keep lists names that are in the key whatever Ignore, the scope or the
	// built-in list of noise says.
	Keep []string
}

// With returns a filter that has the names of both.
func (f Filter) With(other Filter) Filter {
	return Filter{slices.Concat(f.Ignore, other.Ignore), slices.Concat(f.Keep, other.Keep)}
}

// Check returns an error for a name that can match nothing.
func (f Filter) Check() error {
	for field, names := range map[string][]string{"Ignore": f.Ignore, "Keep": f.Keep} {
		for _, name := range names {
			if name == "" || name != strings.TrimSpace(name) || strings.ContainsAny(strings.TrimSuffix(name, "*"), "*,") {
				return fmt.Errorf(`%s has %q: list one name per element, with "*" only at its end`, field, name)
			}
		}
	}
	return nil
}

// Ignores reports whether the filter leaves name out.
func (f Filter) Ignores(name string) bool { return matches(f.Ignore, name) && !matches(f.Keep, name) }

func (f Filter) lower() Filter {
	f = f.With(Filter{})
	for _, names := range [][]string{f.Ignore, f.Keep} {
		for i, name := range names {
			names[i] = strings.ToLower(name)
		}
	}
	return f
}

func matches(patterns []string, name string) bool {
	for _, pattern := range patterns {
		if prefix, wild := strings.CutSuffix(pattern, "*"); name == pattern || wild && strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}
