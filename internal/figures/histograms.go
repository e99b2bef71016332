package figures

import (
	"sync"

	"github.com/corralcache/corral/metrics"
)

// A Histogram is a figure that is fed by events.
type Histogram struct {
	Figure
	Buckets []float64
}

var (
	loadBuckets  = []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30}
	redisBuckets = []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, 1}
	ageBuckets   = []float64{.1, 1, 5, 15, 30, 60, 120, 300, 900, 3600, 6 * 3600, 24 * 3600}
	sizeBuckets  = []float64{1 << 6, 1 << 8, 1 << 10, 1 << 12, 1 << 14, 1 << 16, 1 << 18, 1 << 20, 1 << 21, 1 << 23}
)

const (
	servedAge = iota
	loadDuration
	valueSize
	lockWait
	redisWait
	redisCall
)

// Histograms lists every histogram.
var Histograms = [...]*Histogram{
	servedAge:    {describe(Distribution, "served.age", "s", "Age of an entry when it was served.", "route"), ageBuckets},
	loadDuration: {describe(Distribution, "load.duration", "s", "Time taken by a call of a handler or loader.", "route"), loadBuckets},
	valueSize:    {describe(Distribution, "value.size", "By", "Size of the body of a stored result.", "route"), sizeBuckets},
	lockWait:     {describe(Distribution, "lock.wait.duration", "s", "Time that a caller waited for another instance's load.", "route"), loadBuckets},
	redisWait:    {describe(Distribution, "redis.wait.duration", "s", "Time that a caller waited for Redis."), redisBuckets},
	redisCall:    {describe(Distribution, "redis.pipeline.duration", "s", "Time taken by a round trip to Redis."), redisBuckets},
}

// Observers finds the histograms that an event feeds. O is an exporter's handle on
// one series. It is safe for concurrent use, and for a series that it has seen it
// neither allocates nor locks.
type Observers[O any] struct {
	// New makes the handle for a series. It may be called twice for the same one.
	New func(h *Histogram, labelValues []string) O

	known [len(Histograms)]sync.Map // origin -> O
}

type origin struct{ namespace, route string }

// Observe calls observe for each value in e.
func (o *Observers[O]) Observe(e metrics.Event, observe func(O, float64)) {
	feed := func(histogram int, value float64) { observe(o.find(histogram, origin{e.Namespace, e.Route}), value) }
	switch e.Kind {
	case metrics.Read:
		if e.Status.Cached() {
			feed(servedAge, e.Duration.Seconds())
		}
	case metrics.Load:
		if e.Batch > 0 {
			feed(loadDuration, e.Duration.Seconds())
		}
		if !e.Failed && e.Reason == 0 {
			feed(valueSize, float64(e.Size))
		}
	case metrics.LockWait:
		feed(lockWait, e.Duration.Seconds())
	case metrics.RedisWait:
		feed(redisWait, e.Duration.Seconds())
	case metrics.RedisCall:
		feed(redisCall, e.Duration.Seconds())
	}
}

func (o *Observers[O]) find(histogram int, from origin) O {
	handle, ok := o.known[histogram].Load(from)
	if !ok {
		h := Histograms[histogram]
		labels := []string{Label(from.namespace), Label(from.route)}
		handle, _ = o.known[histogram].LoadOrStore(from, o.New(h, labels[:len(h.Labels)]))
	}
	return handle.(O)
}
