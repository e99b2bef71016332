// Package validity holds the one rule that decides whether data may be served:
// it is valid while none of its tags was invalidated after its load began.
//
// A Log is one instance's view of all invalidations. Times are nanoseconds on
// that instance's monotonic clock, and are never compared across instances.
package validity

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

// A Log is safe for concurrent use.
type Log struct {
	maxLag   time.Duration
	position atomic.Uint64       // counts invalidations, local and shared; written under mu
	era      atomic.Pointer[era] // nil without a shared log; written under mu

	mu      sync.RWMutex
	local   table // by position
	shared  table // by head.Seq
	head    Position
	pending map[Tag]uint64 // tags that the shared log has yet to accept, and when they were invalidated
}

// An era is a stretch of the shared log that this instance has read without a gap.
type era struct {
	number  uint64
	vouched atomic.Int64 // every invalidation accepted before this time has been applied
}

// New returns the log of an instance that stands alone.
func New() *Log { return &Log{} }

// NewShared returns the log of an instance that follows a shared log, and serves
// nothing for longer than maxLag when it cannot.
func NewShared(maxLag time.Duration) *Log {
	l := &Log{maxLag: maxLag, pending: map[Tag]uint64{}}
	l.era.Store(&era{})
	return l
}

// An Origin records where the log stood when a load began.
type Origin struct {
	Shared Position // zero if other instances could not judge the result

	position uint64
	era      *era
	began    time.Duration
	lease    time.Duration // how long the result outlives the last word from the shared log
}

// Begin returns the origin of a load that begins now.
func (l *Log) Begin(now time.Duration) Origin {
	l.mu.RLock()
	defer l.mu.RUnlock()
	o := Origin{Shared: l.head, position: l.position.Load(), era: l.era.Load(), began: now}
	if o.era != nil {
		// When the log is lost, entries run out one by one. Those loaded after that are
		// already apart, and get all of maxLag.
		if o.lease = l.maxLag; l.healthy(o.era, now) {
			o.lease = l.randomLease()
		}
	}
	return o
}

func (l *Log) healthy(e *era, now time.Duration) bool {
	return now-time.Duration(e.vouched.Load()) < l.maxLag/3
}

func (l *Log) randomLease() time.Duration { return l.maxLag/3 + rand.N(l.maxLag-l.maxLag/3) }

// Include weakens o so that a result built from inner's is trusted no longer than that.
func (o *Origin) Include(inner Origin) {
	if o.era == nil {
		return
	}
	o.began, o.lease = min(o.began, inner.began), min(o.lease, inner.lease)
	if inner.era.number < o.era.number {
		o.era, o.Shared = inner.era, Position{}
	}
}

// A Proof is what the rule needs to know about one piece of data.
type Proof struct {
	Origin
	Tags    []Tag
	checked atomic.Uint64 // a later position up to which the tags are known to be untouched
}

// A Moment is the point that data must be valid at: a caller's arrival.
type Moment struct {
	Time time.Duration

	position uint64
	strict   bool
	era      *era // if not nil, the only era whose data will do
}

// At returns the present moment.
func (l *Log) At(now time.Duration) Moment { return Moment{Time: now, position: l.position.Load()} }

// ForSharing returns the present moment, for a caller whose result other instances must
// be able to use. While the shared log is healthy, data from before its last loss will not do.
func (l *Log) ForSharing(now time.Duration) Moment {
	m := l.At(now)
	if e := l.era.Load(); e != nil && l.healthy(e, now) {
		m.era = e
	}
	return m
}

// Strictly returns a moment that tolerates no lag, for a caller that arrived at
// the given time. Unless the shared log has been read to its end since, only a
// load that began later is valid.
func (l *Log) Strictly(arrived time.Duration) Moment {
	m := Moment{Time: arrived, strict: true}
	if e := l.era.Load(); e != nil && time.Duration(e.vouched.Load()) >= arrived {
		m.era = e
	}
	m.position = l.position.Load()
	return m
}

// Valid reports whether the data behind p may be served to a caller that arrived at m.
func (l *Log) Valid(p *Proof, m Moment) bool {
	if checked := max(p.position, p.checked.Load()); checked < m.position && !l.recheck(p, checked) {
		return false
	}
	switch {
	case p.era == nil:
		return true
	case m.strict:
		return p.era == m.era || p.began > m.Time
	case m.era != nil && p.era.number < m.era.number:
		return false
	default:
		return m.Time < max(p.began, time.Duration(p.era.vouched.Load()))+p.lease
	}
}

// recheck stamps a proof that holds, so that data in use outlives the table.
func (l *Log) recheck(p *Proof, checked uint64) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if !l.local.untouched(p.Tags, checked) {
		return false
	}
	p.checked.Store(l.position.Load())
	return true
}

// Invalidate applies tags at once, and queues them for the shared log if there is one.
func (l *Log) Invalidate(tags []Tag) {
	l.mu.Lock()
	defer l.mu.Unlock()
	position := l.applyLocally(tags)
	if l.pending != nil {
		l.queue(tags, position)
	}
}

func (l *Log) applyLocally(tags []Tag) (position uint64) {
	position = l.position.Add(1)
	for _, tag := range tags {
		l.local.record(tag, position)
	}
	return position
}
