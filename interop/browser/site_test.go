package browser_test

import (
	"bytes"
	"embed"
	"encoding/binary"
	"fmt"
	"image"
	"image/png"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/gorilla/handlers"

	"github.com/corralcache/corral/cache"
	"github.com/corralcache/corral/httpcache"
	"github.com/corralcache/corral/keys"
)

//go:embed testdata
var testdata embed.FS

func noise(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

func logo() []byte {
	var b bytes.Buffer
	_ = png.Encode(&b, &image.Gray{Pix: noise(64 * 64), Stride: 64, Rect: image.Rect(0, 0, 64, 64)})
	return b.Bytes()
}

// wave returns a minute of 8-bit mono sound.
func wave() []byte {
	const rate, size = 16000, 60 * 16000
	le := binary.LittleEndian
	b := append(le.AppendUint32([]byte("RIFF"), 36+size), "WAVEfmt "...)
	for _, word := range []uint32{16, 1<<16 | 1, rate, rate, 8<<16 | 1} {
		b = le.AppendUint32(b, word)
	}
	return append(le.AppendUint32(append(b, "data"...), size), noise(size)...)
}

var files = map[string][]byte{
	"page.html": must(testdata.ReadFile("testdata/page.html")),
	"page.js":   must(testdata.ReadFile("testdata/page.js")),
	"logo.png":  logo(),
	"tone.wav":  wave(),
	"large.bin": noise(5 << 20), // over MaxEntry
}

// A site serves the files, and a per-user /me, on loopback.
type site struct {
	url     string
	cache   *cache.Cache // nil for a site without one
	reports chan string  // what the page saw
	orders  chan string  // what it does next

	mu    sync.Mutex
	loads map[string]int // by path
}

func newSite(t *testing.T, cached bool) *site {
	s := &site{reports: make(chan string, 1), orders: make(chan string, 1), loads: map[string]int{}}
	file := func(w http.ResponseWriter, r *http.Request) {
		name := r.PathValue("name")
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(files[name]))
	}
	app := http.NewServeMux()
	app.HandleFunc("GET /static/{name}", file)
	app.Handle("GET /compressed/{name}", handlers.CompressHandler(http.HandlerFunc(file)))
	app.HandleFunc("GET /me", func(w http.ResponseWriter, r *http.Request) {
		id, _ := identify(r)
		fmt.Fprint(w, id.User)
	})
	var handler http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.loads[r.URL.Path]++
		s.mu.Unlock()
		app.ServeHTTP(w, r)
	})
	if cached {
		s.cache = must(cache.New(cache.Config{Logger: slog.New(slog.DiscardHandler)}))
		t.Cleanup(func() { _ = s.cache.Close() })
		handler = must(httpcache.New(s.cache, httpcache.Config{Identify: identify, Routes: []httpcache.Route{
			{Pattern: "GET /", Policy: cache.Policy{TTL: time.Hour, Scope: keys.Public}, Cookies: keys.Filter{Ignore: []string{"user"}}},
			{Pattern: "GET /me", Policy: cache.Policy{TTL: time.Hour}},
		}})).Wrap(handler)
	}

	mux := http.NewServeMux()
	mux.Handle("/", handler)
	mux.HandleFunc("GET /login/{user}", func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "user", Value: r.PathValue("user"), Path: "/"})
		http.Redirect(w, r, "/compressed/page.html", http.StatusSeeOther)
	})
	mux.HandleFunc("POST /report", func(w http.ResponseWriter, r *http.Request) {
		report, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, <-s.orders)
		s.reports <- string(report)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func identify(r *http.Request) (keys.Identity, bool) {
	cookie, err := r.Cookie("user")
	if err != nil {
		return keys.Identity{}, false
	}
	return keys.Identity{User: cookie.Value}, true
}

// loaded checks how often the handler has run for each path since the last check.
func (s *site) loaded(t *testing.T, want map[string]int) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if fmt.Sprint(s.loads) != fmt.Sprint(want) {
		t.Errorf("the handler ran for %v, want %v", s.loads, want)
	}
	clear(s.loads)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
