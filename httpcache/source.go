package httpcache

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/corralcache/corral/cache"
	"github.com/corralcache/corral/internal/httpfield"
	"github.com/corralcache/corral/metrics"
	"github.com/corralcache/corral/timeout"
)

// flushGrace is how long a handler may run after a flush and still be cached.
// httputil.ReverseProxy flushes every body of unknown length.
const flushGrace = 100 * time.Millisecond

var errServer = errors.New("the handler answered")

// A source runs the handler for one request, and answers that request if it did.
type source struct {
	*route
	next http.Handler
	w    http.ResponseWriter
	r    *http.Request

	partial, shadow, reload, background bool

	began   time.Time
	old     *response // the entry that the load replaces
	rec     *recorder
	part    *part
	renewed bool
	whole   *response // the handler's answer, if it was complete
	own     []edit    // headers that are for this caller alone
}

func (s *source) Detach(ctx context.Context) (context.Context, cache.Source[*response]) {
	ctx = s.cfg.Detach(ctx)
	r := s.r.Clone(ctx)
	r.Body = http.NoBody
	return ctx, &source{route: s.route, next: s.next, w: nobody{s.w.Header().Clone()}, r: r, background: true}
}

func (s *source) Load(ctx context.Context, load cache.Load[*response]) cache.Loaded[*response] {
	s.old, s.began = load.Old, time.Now()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.rec = newRecorder(ctx, s.w, s.cache.MaxEntry(), flushGrace, func(reason metrics.Reason) bool {
		if !load.Stream(reason) || s.background {
			cancel()
			return false
		}
		if s.partial {
			s.part = &part{ResponseWriter: s.w, r: s.r, cut: cancel}
			s.rec.out = s.part
		}
		s.announce(reason)
		return true
	})
	r := s.loadRequest(ctx)
	switch returned := s.callHandler(r); {
	case s.rec.state != recording:
		fresh := httpfield.ParseFreshness(headerOf(s.rec.edits()), time.Now())
		return cache.Loaded[*response]{Refuse: metrics.Streamed, Drop: s.disproves(s.rec.status, fresh)}
	case !returned:
		return cache.Loaded[*response]{Err: cache.ErrTimeout}
	case s.rec.status >= 500:
		return cache.Loaded[*response]{Err: fmt.Errorf("%w %d", errServer, s.rec.status)}
	default:
		return s.judge(r)
	}
}

// callHandler reports false if the handler aborted because the cache cut it off, in
// which case the caller is still owed an answer.
func (s *source) callHandler(r *http.Request) (returned bool) {
	defer func() {
		state := s.rec.stop()
		late := state == recording && timeout.Passed(r.Context()) && !errors.Is(r.Context().Err(), context.Canceled)
		if returned || !late && state != discarding && (s.part == nil || !s.part.done) {
			return
		}
		value := recover()
		if err, _ := value.(error); value != nil && !errors.Is(err, http.ErrAbortHandler) && !errors.Is(err, errDiscarded) && !errors.Is(err, context.Canceled) {
			panic(value)
		}
	}()
	s.next.ServeHTTP(s.rec, r)
	return true
}

// reply sends the caller the answer of its own load.
func (s *source) reply(answer cache.Answer[*response]) {
	reason := answer.Reason
	if answer.Status == metrics.Failed {
		reason = metrics.ResponseStatus
	}
	switch {
	case s.rec.state == passing:
		s.rec.finish()
	case s.whole == nil || s.shadow || reason != 0 && !s.partial && !s.renewed:
		s.announce(reason)
		s.rec.finish()
	default:
		apply(s.w.Header(), s.own)
		s.whole.write(s.w, s.r, s.partial, noAge, s.forwardStatus(reason))
	}
}

// announce adds the cache's headers to a response that goes out as it was written.
func (s *source) announce(reason metrics.Reason) {
	h := s.rec.outgoing()
	h.Add(cacheStatus, s.forwardStatus(reason))
	if !s.shadow {
		apply(h, s.privacy())
	}
}

// nobody is the client of a background refresh.
type nobody struct{ header http.Header }

func (n nobody) Header() http.Header            { return n.header }
func (nobody) Write(p []byte) (int, error)      { return len(p), nil }
func (nobody) WriteHeader(int)                  {}
func (nobody) SetReadDeadline(time.Time) error  { return nil }
func (nobody) SetWriteDeadline(time.Time) error { return nil }
