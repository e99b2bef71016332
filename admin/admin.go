package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/corralcache/corral/cache"
)

const (
	maxBody  = 1 << 20
	maxTags  = 1000
	formType = "application/x-www-form-urlencoded"
)

// Handler returns a handler that answers in JSON. It looks only at the last element
// of the path, so it works under any prefix, stripped or not:
//
//	GET  …/stats            the cache's Stats; any other path gives them too
//	POST …/purge  tag=…     invalidates 1 to 1000 tags
//	POST …/mode   mode=…    sets this instance's mode to on, off or shadow
//
// Arguments go in the query or in a URL-encoded form of at most 1 MiB. A POST that a
// browser sends from another origin gets 403. A purge that holds on this instance,
// but that Redis has not confirmed, gets 503 and is safe to repeat.
//
// The stats name paths and ids of every tenant, and the handler authenticates nobody.
func Handler(c *cache.Cache) http.Handler {
	h := handler{c}
	protection := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := protection.Check(r); err != nil {
			fail(w, http.StatusForbidden, err)
			return
		}
		switch path.Base(r.URL.Path) {
		case "purge":
			h.purge(w, r)
		case "mode":
			h.setMode(w, r)
		default:
			if allow(w, r, http.MethodGet, http.MethodHead) {
				reply(w, http.StatusOK, c.Stats())
			}
		}
	})
}

type handler struct{ cache *cache.Cache }

type purged struct {
	Tags   []string `json:"purged"`
	Shared bool     `json:"shared"`
	Error  string   `json:"error,omitempty"`
}

func (h handler) purge(w http.ResponseWriter, r *http.Request) {
	if !readForm(w, r) {
		return
	}
	tags := r.Form["tag"]
	if len(tags) == 0 || len(tags) > maxTags || slices.Contains(tags, "") {
		fail(w, http.StatusBadRequest, fmt.Errorf("send tag=NAME from 1 to %d times, with no name empty", maxTags))
		return
	}
	if err := h.cache.Invalidate(r.Context(), tags...); err != nil {
		// Not 202: a script that looks only for success must not take it for done.
		reply(w, http.StatusServiceUnavailable, purged{Tags: tags, Error: err.Error()})
		return
	}
	reply(w, http.StatusOK, purged{Tags: tags, Shared: true})
}

func (h handler) setMode(w http.ResponseWriter, r *http.Request) {
	if !readForm(w, r) {
		return
	}
	modes := []cache.Mode{cache.On, cache.Off, cache.Shadow}
	i := slices.IndexFunc(modes, func(m cache.Mode) bool {
		return strings.EqualFold(m.String(), strings.TrimSpace(r.Form.Get("mode")))
	})
	if i < 0 || len(r.Form["mode"]) > 1 {
		fail(w, http.StatusBadRequest, errors.New("send one of mode=on, mode=off and mode=shadow"))
	} else if err := h.cache.SetMode(modes[i]); err != nil {
		fail(w, http.StatusServiceUnavailable, err)
	} else {
		reply(w, http.StatusOK, map[string]string{"mode": modes[i].String()})
	}
}

// readForm fills r.Form from a POST, or answers with an error and reports false.
func readForm(w http.ResponseWriter, r *http.Request) bool {
	if !allow(w, r, http.MethodPost) {
		return false
	}
	// ParseForm would pass over any other body in silence, and the tags in it.
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); r.ContentLength != 0 && mediaType != formType {
		fail(w, http.StatusUnsupportedMediaType, errors.New("send the body as "+formType))
		return false
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	err := r.ParseForm()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		fail(w, http.StatusRequestEntityTooLarge, fmt.Errorf("send at most %d bytes", maxBody))
	} else if err != nil {
		fail(w, http.StatusBadRequest, err)
	}
	return err == nil
}

func allow(w http.ResponseWriter, r *http.Request, methods ...string) bool {
	if slices.Contains(methods, r.Method) {
		return true
	}
	w.Header().Set("Allow", strings.Join(methods, ", "))
	fail(w, http.StatusMethodNotAllowed, errors.New("use GET for stats, and POST for purge and mode"))
	return false
}

func fail(w http.ResponseWriter, status int, err error) {
	reply(w, status, map[string]string{"error": err.Error()})
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(body) // it fails only if the client has gone
}
