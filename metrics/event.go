package metrics

import (
	"context"
	"time"
)

// A Recorder exports a cache's metrics. It must be safe for concurrent use.
type Recorder interface {
	// Attach is called once by each cache that uses the recorder, with the source
	// of its counters and gauges. The cache calls detach when it closes. An error
	// fails the cache's constructor.
	Attach(namespace string, snapshot func() Snapshot) (detach func(), err error)
	// Record is called on the request's path, with its context, and must not block.
	Record(ctx context.Context, e Event)
}

// An Event is one thing that has just ended.
type Event struct {
	Kind      Kind
	Namespace string
	Route     string        // the pattern, method or resource; empty for RedisCall
	Status    Status        // Read only
	Reason    Reason        // why a Read bypassed, or why the result of a Read or Load was not stored
	Duration  time.Duration // for a Read, the age of what was served; otherwise the time taken
	Size      int           // for a stored Load, the bytes of its body
	Batch     int           // on the first Load of one call of a handler or loader, its number of keys; otherwise zero
	Failed    bool          // the load or the call to Redis failed or timed out
}

// Kind is the kind of an [Event].
type Kind uint8

// The kinds of event.
const (
	Read      Kind = iota // a caller was answered
	Load                  // a handler or loader produced one key's result
	RedisWait             // a caller waited for Redis
	RedisCall             // a pipeline made its round trip
	LockWait              // a caller waited for another instance's load
)

// Status says how a read was answered. Each read has exactly one.
type Status uint8

// The statuses of a read.
const (
	Bypass    Status = iota // the cache took no part
	MemoryHit               // a fresh entry, from memory
	RedisHit                // a fresh entry, from Redis
	Stale                   // an expired entry, while it is refreshed or in place of an error
	Coalesced               // the result of another caller's load
	Miss                    // the result of the caller's own load
	Failed                  // an error that no stale entry covered, the caller's own cancellation included
)

var statusNames = [...]string{"bypass", "memory_hit", "redis_hit", "stale", "coalesced", "miss", "failed"}

// String returns a name that is fit for a metric label.
func (s Status) String() string { return statusNames[s] }

// Cached reports whether the answer came from a stored entry.
func (s Status) Cached() bool { return s == MemoryHit || s == RedisHit || s == Stale }
