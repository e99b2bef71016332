package httpfield

import (
	"net/http"
	"strings"
	"time"
)

// NotModified reports whether a GET or HEAD may be answered with 304 from a response with these
// validators. If-None-Match is compared weakly, tolerates unquoted tags, does not allocate, and takes
// precedence over If-Modified-Since. An empty etag matches only "*", and a zero modified nothing.
func NotModified(request http.Header, etag string, modified time.Time) bool {
	etag = trim(etag)
	hasTags := false
	for tag := range List(request["If-None-Match"]) {
		if tag == "*" || (etag != "" && opaqueTag(tag) == opaqueTag(etag)) {
			return true
		}
		hasTags = true
	}
	lines := request["If-Modified-Since"]
	if hasTags || len(lines) != 1 || modified.IsZero() {
		return false
	}
	since, ok := parseDate(lines[0], modified)
	return ok && modified.Unix() <= since.Unix()
}

func opaqueTag(tag string) string {
	if strings.HasPrefix(tag, "W/") || strings.HasPrefix(tag, `w/"`) {
		tag = tag[len("W/"):]
	}
	return unquote(tag)
}
