// Package guard decides whether a load may reach the backend: a breaker for each
// key, a breaker for each tenant's route, and a limit on concurrent loads that no
// one tenant's route can fill.
package guard

import (
	"sync/atomic"

	"github.com/maypok86/otter/v2"

	"github.com/corralcache/corral/breaker"
)

// maxCircuits bounds the failing keys, and the failing lanes, that are remembered.
const maxCircuits = 10_000

// A Lane is one tenant's use of one route, on one backend.
type Lane struct{ Route, Backend, Tenant string }

// Circuits holds a breaker for each name that has failed since it last
// succeeded. A healthy name has none, and costs nothing to remember. It is safe
// for concurrent use.
type Circuits[Name comparable] struct {
	cfg      breaker.Config
	breakers *otter.Cache[Name, *circuit]
}

type circuit struct {
	*breaker.Breaker
	probed atomic.Bool
}

// NewCircuits returns circuits that are all closed. cfg must be resolved.
func NewCircuits[Name comparable](cfg breaker.Config) *Circuits[Name] {
	return &Circuits[Name]{cfg, otter.Must(&otter.Options[Name, *circuit]{
		MaximumSize: maxCircuits,
		Executor:    func(fn func()) { fn() },
	})}
}

// A Pass admits one load. Its holder must call Report once.
type Pass[Name comparable] struct {
	FirstProbe bool // the circuit has opened, and this load is the first to try it since

	circuits *Circuits[Name]
	name     Name
	report   func(breaker.Outcome)
}

// Allow admits a load, or returns breaker.ErrOpen.
func (c *Circuits[Name]) Allow(name Name) (pass Pass[Name], err error) {
	pass = Pass[Name]{circuits: c, name: name}
	if b, failing := c.breakers.GetIfPresent(name); failing {
		if pass.report, err = b.Allow(); err == nil && b.State() == breaker.HalfOpen {
			pass.FirstProbe = !b.probed.Swap(true)
		}
	}
	return pass, err
}

// Report records how the load went, and reports whether it was the name's first
// failure since a success.
func (p Pass[Name]) Report(outcome breaker.Outcome) (first bool) {
	c := p.circuits
	if p.report == nil {
		// The name was healthy when this load began, and may have failed since.
		b, failing := c.breakers.GetIfPresent(p.name)
		if !failing && outcome == breaker.Failure {
			fresh, _ := breaker.New(c.cfg) // cfg is resolved
			b, first = c.breakers.SetIfAbsent(p.name, &circuit{Breaker: fresh})
		}
		if b == nil {
			return false
		}
		var err error
		if p.report, err = b.Allow(); err != nil {
			return false
		}
	}
	p.report(outcome)
	if b, failing := c.breakers.GetIfPresent(p.name); failing && outcome == breaker.Success && b.State() == breaker.Closed {
		c.breakers.Invalidate(p.name)
	}
	return first
}

// Open returns how many circuits are not closed.
func (c *Circuits[Name]) Open() (n int) {
	for b := range c.breakers.Values() {
		if b.State() != breaker.Closed {
			n++
		}
	}
	return n
}
