package workload

import (
	"net/http"
	"net/url"
	"path"
	"strconv"
	"sync/atomic"

	"github.com/corralcache/corral/keys"
)

// Pattern is the route that [Key.Request] matches.
const Pattern = "GET /items/{id}"

// Request returns a browser's request: three query parameters and eight headers, and
// Authorization under PerUser.
func (k Key) Request() *http.Request {
	r := &http.Request{
		Method: http.MethodGet, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Host: "shop.example", Body: http.NoBody,
		URL: &url.URL{Path: "/items/" + k.Item, RawQuery: "currency=EUR&page=2&sort=price"},
		Header: http.Header{
			"Accept":          {"application/json, text/plain, */*"},
			"Accept-Encoding": {"gzip, deflate, br, zstd"},
			"Accept-Language": {"en-US,en;q=0.9"},
			"Referer":         {"https://shop.example/catalog"},
			"Sec-Fetch-Dest":  {"empty"},
			"Sec-Fetch-Mode":  {"cors"},
			"Sec-Fetch-Site":  {"same-origin"},
			"User-Agent":      {"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"},
		},
	}
	r.RequestURI = r.URL.RequestURI()
	if token := k.Token(); token != "" {
		r.Header.Set("Authorization", token)
	}
	return r
}

// IdentifyRequest is [Identify] for a request.
func IdentifyRequest(r *http.Request) (keys.Identity, bool) {
	if lines := r.Header["Authorization"]; len(lines) > 0 {
		return Identify(lines[0])
	}
	return keys.Identity{}, false
}

// KeyOf is the inverse of [Key.Request].
func KeyOf(r *http.Request) Key {
	caller, _ := IdentifyRequest(r)
	return Key{path.Base(r.URL.Path), caller}
}

// ETag is the validator of every response of an [Origin].
const ETag = `"5f1c9a7e"`

// An Origin is the handler behind every HTTP cache.
type Origin struct {
	Size  int
	Loads atomic.Int64
}

func (o *Origin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	o.Loads.Add(1)
	key, h := KeyOf(r), w.Header()
	h.Set("Content-Type", "text/plain; charset=utf-8")
	h.Set("Content-Length", strconv.Itoa(o.Size)) // or gin-cache's large responses would be chunked
	h.Set("Etag", ETag)
	if key.Caller.User == "" {
		h.Set("Cache-Control", "max-age=3600")
	} else {
		h.Set("Cache-Control", "private, max-age=3600")
	}
	_, _ = w.Write(Body(key.Stamp(), o.Size)) // the client checks what arrives
}
