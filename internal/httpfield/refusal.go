package httpfield

import "github.com/corralcache/corral/metrics"

// Refusal returns the directive, if any, that keeps a response from being stored or
// shared. Only a cache that is one user's own may hold a private one.
func (f Freshness) Refusal(perUser bool) metrics.Reason {
	switch {
	case f.NoStore:
		return metrics.NoStore
	case f.Private && !perUser:
		return metrics.Private
	}
	return 0
}
