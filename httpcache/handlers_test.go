package httpcache_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// numbered answers "1", then "2" and so on, with the given headers.
func numbered(headers ...string) http.HandlerFunc {
	var calls atomic.Int64
	return func(w http.ResponseWriter, _ *http.Request) {
		addHeaders(w.Header(), headers...)
		fmt.Fprint(w, calls.Add(1))
	}
}

func answering(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		addHeaders(w.Header(), headers...)
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

// echoing answers with a header of the request.
func echoing(name string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		answering(http.StatusOK, r.Header.Get(name), headers...)(w, r)
	}
}

// inTurn uses each handler once, and then the last for good.
func inTurn(handlers ...http.HandlerFunc) http.HandlerFunc {
	var calls atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) {
		handlers[min(int(calls.Add(1)), len(handlers))-1](w, r)
	}
}

func slow(handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(time.Second)
		handler(w, r)
	}
}

// bubble runs a subtest on synctest's clock.
func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// gate returns a channel that open closes, at the latest when the test ends.
func gate(t *testing.T) (opened <-chan struct{}, open func()) {
	ch := make(chan struct{})
	open = sync.OnceFunc(func() { close(ch) })
	go func() {
		select {
		case <-t.Context().Done():
			open()
		case <-ch:
		}
	}()
	return ch, open
}

func gzipped(text string) string {
	var b bytes.Buffer
	zw := gzip.NewWriter(&b)
	fmt.Fprint(zw, text)
	_ = zw.Close()
	return b.String()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// lingering flushes what handler wrote, and then runs long enough to count as a stream.
func lingering(handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		handler(w, r)
		w.(http.Flusher).Flush()
		time.Sleep(time.Second)
	}
}
