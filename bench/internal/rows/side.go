package rows

import (
	"errors"
	"fmt"
	"time"

	"github.com/corralcache/corral/bench/internal/measure"
	"github.com/corralcache/corral/bench/internal/server"
)

// hotKeys is the size of a working set that fits in memory.
const hotKeys = 100

// minRedisShare is the least share of Corral's hits that must come from Redis in a
// row that is about Redis hits.
const minRedisShare = 0.85

// A side is a contender, ready to be timed.
type side struct {
	measure.Driver
	counts func() (server.Counts, error)
	// profile profiles the process that serves. Nil means this one.
	profile func(path string, length time.Duration) error
	// everyByte, if not nil, turns on and off a check that is too slow to leave on.
	everyByte func(bool)
}

func local(counts func() server.Counts) func() (server.Counts, error) {
	return func() (server.Counts, error) { return counts(), nil }
}

// warm goes over the keys, checking every byte, until none of them loads.
func (s *side) warm() error {
	if s.everyByte != nil {
		s.everyByte(true)
		defer s.everyByte(false)
	}
	for range 10 {
		during, err := s.count(s.Sweep)
		if err != nil || during.Loads == 0 {
			return err
		}
	}
	return errors.New("it still misses after ten passes over the keys")
}

// turn times the side, and fails unless every request was a hit.
func (s *side) turn(length time.Duration) (sample measure.Sample, during server.Counts, err error) {
	during, err = s.count(func() (err error) {
		sample, err = s.Run(length)
		return err
	})
	if err == nil && during.Loads > 0 {
		err = fmt.Errorf("%d loads in %d requests that should all have hit", during.Loads, sample.Requests)
	}
	return sample, during, err
}

// count returns what the side counted during run.
func (s *side) count(run func() error) (server.Counts, error) {
	before, err := s.counts()
	if err != nil {
		return before, err
	}
	if err := run(); err != nil {
		return before, err
	}
	after, err := s.counts()
	return server.Counts{
		Loads: after.Loads - before.Loads, MemoryHits: after.MemoryHits - before.MemoryHits, RedisHits: after.RedisHits - before.RedisHits,
	}, err
}

// writeProfile profiles the side under load.
func (s *side) writeProfile(path string, length time.Duration) error {
	profile := s.profile
	if profile == nil {
		profile = measure.Profile
	}
	written := make(chan error)
	go func() { written <- profile(path, length) }()
	_, _, err := s.turn(length)
	return errors.Join(err, <-written)
}
