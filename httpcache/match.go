package httpcache

import (
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
)

// A matcher finds the route of a request, by the rules of http.ServeMux.
type matcher struct {
	mux http.ServeMux
}

// marker carries a route through the mux.
type marker struct{ *route }

func (marker) ServeHTTP(http.ResponseWriter, *http.Request) {}

func (m *matcher) add(rt *route) (err error) {
	if fields := strings.Fields(rt.Pattern); len(fields) > 1 && fields[0] != http.MethodGet {
		return fmt.Errorf("Route.Pattern has the method %q: use GET, which covers HEAD; writes need no route", fields[0])
	}
	defer func() {
		if problem := recover(); problem != nil { // ServeMux has no other way to say it
			err = fmt.Errorf(`Route.Pattern: use a ServeMux pattern, such as "GET /items/{id}", that conflicts with no other: %v`, problem)
		}
	}()
	m.mux.Handle(rt.Pattern, marker{rt})
	rt.matcher = m
	return nil
}

// match returns nil if there is no route. An unclean path has the route of its clean
// form, since the wrapped router may serve it as that.
func (m *matcher) match(r *http.Request) *route {
	h, _ := m.mux.Handler(cleaned(r))
	found, _ := h.(marker)
	return found.route
}

// withPathValues returns a copy of r, which matches a route, with that route's path values.
func (m *matcher) withPathValues(r *http.Request) *http.Request {
	r = cleaned(r).WithContext(r.Context())
	m.mux.ServeHTTP(nil, r)
	return r
}

func cleaned(r *http.Request) *http.Request {
	if strings.HasPrefix(r.URL.Path, "/") && isClean(r.URL.Path) {
		return r
	}
	// ServeMux cleans the escaped form, in which "%2F" is not a slash.
	escaped := cleanPath(r.URL.EscapedPath())
	unescaped, _ := url.PathUnescape(escaped) // EscapedPath is well-formed
	r = r.WithContext(r.Context())
	r.URL, r.RequestURI = &url.URL{Path: unescaped, RawPath: escaped}, ""
	return r
}

// isClean allows a path without its first slash, which http.StripPrefix can leave.
func isClean(p string) bool {
	return !strings.Contains(p, "//") && !strings.Contains(p, "/.") && !strings.HasPrefix(p, ".") || cleanPath(p) == p
}

func cleanPath(p string) string {
	clean := path.Clean("/" + p)
	if strings.HasSuffix(p, "/") && clean != "/" {
		clean += "/"
	}
	return clean
}
