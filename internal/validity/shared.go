package validity

import (
	"maps"
	"slices"
	"time"
)

// maxPending bounds the tags that wait for the shared log. Past it they are
// replaced by Everything.
const maxPending = 1 << 16

// A Position is a place in the shared log. Seq counts from 1 in each Epoch.
type Position struct{ Epoch, Seq uint64 }

// Head returns the last shared position that was applied.
func (l *Log) Head() Position {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.head
}

// Restart follows the shared log from a position that is not the head: what lay
// between is unknown, so nothing loaded so far can be vouched for again.
func (l *Log) Restart(from Position) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.head, l.shared = from, table{floor: from.Seq}
	l.era.Store(&era{number: l.era.Load().number + 1})
}

// Apply applies a record of the shared log, and reports whether the head is now
// at or past it. It is not if records are missing in between.
func (l *Log) Apply(at Position, tags []Tag) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if at.Epoch != l.head.Epoch || at.Seq > l.head.Seq+1 {
		return false
	}
	if at.Seq > l.head.Seq {
		l.head = at
		l.applyLocally(tags)
		for _, tag := range tags {
			l.shared.record(tag, at.Seq)
		}
	}
	return true
}

// Vouch records that everything the shared log had accepted by the given time is applied.
func (l *Log) Vouch(asOf time.Duration) { l.era.Load().vouched.Store(int64(asOf)) }

// CanAdopt reports whether another instance's data has a chance to be valid at m.
func (l *Log) CanAdopt(m Moment) bool {
	if m.strict {
		return m.era != nil
	}
	return m.Time < time.Duration(l.era.Load().vouched.Load())+l.maxLag
}

// Adopt returns an origin for data whose load began, on any instance, at a shared
// position. It reports false if the data was invalidated since, or may have been.
func (l *Log) Adopt(began Position, tags []Tag) (Origin, bool) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if began.Epoch != l.head.Epoch || !l.shared.untouched(tags, began.Seq) {
		return Origin{}, false
	}
	if len(l.pending) > 0 && (l.pending[Everything] > 0 || slices.ContainsFunc(tags, func(t Tag) bool { return l.pending[t] > 0 })) {
		return Origin{}, false
	}
	return Origin{Shared: began, position: l.position.Load(), era: l.era.Load(), lease: l.randomLease()}, true
}

func (l *Log) queue(tags []Tag, position uint64) {
	if len(l.pending)+len(tags) > maxPending {
		l.pending, tags = map[Tag]uint64{}, []Tag{Everything}
	}
	for _, tag := range tags {
		l.pending[tag] = position
	}
}

// Pending returns the tags that the shared log has yet to accept, and a function
// to call once it has accepted them and their records are applied.
func (l *Log) Pending() (tags []Tag, accepted func()) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	upTo := l.position.Load()
	return slices.Collect(maps.Keys(l.pending)), func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		maps.DeleteFunc(l.pending, func(_ Tag, position uint64) bool { return position <= upTo })
		if len(l.pending) == 0 {
			l.pending = map[Tag]uint64{} // a map never shrinks, and is slow to walk after a burst
		}
	}
}

// PendingLen returns how many tags the shared log has yet to accept.
func (l *Log) PendingLen() int {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return len(l.pending)
}
