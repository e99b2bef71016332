package httpfield_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/corralcache/corral/internal/httpfield"
)

// checkRange holds what Range accepts to what http.ServeContent makes of it.
func checkRange(t *testing.T, field string) (accepted bool) {
	const size = 100
	first, last, ok := httpfield.Range([]string{field})
	if !ok || first >= size || strings.ContainsFunc(field, func(r rune) bool { return r < ' ' || r > '~' }) {
		return ok
	}
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
	r.Header.Set("Range", field)
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(strings.Repeat("x", size)))
	if got, want := fmt.Sprintf("bytes %d-%d/%d", first, min(last, size-1), size), w.Header().Get("Content-Range"); got != want {
		t.Errorf("%q: got %q, want %q", field, got, want)
	}
	return true
}

func TestRangeReadsOneRunOfBytes(t *testing.T) {
	rng := rand.New(rand.NewPCG(9, 10))
	for range 300 {
		first, space := rng.IntN(100), strings.Repeat(" ", rng.IntN(2))
		last := []string{"", fmt.Sprint(first + rng.IntN(100))}[rng.IntN(2)]
		if field := fmt.Sprintf("bytes=%s%d%s-%s%s", space, first, space, space, last); !checkRange(t, field) {
			t.Errorf("%q was refused", field)
		}
	}
	for _, field := range []string{"bytes=-5", "bytes=0-1,3-4", "bytes=5-4", "items=0-1", "bytes=1", "bytes=+1-2"} {
		if checkRange(t, field) {
			t.Errorf("%q was accepted", field)
		}
	}
}

func FuzzRange(f *testing.F) {
	f.Add("bytes=3-17")
	f.Fuzz(func(t *testing.T, field string) { checkRange(t, field) })
}
