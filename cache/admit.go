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
	"github.com/corralcache/corral/keys"
)

// A ticket lets one load through to the backend.
type ticket struct {
	keys    []passes
	lane    guard.Pass[guard.Lane]
	release func() // frees its slot
}

type passes struct{ key, address guard.Pass[validity.Tag] }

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
	var err error
	if t.lane, err = c.cache.laneCircuits.Allow(lane); err != nil {
		c.turnAway(err, reads...)
		return nil
	}
	for _, q := range reads {
		var p passes
		if p.key, err = c.cache.keyCircuits.Allow(c.keyTag(q)); err == nil {
			if p.address, err = c.cache.keyCircuits.Allow(c.addressTag(q)); err == nil {
				passed, t.keys = append(passed, q), append(t.keys, p)
				continue
			}
			p.key.Report(breaker.Unknown)
		}
		c.turnAway(err, q)
	}
	if len(passed) == 0 {
		t.lane.Report(breaker.Unknown)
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

// report tells the breakers how the load went. Whatever keeps failing is cut off alone:
// only a key's first failure counts against its address, and only an address's first
// against the lane. A few bad addresses thus cannot hold a lane open by failing its
// probes, beyond the first.
func (t *ticket) report(result breaker.Outcome) {
	onward := func(first bool) breaker.Outcome {
		if result == breaker.Failure && !first {
			return breaker.Unknown
		}
		return result
	}
	first := t.lane.FirstProbe
	for _, p := range t.keys {
		first = p.address.Report(onward(p.key.Report(result))) || first
	}
	t.lane.Report(onward(first))
}

// addressTag returns what q's key has in common with those of the tenant's other
// callers, who differ in user, role and headers, when they ask for the same thing.
func (c *call[V]) addressTag(q *read[V]) validity.Tag {
	parts := append(make([]string, 0, 12), "address")
	for part := range keys.Key(q.baseKey()).Parts() {
		if part.Kind < keys.Header && part.Name != "user" && part.Name != "role" {
			parts = append(parts, part.Value)
		}
	}
	return validity.TagOf(parts...)
}

// keyTag returns the tag of q's key, which all its variants share.
func (c *call[V]) keyTag(q *read[V]) validity.Tag {
	if q.keyTag == 0 {
		q.keyTag = validity.TagOf("key", c.shared+q.baseKey()[len(c.local):])
	}
	return q.keyTag
}
