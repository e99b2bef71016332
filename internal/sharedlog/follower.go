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
	"math"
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
)

// ErrNoServerID is a warning: the log works, with a weaker sign of a new server.
var ErrNoServerID = errors.New("INFO is not available to scripts, so a restart or failover is recognised by the script cache alone: allow +info if you can")

// Config configures a Follower.
type Config struct {
	Client redis.UniversalClient
	Key    string
	Log    *validity.Log
	MaxLag time.Duration
	Budget time.Duration        // how long a caller waits for a round
	Now    func() time.Duration // the clock of Log
	Warn   func(error)          // is told what goes wrong, however often
}

// A Follower is safe for concurrent use.
type Follower struct {
	Config
	stream  *stream
	kick    chan struct{}
	calls   chan struct{} // a place for each call in progress
	life    context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	rounds  sync.WaitGroup

	mu   sync.Mutex
	next *Round

	// Only rounds touch these.
	server string
	recent []acceptedTag

	vouched        atomic.Int64
	lastTook       atomic.Int64 // by the last call that was answered
	promptUntil    atomic.Int64 // when the round in progress is overdue; zero after one that failed or was slow
	resets, errors atomic.Uint64
}

// A Round is one exchange with the log. Err is set before Done is closed.
type Round struct {
	Done chan struct{}
	Err  error
}

// Follow starts following the log.
func Follow(cfg Config) *Follower {
	f := &Follower{Config: cfg, stream: newStream(cfg.Client, cfg.Key), kick: make(chan struct{}, 1), next: &Round{Done: make(chan struct{})}}
	f.calls = make(chan struct{}, maxUnanswered)
	f.life, f.stop = context.WithCancel(context.Background())
	f.vouched.Store(int64(cfg.Now()))
	f.rounds.Go(f.run)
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

// Prompt reports whether the log is answering within the budget.
func (f *Follower) Prompt() bool { return f.Now() < time.Duration(f.promptUntil.Load()) }

// Doubt makes Prompt report false until a round has shown otherwise.
func (f *Follower) Doubt() { f.promptUntil.Store(0) }

// Close makes a last attempt, until ctx ends, to append what is pending. It returns when
// every goroutine has ended, which a frozen Redis can delay until the client gives up on a read.
func (f *Follower) Close(ctx context.Context) {
	f.stop()
	f.rounds.Wait()
	if f.Log.PendingLen() > 0 {
		_ = f.round(ctx) // the cache reports what is left pending
	}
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
	due := f.Now() + min(f.Budget, time.Hour)
	f.promptUntil.CompareAndSwap(math.MaxInt64, int64(due))
	if r.Err = f.exchange(ctx); r.Err == nil && f.Now() < due {
		f.promptUntil.Store(math.MaxInt64)
	} else {
		f.Doubt()
	}
	if r.Err != nil && f.life.Err() == nil {
		f.errors.Add(1)
		f.Warn(r.Err)
	}
	return r.Err
}
