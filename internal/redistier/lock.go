package redistier

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/corralcache/corral/timeout"
)

const (
	leaseTime = 2 * time.Second
	renewTime = leaseTime / 5

	// waived replaces the token of a holder that stored nothing, for long enough
	// that every waiter sees it. They then load at once, not in single file.
	waived     = "waived"
	waivedTime = 250 * time.Millisecond

	// handOver gives the lock KEYS[1], if it is still ARGV[1]'s, the value ARGV[2]
	// for ARGV[3] ms, or deletes it if that is 0.
	handOver = `if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
if ARGV[3] == '0' then return redis.call('DEL', KEYS[1]) end
return redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])`
)

func lockName(name string) string { return name + ":lock" }

// An Attempt is the result of trying for one key's lock.
type Attempt struct {
	Value []byte // the key's value, read after the attempt
	Lease *Lease // not nil if the lock was won
	Held  bool   // another instance is loading the key
}

// Contend tries for the lock of each name, in one round trip.
func (t *Tier) Contend(ctx context.Context, allowance *timeout.Allowance, names []string) ([]Attempt, error) {
	token := rand.Text()
	c := &call{name: names[0], replies: make([]*redis.StringCmd, 2*len(names)), done: make(chan struct{})}
	c.add = func(ctx context.Context, pipe redis.Pipeliner) {
		for i, name := range names {
			// The owner is read back, because a SET that the client retried says no to its own lock.
			pipe.Do(ctx, "set", lockName(name), token, "nx", "px", leaseTime.Milliseconds())
			c.replies[2*i], c.replies[2*i+1] = pipe.Get(ctx, lockName(name)), pipe.Get(ctx, name)
		}
	}
	if err := t.ask(ctx, allowance, c); err != nil {
		for _, name := range names {
			(&Lease{tier: t, name: name, token: token}).Release(nil, false)
		}
		return nil, err
	}
	attempts := make([]Attempt, len(names))
	for i, name := range names {
		attempts[i].Value, _ = c.replies[2*i+1].Bytes()
		switch owner := c.replies[2*i].Val(); owner {
		case token:
			attempts[i].Lease = &Lease{tier: t, name: name, token: token}
		case waived, "":
		default:
			attempts[i].Held = true
		}
	}
	return attempts, nil
}

// A Lease is a lock that this instance holds, until it is released or not renewed.
// It is safe for concurrent use.
type Lease struct {
	tier        *Tier
	name, token string

	mu       sync.Mutex
	renewal  *time.Timer
	released bool
}

// Keep renews the lease for as long as wanted reports true, and then releases it.
func (l *Lease) Keep(wanted func() bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.released {
		return
	}
	l.renewal = time.AfterFunc(renewTime, func() {
		if l.tier.life.Err() != nil || !wanted() {
			l.Release(nil, false)
			return
		}
		l.send(nil, l.token, leaseTime)
		l.Keep(wanted)
	})
}

// Release stores w, if it is not nil, and then frees the lock. With waive, those
// who wait for it all load for themselves; otherwise one of them takes it.
func (l *Lease) Release(w *Write, waive bool) {
	l.mu.Lock()
	l.released = true
	if l.renewal != nil {
		l.renewal.Stop()
	}
	l.mu.Unlock()
	if waive {
		l.send(w, waived, waivedTime)
	} else {
		l.send(w, "", 0)
	}
}

func (l *Lease) send(w *Write, value string, ttl time.Duration) {
	c := &call{name: l.name, add: func(ctx context.Context, pipe redis.Pipeliner) {
		if w != nil {
			w.add(ctx, pipe)
		}
		pipe.Eval(ctx, handOver, []string{lockName(l.name)}, l.token, value, ttl.Milliseconds())
	}}
	if w != nil {
		c.size = w.Size
	}
	l.tier.tell(c)
}
