// Package task tracks goroutines that may be started while their owner closes,
// which a bare sync.WaitGroup does not allow.
package task

import "sync"

// A Group is a set of goroutines. The zero Group is ready for concurrent use.
type Group struct {
	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup
}

// Go runs fn on a new goroutine, or reports false if the group is closed.
func (g *Group) Go(fn func()) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		g.running.Go(fn)
	}
	return !g.closed
}

// Close waits for the goroutines that were started, and starts no more.
func (g *Group) Close() {
	g.mu.Lock()
	g.closed = true
	g.mu.Unlock()
	g.running.Wait()
}
