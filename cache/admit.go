package cache

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/corralcache/corral/breaker"
	"github.com/corralcache/corral/internal/guard"
	"github.com/corralcache/corral/internal/validity"
)

// A ticket lets one load through to the backend.
type ticket struct {
	keys    []guard.Pass[validity.Tag]
	lane    guard.Pass[guard.Lane]
	release func() // frees its slot
}

// admit takes reads past the breakers and the load limit. It answers those that are
// turned away, and returns the rest.
func (c *call[V]) admit(reads []*read[V]) ([]*read[V], *ticket) {
	keyed, _ := c.policy.Scope.Narrow(c.id)
	lane := guard.Lane{Route: c.cfg.Name, Backend: c.backend, Tenant: keyed.Tenant}
	t := &ticket{release: func() {}}
	if reads = c.passBreakers(reads, lane, t); len(reads) == 0 || c.outer != nil {
		return reads, t // a load inside another runs in that one's slot
	}
	release, err := c.cache.slots.Acquire(c.ctx, lane, c.limit, 0)
	if err == nil {
		t.release = release
		return reads, t
	}
	t.report(breaker.Unknown)

	// A caller with something to fall back on does not queue.
	now := c.cache.now()
	if slices.ContainsFunc(reads, func(q *read[V]) bool { return !c.covered(q, now) }) && !c.background {
		release, err = c.queue(lane)
	}
	if err != nil {
		c.turnAway(err, reads...)
		return nil, nil
	}
	// The circuit may have opened in the meantime.
	t = &ticket{release: release}
	if reads = c.passBreakers(reads, lane, t); len(reads) == 0 {
		release()
	}
	return reads, t
}

func (c *call[V]) passBreakers(reads []*read[V], lane guard.Lane, t *ticket) (passed []*read[V]) {
	for _, q := range reads {
		if pass, err := c.cache.keyCircuits.Allow(c.keyTag(q)); err != nil {
			c.turnAway(err, q)
		} else {
			passed, t.keys = append(passed, q), append(t.keys, pass)
		}
	}
	if len(passed) == 0 {
		return nil
	}
	var err error
	if t.lane, err = c.cache.laneCircuits.Allow(lane); err != nil {
		for _, pass := range t.keys {
			pass.Report(breaker.Unknown)
		}
		c.turnAway(err, passed...)
		return nil
	}
	return passed
}

// A loan is the slot of a load that waits for another call's flight. That call might
// otherwise queue for the very slot that its waiter holds.
type loan struct {
	offered atomic.Bool
	wake    atomic.Pointer[context.CancelFunc]
}

func (l *loan) offer() {
	l.offered.Store(true)
	if wake := l.wake.Load(); wake != nil {
		(*wake)()
	}
}

// queue waits for a slot, or for a waiter to lend its own.
func (c *call[V]) queue(lane guard.Lane) (release func(), err error) {
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	if c.loan.wake.Store(&cancel); c.loan.offered.Load() {
		return func() {}, nil
	}
	release, err = c.cache.slots.Acquire(ctx, lane, c.limit, c.cache.cfg.Timeouts.Wait)
	if err != nil && c.loan.offered.Load() && c.ctx.Err() == nil {
		return func() {}, nil
	}
	return release, err
}

func (c *call[V]) turnAway(cause error, reads ...*read[V]) {
	if !errors.Is(cause, breaker.ErrOpen) && !errors.Is(cause, breaker.ErrFull) {
		for _, q := range reads { // the caller left
			q.finish(outcome{})
			q.abandon(cause)
		}
		return
	}
	err := fmt.Errorf("%w: %w", ErrUnavailable, cause)
	c.tally.shed.Add(uint64(len(reads)))
	for _, q := range reads {
		q.finish(outcome{err: err})
		c.fail(q, err)
	}
}

// report tells the breakers how the load went. A key that keeps failing is cut off
// alone: only its first failure counts against its lane, unless the lane's own
// circuit is being probed.
func (t *ticket) report(result breaker.Outcome) {
	counts := false
	for _, key := range t.keys {
		if key.Report(result) || t.lane.Probe && !key.Probe {
			counts = true
		}
	}
	if result == breaker.Failure && !counts {
		result = breaker.Unknown
	}
	t.lane.Report(result)
}

// keyTag returns the tag of q's key, which all its variants share.
func (c *call[V]) keyTag(q *read[V]) validity.Tag {
	if q.keyTag == 0 {
		key := q.key
		if q.first != nil {
			key = key[:len(key)-len(variant{})]
		}
		q.keyTag = validity.TagOf("key", c.shared+key[len(c.local):])
	}
	return q.keyTag
}
