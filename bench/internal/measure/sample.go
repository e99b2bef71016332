package measure

import (
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// A Worker makes one request and checks its answer. n picks the key.
type Worker func(n int) error

// A Sample is one turn of one contender.
type Sample struct {
	Requests  int
	Wall, CPU time.Duration
	P99       time.Duration // zero unless [Driver.Latency] is set
}

// A Driver keeps workers busy, each on a goroutine of its own.
type Driver struct {
	Workers []Worker
	Keys    int
	// CPU returns the time used so far by the processes that serve. It may be nil.
	CPU func() (time.Duration, error)
	// Latency times each request, which costs too much for one that is served in process.
	Latency bool

	done int // in earlier turns, so that a turn goes on where the last one stopped
}

// Sweep requests each key once.
func (d *Driver) Sweep() error {
	var group errgroup.Group
	for i, work := range d.Workers {
		group.Go(func() error {
			for n := i; n < d.Keys; n += len(d.Workers) {
				if err := work(n); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// Run has each worker go round the keys, from a start of its own, for the given time.
func (d *Driver) Run(length time.Duration) (Sample, error) {
	before, err := d.cpu()
	if err != nil {
		return Sample{}, err
	}
	var (
		group     errgroup.Group
		requests  atomic.Int64
		latencies = make([][]time.Duration, len(d.Workers))
		start     = time.Now()
	)
	for i, work := range d.Workers {
		group.Go(func() (err error) {
			var count int
			count, latencies[i], err = d.loop(work, d.done+i*d.Keys/len(d.Workers), start, length)
			requests.Add(int64(count))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return Sample{}, err
	}
	sample := Sample{Requests: int(requests.Load()), Wall: time.Since(start)}
	after, err := d.cpu()
	sample.CPU = after - before
	if all := slices.Concat(latencies...); len(all) > 0 {
		slices.Sort(all)
		sample.P99 = all[len(all)*99/100]
	}
	d.done += sample.Requests / len(d.Workers)
	return sample, err
}

func (d *Driver) cpu() (time.Duration, error) {
	if d.CPU == nil {
		return 0, nil
	}
	return d.CPU()
}

func (d *Driver) loop(work Worker, n int, start time.Time, length time.Duration) (count int, latencies []time.Duration, err error) {
	n %= d.Keys
	for batch, last := 1, time.Since(start); count == 0 || last < length; count += batch {
		// Reading the clock costs a tenth of a fast request, so those go in batches.
		if !d.Latency && count > 0 {
			batch = min(1+count/32, 256)
		}
		for range batch {
			if err := work(n); err != nil {
				return 0, nil, err
			}
			if n++; n == d.Keys {
				n = 0
			}
		}
		now := time.Since(start)
		if d.Latency {
			latencies = append(latencies, now-last)
		}
		last = now
	}
	return count, latencies, nil
}
