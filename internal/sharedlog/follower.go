// Package sharedlog keeps one instance's validity.Log in step with the
// invalidation log that all instances share in Redis.
//
// The work is done in rounds. A round appends this instance's pending tags, reads
// the log to its end and vouches for it. Between rounds a blocked read delivers
// other instances' records as they come; it makes purges prompt, but nothing
// depends on it.
package sharedlog

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/corralcache/corral/internal/validity"
	"github.com/corralcache/corral/metrics"
)

const (
	roundsPerLag = 16
	retryDelay   = 100 * time.Millisecond

	// Tags accepted this recently, up to this many, are appended again after a failover.
	recentTime = 30 * time.Second
	recentTags = 1 << 15
)

// ErrNoServerID is a warning: the log works, with a weaker sign of a new server.
var ErrNoServerID = errors.New("INFO is not available to scripts, so a restart or failover is recognised by the script cache alone: allow +info if you can")

var errMoved = errors.New("the invalidation log was replaced while it was read")

// Config configures a Follower.
type Config struct {
	Client redis.UniversalClient
	Key    string
	Log    *validity.Log
	MaxLag time.Duration
	Now    func() time.Duration // the clock of Log
	Warn   func(error)          // is told what goes wrong, however often
}

// A Follower is safe for concurrent use.
type Follower struct {
	Config
	stream  *stream
	kick    chan struct{}
	life    context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu   sync.Mutex
	next *Round

	// Only rounds touch these.
	server string
	recent []acceptedTag

	vouched        atomic.Int64
	resets, errors atomic.Uint64
}

type acceptedTag struct {
	tag validity.Tag
	at  time.Duration
}

// A Round is one exchange with the log. Err is set before Done is closed.
type Round struct {
	Done chan struct{}
	Err  error
}

// Follow starts following the log.
func Follow(cfg Config) *Follower {
	f := &Follower{Config: cfg, stream: newStream(cfg.Client, cfg.Key), kick: make(chan struct{}, 1), next: &Round{Done: make(chan struct{})}}
	f.life, f.stop = context.WithCancel(context.Background())
	f.vouched.Store(int64(cfg.Now()))
	f.running.Go(f.run)
	f.running.Go(f.tail)
	return f
}

// Sync returns a round that has yet to start. Callers that ask together share one.
func (f *Follower) Sync() *Round {
	f.mu.Lock()
	defer f.mu.Unlock()
	select {
	case f.kick <- struct{}{}:
	default:
	}
	return f.next
}

// Close makes a last attempt to append what is pending, and returns when both
// goroutines have ended, which a frozen Redis can delay until the client gives up.
func (f *Follower) Close() {
	f.stop()
	f.running.Wait()
}

// Stats adds the log's share of a snapshot to s.
func (f *Follower) Stats(s *metrics.Redis) {
	s.LogLag, s.LogResets = f.Now()-time.Duration(f.vouched.Load()), f.resets.Load()
	s.Errors += f.errors.Load()
	s.PendingInvalidations = f.Log.PendingLen()
}

func (f *Follower) run() {
	period := min(f.MaxLag/roundsPerLag, time.Second)
	timer := time.NewTimer(period)
	defer timer.Stop()
	for {
		select {
		case <-f.kick:
		case <-timer.C:
		case <-f.life.Done():
			if f.Log.PendingLen() > 0 {
				_ = f.round(context.Background()) // the cache reports what is left pending
			}
			return
		}
		if started := f.Now(); f.round(f.life) == nil {
			timer.Reset(period - (f.Now() - started)) // a round vouches only for its start
		} else {
			timer.Reset(min(period, retryDelay))
		}
	}
}

func (f *Follower) round(ctx context.Context) error {
	f.mu.Lock()
	r := f.next
	f.next = &Round{Done: make(chan struct{})}
	select {
	case <-f.kick: // this round answers it
	default:
	}
	f.mu.Unlock()
	defer close(r.Done)
	if r.Err = f.exchange(ctx); errors.Is(r.Err, errMoved) {
		r.Err = f.exchange(ctx)
	}
	if r.Err != nil && f.life.Err() == nil {
		f.errors.Add(1)
		f.Warn(r.Err)
	}
	return r.Err
}

func (f *Follower) exchange(ctx context.Context) error {
	started, seen := f.Now(), f.Log.Head()
	tags, accepted := f.Log.Pending()
	end, server, page, err := f.stream.append(ctx, seen, tags)
	if err != nil {
		return err
	}
	if end.Epoch != seen.Epoch {
		f.beginEpoch(seen, end, server)
		page = nil
	}
	for f.apply(page); f.Log.Head().Seq < end.Seq; f.apply(page) {
		head := f.Log.Head()
		if page, err = read(ctx, f.Client, f.Key, head).Result(); err != nil {
			return err
		}
		if len(page) == 0 {
			return errMoved
		}
		first, _ := parseRecord(page[0])
		if first.Epoch != head.Epoch {
			return errMoved
		}
		if first.Seq > f.Log.Head().Seq+1 { // trimmed
			f.restart(seen, validity.Position{Epoch: first.Epoch, Seq: first.Seq - 1})
		}
	}
	f.Log.Vouch(started)
	f.vouched.Store(int64(started))
	if len(tags) > 0 {
		accepted()
	}
	f.remember(tags, started)
	return nil
}

// apply reports whether all the records followed on from the head.
func (f *Follower) apply(records []redis.XMessage) bool {
	for _, record := range records {
		if !f.Log.Apply(parseRecord(record)) {
			return false
		}
	}
	return true
}

func (f *Follower) beginEpoch(seen, end validity.Position, server string) {
	f.restart(seen, validity.Position{Epoch: end.Epoch})
	if server == "" && seen.Epoch == 0 {
		f.Warn(ErrNoServerID)
	}
	// The old master may have accepted these after other instances had moved to the
	// new one, and loaded there what they purge.
	if (server == "" || server != f.server) && len(f.recent) > 0 {
		tags := make([]validity.Tag, len(f.recent))
		for i, a := range f.recent {
			tags[i] = a.tag
		}
		f.Log.Invalidate(tags)
		f.Sync()
	}
	f.server = server
}

func (f *Follower) restart(seen, from validity.Position) {
	f.Log.Restart(from)
	if seen.Epoch != 0 {
		f.resets.Add(1)
	}
}

func (f *Follower) remember(tags []validity.Tag, now time.Duration) {
	for _, tag := range tags {
		f.recent = append(f.recent, acceptedTag{tag, now})
	}
	for len(f.recent) > recentTags || len(f.recent) > 0 && now-f.recent[0].at > recentTime {
		f.recent = f.recent[1:]
	}
}
