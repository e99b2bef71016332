package workload

import (
	"fmt"
	"net/http"
)

// A Client calls handlers in process. It has one response writer, which it empties
// before each request, and allocates nothing. It is not safe for concurrent use.
type Client struct {
	// EveryByte makes Call compare whole bodies. Without it, Call compares the length
	// and the stamp, which costs the same at any size.
	EveryByte bool

	w writer
}

// A Want is the response that a request must get. Its body is Body(Stamp, Size).
type Want struct {
	Status int
	Stamp  string
	Size   int
}

// Want returns the whole response to the key.
func (k Key) Want(size int) Want { return Want{http.StatusOK, k.Stamp(), size} }

// Call sends r to h, and returns an error if the response is not the one wanted.
func (c *Client) Call(h http.Handler, r *http.Request, want Want) error {
	w := &c.w
	if w.header == nil {
		w.header = http.Header{}
	}
	clear(w.header)
	w.status, w.size, w.kept, w.keep = http.StatusOK, 0, w.kept[:0], len(want.Stamp)
	if c.EveryByte {
		w.keep = want.Size
	}
	h.ServeHTTP(w, r)
	if w.status != want.Status || w.size != want.Size || !IsBody(w.kept, want.Stamp, w.keep) {
		return fmt.Errorf("%s: got status %d and %d bytes %.32q, want %+v", r.URL, w.status, w.size, w.kept, want)
	}
	return nil
}

// Header returns the headers of the last response.
func (c *Client) Header() http.Header { return c.w.header }

type writer struct {
	header       http.Header
	status, size int
	keep         int // how many of the first bytes go in kept
	kept         []byte
}

func (w *writer) Header() http.Header    { return w.header }
func (w *writer) WriteHeader(status int) { w.status = status }

func (w *writer) Write(p []byte) (int, error) {
	w.size += len(p)
	w.kept = append(w.kept, p[:min(len(p), w.keep-len(w.kept))]...)
	return len(p), nil
}
