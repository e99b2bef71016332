package cache

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/corralcache/corral/internal/record"
	"github.com/corralcache/corral/internal/redistier"
	"github.com/corralcache/corral/metrics"
	"github.com/corralcache/corral/timeout"
)

// An instance that waits for another's lock asks again after an eighth of the time
// that it has waited, within these bounds.
const (
	shortestPoll = 2 * time.Millisecond
	longestPoll  = 50 * time.Millisecond
)

func (r *Route[V]) redisName(key string) string {
	return r.cache.tier.Name(r.shared, key[len(r.local):])
}

func (c *call[V]) redisNames(reads []*read[V]) []string {
	names := make([]string, len(reads))
	for i, q := range reads {
		names[i] = c.redisName(q.key)
	}
	return names
}

// usesRedis reports false when nothing in Redis could be valid for this caller.
func (c *call[V]) usesRedis() bool { return c.cache.tier != nil && c.cache.log.CanAdopt(c.arrival) }

// fetch asks Redis, in one round trip, for the reads that have not asked yet, and
// returns those that still need a load.
func (c *call[V]) fetch(reads []*read[V]) (missing []*read[V]) {
	if !c.usesRedis() {
		return reads
	}
	asking := make([]*read[V], 0, len(reads))
	for _, q := range reads {
		if q.fetched {
			missing = append(missing, q)
		} else {
			asking, q.fetched = append(asking, q), true
		}
	}
	if len(asking) == 0 {
		return missing
	}
	names := c.redisNames(asking)
	values, err := c.cache.tier.Get(c.ctx, c.allowance, names)
	if err != nil {
		return reads
	}
	for i, q := range asking {
		if e := c.adopt(q, names[i], values[i]); e != nil {
			c.hand(q, e)
		} else {
			missing = append(missing, q)
		}
	}
	return missing
}

// hand gives an entry from Redis to q and its waiters, who look at it anew.
func (c *call[V]) hand(q *read[V], e *entry) {
	c.hold(q, e)
	q.handed = e
	q.finish(outcome{entry: e, fromRedis: true})
}

// adopt returns the entry in a value from Redis, if it is readable, valid and
// better than what q has.
func (c *call[V]) adopt(q *read[V], name string, data []byte) *entry {
	if len(data) == 0 {
		return nil
	}
	rec, err := record.Decode(name, data)
	if err != nil || len(rec.Vary) > 0 && c.cfg.AppendVariant == nil {
		c.cache.unreadable.Add(1)
		return nil
	}
	now := c.cache.now()
	// The fill is dated by its writer's wall clock, which may run ahead of ours.
	e := &entry{Meta: rec.Meta, filled: now - min(max(0, time.Since(time.Unix(0, rec.Filled))), longest)}
	e.limit(c.policy.lifetime(e.Negative)) // the writer may have had a longer policy
	if !e.held(now) || int64(len(rec.Body)) > c.cache.cfg.MaxEntry {
		return nil
	}
	if q.old != nil && (!e.fresh(now) || e.Filled == q.old.Filled || e.expires() <= q.old.expires()) {
		return nil
	}
	var valid bool
	e.proof.Tags = rec.Tags
	if e.proof.Origin, valid = c.cache.log.Adopt(rec.Began, rec.Tags); !valid || !c.cache.log.Valid(&e.proof, c.arrival) {
		return nil
	}
	if e.value, err = c.cfg.Decode(rec.Head, rec.Body); err != nil {
		c.cache.unreadable.Add(1)
		return nil
	}
	return e
}

// publish queues e for Redis, and frees q's lock after it.
func (c *call[V]) publish(q *read[V], e *entry) {
	if c.cache.tier == nil || e.proof.Shared.Epoch == 0 {
		return
	}
	name := c.redisName(q.key)
	w := &redistier.Write{Name: name, TTL: e.TTL + e.Keep, Size: e.size(""), Encode: func() []byte {
		rec := record.Record{Began: e.proof.Shared, Tags: e.proof.Tags, Meta: e.Meta, Head: e.value.AppendHead(nil), Body: e.value.Body()}
		return rec.Encode(name)
	}}
	if lease := q.lease.Swap(nil); lease != nil {
		lease.Release(w, !e.servable(e.filled))
	} else {
		c.cache.tier.Set(w)
	}
}

// loadUnderLock loads each key whose lock it wins, and waits for the holders of the
// others. It returns the reads that must load without a lock, because Redis failed
// or the wait ran out.
func (c *call[V]) loadUnderLock(reads []*read[V]) []*read[V] {
	start, waiting := c.cache.now(), false
	for len(reads) > 0 && c.usesRedis() {
		names := c.redisNames(reads)
		allowance := c.allowance
		if waiting { // this is time spent on another instance's load, not on Redis
			allowance = timeout.NewAllowance(c.allowance.Left())
		}
		attempts, err := c.cache.tier.Contend(c.ctx, allowance, names)
		if errors.Is(err, timeout.ErrSpent) && waiting {
			c.allowance.Spend(c.allowance.Left())
		}
		if err != nil {
			break
		}
		var free, held []*read[V]
		now := c.cache.now()
		for i, q := range reads {
			attempt := attempts[i]
			q.lease.Store(attempt.Lease)
			switch e := c.adopt(q, names[i], attempt.Value); {
			case e.servable(now):
				c.hand(q, e)
			case attempt.Held && q.old.servable(now):
				q.old.lockedTo.Store(int64(now + longestPoll))
				q.finish(outcome{})
				q.serve(q.old, now)
			case attempt.Held:
				held = append(held, q)
			default:
				c.keepLease(q)
				free = append(free, q)
			}
		}
		if len(held) > 0 && !waiting {
			waiting = true
			c.tally.lockWaits.Add(uint64(len(held)))
		}
		if waiting && len(held) == 0 {
			c.cache.record(c.ctx, metrics.Event{Kind: metrics.LockWait, Route: c.cfg.Name, Duration: now - start})
		}
		c.load(free)
		if reads = held; len(reads) > 0 && !c.pause(c.cache.now()-start) {
			c.cache.record(c.ctx, metrics.Event{Kind: metrics.LockWait, Route: c.cfg.Name, Duration: c.cache.now() - start, Failed: true})
			break
		}
	}
	if err := c.ctx.Err(); err != nil && waiting {
		for _, q := range reads {
			q.abandon(err)
		}
		return nil
	}
	return reads
}

// keepLease renews q's lock, if it has one, until its load ends or can no longer be stored.
func (c *call[V]) keepLease(q *read[V]) {
	if lease := q.lease.Load(); lease != nil {
		log, progress := c.cache.log, q.progress
		lease.Keep(func() bool { return !progress.outdated(log, log.At(c.cache.now())) })
	}
}

// pause sleeps until the next attempt at a lock, or reports false if there is none.
func (c *call[V]) pause(waited time.Duration) bool {
	left := c.cache.cfg.Timeouts.Wait - waited
	if left <= 0 {
		return false
	}
	poll := min(max(waited/8, shortestPoll), longestPoll)
	select {
	case <-time.After(min(left, poll/2+rand.N(poll/2))):
		return true
	case <-c.ctx.Done():
		return false
	}
}
