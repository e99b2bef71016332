package cache

import "fmt"

// A Mode says whether the cache answers requests. Invalidations apply, and
// Authorize runs, in every mode.
type Mode int32

// The modes.
const (
	// On is the default.
	On Mode = iota
	// Off sends every request to its handler, and stores nothing.
	Off
	// Shadow sends every request to its handler too, and counts how often the cache
	// would have answered and how often with something else. What it stores is never
	// served, in any mode.
	Shadow

	closed
)

// String returns "on", "off" or "shadow".
func (m Mode) String() string {
	switch m {
	case On:
		return "on"
	case Shadow:
		return "shadow"
	default:
		return "off"
	}
}

// SetMode changes this instance's mode for the requests that start from now on.
func (c *Cache) SetMode(m Mode) error {
	if m < On || m > Shadow {
		return fmt.Errorf("cache: mode %d: use cache.On, cache.Off or cache.Shadow", m)
	}
	for {
		old := c.mode.Load()
		if Mode(old) == closed {
			return ErrClosed
		}
		if c.mode.CompareAndSwap(old, int32(m)) {
			return nil
		}
	}
}

// Mode returns the current mode. A closed cache is Off.
func (c *Cache) Mode() Mode {
	if m := Mode(c.mode.Load()); m != closed {
		return m
	}
	return Off
}
