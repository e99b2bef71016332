package soak

import (
	"fmt"

	"github.com/corralcache/corral/bench/internal/measure"
)

// The last third of a soak may exceed the middle third by this much. The first is for
// filling memory and connection pools.
const (
	heapSlack      = 0.1
	goroutineSlack = 20
)

// A history holds readings taken at even intervals.
type history struct{ heap, goroutines []float64 }

// check compares medians, since a fault holds memory and goroutines while it lasts.
func (h history) check() error {
	thirds := func(readings []float64) (middle, last float64) {
		n := len(readings) / 3
		return measure.Median(readings[n : 2*n]), measure.Median(readings[2*n:])
	}
	if middle, last := thirds(h.heap); last > middle*(1+heapSlack) {
		return fmt.Errorf("the live heap grew from %s to %s", measure.MiB(int64(middle)), measure.MiB(int64(last)))
	}
	if middle, last := thirds(h.goroutines); last > middle+goroutineSlack {
		return fmt.Errorf("the goroutines grew from %.0f to %.0f", middle, last)
	}
	return nil
}
