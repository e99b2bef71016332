package httpcache_test

import (
	"bufio"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/textproto"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func oneLoadAtATime(s *setup) { s.cache.MaxLoads = 1 }

func TestStreamsArriveAsWrittenAndHoldNoLoadSlot(t *testing.T) {
	for name, begin := range map[string]func(http.ResponseWriter) io.Writer{
		"events": func(w http.ResponseWriter) io.Writer {
			w.Header().Set("Content-Type", "text/event-stream")
			return flushing{w}
		},
		"flushes": func(w http.ResponseWriter) io.Writer { return flushing{w} },
		"hijack": func(w http.ResponseWriter) io.Writer {
			conn, _, err := http.NewResponseController(w).Hijack()
			if err != nil { // HTTP/2
				return flushing{w}
			}
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")
			return conn
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(t *testing.T, p protocol) {
				released, release := gate(t)
				s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
					if r.URL.Path == "/page" {
						fmt.Fprint(w, "page")
						return
					}
					stream := begin(w)
					fmt.Fprintln(stream, "first")
					<-released
					fmt.Fprintln(stream, "second")
					if conn, hijacked := stream.(io.Closer); hijacked {
						conn.Close()
					}
				}, oneLoadAtATime).listen(p)
				var streams []*bufio.Reader
				for range 3 {
					res := s.open(s.request("GET", "/stream"))
					defer res.Body.Close()
					stream := bufio.NewReader(res.Body)
					if line := must(stream.ReadString('\n')); line != "first\n" {
						t.Errorf("the stream begins %q", line)
					}
					streams = append(streams, stream)
				}
				s.get("/page").is(stored)
				release()
				for _, stream := range streams {
					if rest := string(must(io.ReadAll(stream))); rest != "second\n" {
						t.Errorf("the stream ends %q", rest)
					}
				}
			})
		})
	}
}

type flushing struct{ w http.ResponseWriter }

func (f flushing) Write(p []byte) (int, error) {
	defer f.w.(http.Flusher).Flush()
	return f.w.Write(p)
}

func TestAFlushIsAStreamOnlyIfTheHandlerGoesOn(t *testing.T) {
	for pause, outcome := range map[time.Duration]string{10 * time.Millisecond: stored, time.Second: refused("streamed")} {
		bubble(t, outcome, func(t *testing.T) {
			s := newSite(t, func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprint(flushing{w}, "a")
				time.Sleep(pause)
				fmt.Fprint(flushing{w}, "b")
			})
			s.get("/").is(outcome).says("ab")
		})
	}
}

// hijackable is a connection that notes its flushes and hijacks.
type hijackable struct {
	*httptest.ResponseRecorder
	calls []string
}

func (h *hijackable) Flush() { h.calls = append(h.calls, "flush") }

func (h *hijackable) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	h.calls = append(h.calls, "hijack")
	return nil, nil, nil
}

func TestAFlushThatWasPutOffComesBeforeAHijackAndNeverAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, func(w http.ResponseWriter, _ *http.Request) {
			w.(http.Flusher).Flush()
			_, _, _ = w.(http.Hijacker).Hijack()
			time.Sleep(time.Second)
		})
		conn := &hijackable{ResponseRecorder: httptest.NewRecorder()}
		if s.handler.ServeHTTP(conn, s.request("GET", "/")); strings.Join(conn.calls, " ") != "flush hijack" {
			t.Errorf("the connection saw %v", conn.calls)
		}
	})
}

// brittle is an outer writer whose Flush panics.
type brittle struct{ http.ResponseWriter }

func (brittle) Flush() { panic("boom") }

func TestAPanicInAFlushThatWasPutOffFailsTheHandlersWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
			lingering(numbered())(w, r)
			if _, err := fmt.Fprint(w, "more"); err == nil {
				t.Error("a write after the panic succeeded")
			}
		})
		s.handler.ServeHTTP(brittle{httptest.NewRecorder()}, s.request("GET", "/"))
		s.wasCalled(1)
	})
}

func TestAStreamOutlivesTheLoadDeadlineAndEndsWithItsClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(flushing{w}, "begin ")
			<-r.Context().Done()
			fmt.Fprint(w, time.Now().UTC().Format(time.TimeOnly))
		}, func(s *setup) { s.Policy.LoadTimeout = time.Second })
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		s.send(s.request("GET", "/").WithContext(ctx)).code(200).says("begin 01:00:00")
	})
}

func TestDeadlinesEarlyHintsAndTrailersWorkAsWithoutTheCache(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
			if err := http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Minute)); err != nil {
				t.Error(err)
			}
			w.Header().Set("Link", "</a.css>; rel=preload")
			w.WriteHeader(http.StatusEarlyHints)
			fmt.Fprint(flushing{w}, "body")
			if r.URL.Path == "/trailer" {
				w.Header().Set(http.TrailerPrefix+"X-Sum", "7")
			}
		}).listen(p)
		var hints string
		r := s.request("GET", "/")
		s.send(r.WithContext(httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{
			Got1xxResponse: func(status int, h textproto.MIMEHeader) error {
				hints = fmt.Sprint(status, " ", h.Get("Link"))
				return nil
			},
		}))).code(200).says("body").has("Link", "</a.css>; rel=preload")
		if hints != "103 </a.css>; rel=preload" {
			t.Errorf("the hints were %q", hints)
		}
		s.get("/").code(200).says("body").has("Link", "</a.css>; rel=preload")
		for range 2 {
			if got := s.get("/trailer").says("body").Trailer; got.Get("X-Sum") != "7" {
				t.Errorf("the trailers are %v", got)
			}
		}
	})
}

func TestA200MBBodyOfUnknownLengthArrivesWholeInLittleMemory(t *testing.T) {
	const chunks = 200 << 4
	chunk, sent, received := make([]byte, 64<<10), make(chan uint32, 1), crc32.NewIEEE()
	_, _ = rand.NewChaCha8([32]byte{}).Read(chunk)
	s := newSite(t, func(w http.ResponseWriter, _ *http.Request) {
		sum := crc32.NewIEEE()
		out := io.MultiWriter(w, sum)
		for i := range chunks {
			chunk[0], chunk[1] = byte(i), byte(i>>8)
			_, _ = out.Write(chunk)
		}
		sent <- sum.Sum32()
	}).listen(http1)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	res := s.open(s.request("GET", "/"))
	defer res.Body.Close()
	if n := must(io.Copy(received, res.Body)); n != 200<<20 || received.Sum32() != <-sent {
		t.Errorf("received %d bytes, or the wrong ones", n)
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 40<<20 {
		t.Errorf("allocated %d MiB", (after.TotalAlloc-before.TotalAlloc)>>20)
	}
}

// stuck is a client that takes no bytes until it is released.
type stuck struct {
	http.ResponseWriter
	released <-chan struct{}
}

func (s stuck) Write(p []byte) (int, error) {
	<-s.released
	return s.ResponseWriter.Write(p)
}

func TestAFirstCallerThatReadsSlowlyHoldsUpNobody(t *testing.T) {
	for size, outcome := range map[int]string{1000: collapsed, 5000: refused("too_large")} {
		bubble(t, outcome, func(t *testing.T) {
			body := strings.Repeat("x", size)
			s := newSite(t, slow(answering(200, body)), maxEntry(1000), oneLoadAtATime)
			released, release := gate(t)
			first := httptest.NewRecorder()
			go s.handler.ServeHTTP(stuck{first, released}, s.request("GET", "/"))
			synctest.Wait()
			s.get("/").is(outcome).says(body)
			s.get("/other").says(body)
			release()
			if synctest.Wait(); first.Body.String() != body {
				t.Errorf("the first caller got %d bytes", first.Body.Len())
			}
		})
	}
}

// halting writes half of its body, and the rest a second later unless its context ends.
func halting(w http.ResponseWriter, r *http.Request) {
	fmt.Fprint(w, "half")
	select {
	case <-r.Context().Done():
	case <-time.After(time.Second):
		fmt.Fprint(w, " and half")
	}
}

// departed is a connection that its client has closed.
type departed struct{ http.ResponseWriter }

func (departed) CloseNotify() <-chan bool {
	closed := make(chan bool, 1)
	closed <- true
	return closed
}

func TestCloseNotifyTellsAStreamThatItsClientLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(flushing{w}, "begin ")
			<-w.(interface{ CloseNotify() <-chan bool }).CloseNotify()
			fmt.Fprint(w, time.Now().UTC().Format(time.TimeOnly))
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		s.send(s.request("GET", "/").WithContext(ctx)).says("begin 01:00:00")
	})
}

func TestHalfABodyIsNeverServed(t *testing.T) {
	bubble(t, "the first client leaves", func(t *testing.T) {
		s := newSite(t, halting)
		ctx, leave := context.WithCancel(t.Context())
		first, waiter := s.start(s.request("GET", "/").WithContext(ctx)), s.startGet("/")
		leave()
		(<-waiter).says("half and half")
		<-first
		s.get("/").is(hit).says("half and half")
	})
	bubble(t, "the first client leaves a handler that uses CloseNotify", func(t *testing.T) {
		s := newSite(t, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "half")
			select {
			case <-w.(interface{ CloseNotify() <-chan bool }).CloseNotify():
			case <-time.After(time.Second):
				fmt.Fprint(w, " and half")
			}
		})
		s.handler.ServeHTTP(departed{httptest.NewRecorder()}, s.request("GET", "/"))
		s.get("/").is(hit).says("half and half")
	})
	bubble(t, "the deadline fires", func(t *testing.T) {
		s := newSite(t, halting, func(s *setup) { s.Policy.LoadTimeout = time.Millisecond })
		first, waiter := s.startGet("/"), s.startGet("/")
		(<-first).code(504)
		(<-waiter).code(504)
		s.get("/").code(504)
	})
}

func TestABackgroundRefreshMayWriteAfterItsResponseHasFinished(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		released, release := gate(t)
		s := newSite(t, inTurn(answering(200, "old", "Cache-Control: max-age=0, stale-while-revalidate=60"), func(w http.ResponseWriter, r *http.Request) {
			<-released
			if err := http.NewResponseController(w).SetWriteDeadline(time.Now()); err != nil || r.Context().Err() != nil {
				t.Errorf("the deadline gave %v and the context %v", err, r.Context().Err())
			}
			w.WriteHeader(http.StatusEarlyHints)
			fmt.Fprintf(w, "new %s%s", r.URL.Path, must(io.ReadAll(r.Body)))
		}), staleFor(time.Minute, 0), inBackground).listen(p)
		s.get("/a").is(stored)
		s.get("/a").says("old")
		s.get("/a").says("old") // the connection has gone on to another request
		release()
		eventually(t, "the entry is refreshed", func() bool { return s.get("/a").body == "new /a" })
		s.wasCalled(2)
	})
}
