package sharedlog

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/corralcache/corral/internal/validity"
)

const (
	// Tags accepted this recently, up to this many, are appended again after a failover.
	recentTime = 30 * time.Second
	recentTags = 1 << 15

	// maxUnanswered bounds the calls that were given up on and have yet to return.
	maxUnanswered = 8
)

var (
	errMoved      = errors.New("the invalidation log was replaced while it was read")
	errUnanswered = errors.New("a call to the invalidation log got no answer")
)

type acceptedTag struct {
	tag validity.Tag
	at  time.Duration
}

// patiently makes a call to Redis, and gives up on it after a while whatever the
// client's timeouts are, so that one dead connection cannot stop the log. A call that
// goes through later only repeats a purge.
func patiently[T any](ctx context.Context, f *Follower, call func(context.Context) (T, error)) (T, error) {
	var reply, none T
	var err error
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// A link that is slow, but works, must not be sent the same records for ever.
	patience := max(time.Second, 4*min(f.Budget, time.Hour), min(2*time.Duration(f.lastTook.Load()), time.Minute))
	defer time.AfterFunc(patience, func() { cancel(errUnanswered) }).Stop()
	select {
	case f.calls <- struct{}{}:
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
	done := make(chan struct{})
	f.running.Go(func() {
		start := f.Now()
		if reply, err = call(ctx); err == nil {
			f.lastTook.Store(int64(f.Now() - start))
		}
		<-f.calls
		close(done)
	})
	select {
	case <-done:
		return reply, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

// exchange appends the pending tags, reads the log to its end, and vouches for it.
func (f *Follower) exchange(ctx context.Context) error {
	tags, accepted := f.Log.Pending()
	err := f.appendAndRead(ctx, tags)
	if errors.Is(err, errMoved) {
		err = f.appendAndRead(ctx, tags)
	}
	if _, refused := errors.AsType[redis.Error](err); refused && len(tags) > 0 {
		_ = f.appendAndRead(ctx, nil) // a Redis that is full can still be read
	} else if err == nil && len(tags) > 0 {
		accepted()
	}
	return err
}

func (f *Follower) appendAndRead(ctx context.Context, tags []validity.Tag) error {
	started, seen := f.Now(), f.Log.Head()
	log, err := patiently(ctx, f, func(ctx context.Context) (state, error) { return f.stream.append(ctx, seen, tags) })
	if err != nil {
		return err
	}
	end, page := log.end, log.page
	if end.Epoch != seen.Epoch {
		f.beginEpoch(seen, end, log.server)
		page = nil
	}
	for f.apply(page); f.Log.Head().Seq < end.Seq; f.apply(page) {
		head := f.Log.Head()
		page, err = patiently(ctx, f, func(ctx context.Context) ([]redis.XMessage, error) {
			return read(ctx, f.Client, f.Key, head).Result()
		})
		if err != nil {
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
