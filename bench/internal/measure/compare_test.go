package measure_test

import (
	"slices"
	"testing"
	"time"

	"github.com/corralcache/corral/bench/internal/measure"
)

func TestTurnsAlternateAndArePairedByRound(t *testing.T) {
	var order []int
	times := []time.Duration{10, 20, 300, 100, 5, 50}
	samples, err := measure.Alternate(2, 3, func(contender int) (measure.Sample, error) {
		order = append(order, contender)
		return measure.Sample{Requests: 1, Wall: times[len(order)-1]}, nil
	})
	if err != nil || !slices.Equal(order, []int{0, 1, 1, 0, 0, 1}) {
		t.Fatalf("order %v, error %v", order, err)
	}
	if got, want := measure.Compare(measure.Wall, samples[0], samples[1]), (measure.Ratio{Median: 3, Low: 2, High: 10}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
