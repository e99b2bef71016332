package rows

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/corralcache/corral/bench/internal/measure"
	"github.com/corralcache/corral/bench/internal/server"
	"github.com/corralcache/corral/bench/internal/workload"
	"github.com/corralcache/corral/keys"
)

const (
	misses = 11
	// tripDelay makes a round trip outlast any request that does not wait for it.
	tripDelay = 20 * time.Millisecond
)

func missRows(scope keys.Scope) []Row {
	return []Row{{"Redis round trips of a miss", func(_ Options, s *stage) ([]measure.Result, error) {
		return missTrips(s, server.Spec{Scope: scope, Size: 1 << 10})
	}}}
}

// missTrips counts the round trips that both begin and end within a miss.
func missTrips(s *stage, spec server.Spec) ([]measure.Result, error) {
	r, err := s.redis()
	if err != nil {
		return nil, err
	}
	spec.Redis = r.Addr
	trips := &tripLog{}
	c, err := server.NewCache(spec, trips)
	if err != nil {
		return nil, err
	}
	s.closeLater(c.Close)
	origin := &workload.Origin{Size: spec.Size}
	h, err := c.Wrap(spec, origin)
	if err != nil {
		return nil, err
	}
	client := workload.Client{EveryByte: true}
	var counts []float64
	for _, key := range firstKeys(spec.Scope, misses) {
		start := time.Now()
		if err := client.Call(h, key.Request(), key.Want(spec.Size)); err != nil {
			return nil, err
		}
		counts = append(counts, float64(trips.begunSince(start)))
		time.Sleep(2 * tripDelay) // so that its write shares no pipeline with the next read
	}
	// The median, since the reader of the invalidation log makes round trips of its own.
	count := measure.Median(counts)
	if origin.Loads.Load() != misses || count == 0 {
		return nil, errors.New("the requests were not misses that asked Redis")
	}
	return []measure.Result{{Ours: fmt.Sprint(count), Target: "at most 1", Met: count <= 1}}, nil
}

// A tripLog is a hook that delays round trips, and keeps the start of each that has ended.
type tripLog struct {
	mu     sync.Mutex
	starts []time.Time
}

func (l *tripLog) begunSince(t time.Time) (n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, start := range l.starts {
		if start.After(t) {
			n++
		}
	}
	return n
}

func logged[C any](l *tripLog, next func(context.Context, C) error) func(context.Context, C) error {
	return func(ctx context.Context, commands C) error {
		start := time.Now()
		time.Sleep(tripDelay)
		err := next(ctx, commands)
		l.mu.Lock()
		defer l.mu.Unlock()
		l.starts = append(l.starts, start)
		return err
	}
}

func (l *tripLog) DialHook(next redis.DialHook) redis.DialHook { return next }

func (l *tripLog) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return logged(l, next) }

func (l *tripLog) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return logged(l, next)
}
