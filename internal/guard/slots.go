package guard

import (
	"context"
	"sync"
	"time"

	"github.com/corralcache/corral/breaker"
)

// Slots limits concurrent loads. It is safe for concurrent use.
type Slots struct {
	all   *breaker.Limit
	share int

	mu    sync.Mutex
	lanes map[Lane]*laneLimit // only lanes with a load running or waiting
}

type laneLimit struct {
	*breaker.Limit
	users int
}

// NewSlots returns a limit of n loads, of which one lane may have three quarters.
func NewSlots(n int) (*Slots, error) {
	all, err := breaker.NewLimit(n)
	return &Slots{all: all, share: max(1, n-max(1, n/4)), lanes: map[Lane]*laneLimit{}}, err
}

// Acquire takes a slot for the lane, and one of its route's own limit unless that
// is nil, waiting up to wait in all.
func (s *Slots) Acquire(ctx context.Context, lane Lane, route *breaker.Limit, wait time.Duration) (release func(), err error) {
	deadline := time.Now().Add(wait)
	share := s.enter(lane)
	held := make([]*breaker.Limit, 0, 3)
	release = func() {
		for _, limit := range held {
			limit.Release()
		}
		s.leave(lane, share)
	}
	// The narrowest limit comes first, so that a load which queues for it holds
	// nothing that another lane needs.
	for _, limit := range [...]*breaker.Limit{share.Limit, route, s.all} {
		if limit == nil {
			continue
		}
		if err := limit.Acquire(ctx, time.Until(deadline)); err != nil {
			release()
			return nil, err
		}
		held = append(held, limit)
	}
	return release, nil
}

func (s *Slots) enter(lane Lane) *laneLimit {
	s.mu.Lock()
	defer s.mu.Unlock()
	limit := s.lanes[lane]
	if limit == nil {
		slots, _ := breaker.NewLimit(s.share) // share is at least 1
		limit = &laneLimit{Limit: slots}
		s.lanes[lane] = limit
	}
	limit.users++
	return limit
}

func (s *Slots) leave(lane Lane, limit *laneLimit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if limit.users--; limit.users == 0 {
		delete(s.lanes, lane)
	}
}
