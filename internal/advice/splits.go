// Package advice watches a route's loads for what an operator would want to know:
// which keys are rebuilt most, and which header splits a key on every request.
package advice

import (
	"hash/maphash"
	"strings"
	"sync"

	"github.com/corralcache/corral/keys"
)

const (
	splitAfter   = 20 // misses in a row
	maxAddresses = 64
	maxHeaders   = 64
)

// Splits finds a header that makes every request for the same thing a miss. The
// zero Splits is ready for concurrent use.
type Splits struct {
	mu      sync.Mutex
	found   bool
	seed    maphash.Seed
	last    map[uint64]map[string]uint64 // by address, the headers of its last miss
	streaks map[string]streak
}

type streak struct{ misses, hitsBefore uint64 }

// Miss notes a key that had no entry, given the route's hits so far. At most once,
// it returns the name of a header that had a new value on many misses in a row.
func (s *Splits) Miss(key keys.Key, hits uint64) (header string) {
	// This is only a sample, so no load waits for it.
	if !s.mu.TryLock() {
		return ""
	}
	defer s.mu.Unlock()
	if s.found {
		return ""
	}
	if s.last == nil {
		s.seed, s.last, s.streaks = maphash.MakeSeed(), map[uint64]map[string]uint64{}, map[string]streak{}
	}
	var address uint64
	headers := map[string]uint64{}
	for part := range key.Parts() {
		if part.Kind < keys.Header {
			address = 31*address + maphash.Comparable(s.seed, part)
		} else if len(headers) < maxHeaders && len(part.Name) < 100 {
			headers[strings.Clone(part.Name)] += maphash.String(s.seed, part.Value) // a copy, which does not hold the key
		}
	}
	previous := s.last[address]
	if len(s.last) >= maxAddresses && previous == nil {
		clear(s.last)
	}
	if len(s.streaks) > maxHeaders {
		clear(s.streaks)
	}
	s.last[address] = headers
	for name, before := range previous {
		if now, present := headers[name]; !present || now == before {
			delete(s.streaks, name)
			continue
		}
		run, running := s.streaks[name]
		if !running || hits-run.hitsBefore > splitAfter {
			run = streak{hitsBefore: hits}
		}
		run.misses++
		if s.streaks[name] = run; run.misses >= splitAfter {
			s.found, s.last, s.streaks = true, nil, nil
			return name
		}
	}
	return ""
}
