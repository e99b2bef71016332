package measure

import (
	"fmt"
	"slices"
	"strconv"
	"time"
)

// A Cost is what a comparison is about, in nanoseconds per request.
type Cost func(Sample) float64

// Wall is the inverse of throughput.
func Wall(s Sample) float64 { return float64(s.Wall) / float64(s.Requests) }

// CPU is the CPU time of the processes that serve.
func CPU(s Sample) float64 { return float64(s.CPU) / float64(s.Requests) }

// Alternate gives each of n contenders one turn per round, and returns their samples
// by contender. Every other round runs backwards, so that drift favours nobody.
func Alternate(n, rounds int, turn func(contender int) (Sample, error)) ([][]Sample, error) {
	samples := make([][]Sample, n)
	for round := range rounds {
		for i := range n {
			if round%2 == 1 {
				i = n - 1 - i
			}
			sample, err := turn(i)
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], sample)
		}
	}
	return samples, nil
}

// A Ratio is a peer's cost divided by Corral's, over several pairs of turns.
type Ratio struct{ Median, Low, High float64 }

// Compare pairs the samples of each round.
func Compare(cost Cost, ours, theirs []Sample) Ratio {
	ratios := make([]float64, len(ours))
	for i := range ratios {
		ratios[i] = cost(theirs[i]) / cost(ours[i])
	}
	return Ratio{Median(ratios), slices.Min(ratios), slices.Max(ratios)}
}

// Median returns the median of values, which must not be empty.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Describe returns the medians of whatever the samples measured.
func Describe(samples []Sample) string {
	median := func(of Cost) float64 {
		values := make([]float64, len(samples))
		for i, s := range samples {
			values[i] = of(s)
		}
		return Median(values)
	}
	if samples[0].CPU == 0 {
		return nanoseconds(median(Wall))
	}
	text := fmt.Sprintf("%s CPU, %.0f/s", nanoseconds(median(CPU)), 1e9/median(Wall))
	if samples[0].P99 > 0 {
		text += ", p99 " + nanoseconds(median(func(s Sample) float64 { return float64(s.P99) }))
	}
	return text
}

// nanoseconds formats a time to three digits.
func nanoseconds(n float64) string {
	unit, name := time.Nanosecond, " ns"
	switch {
	case n >= 999_500:
		unit, name = time.Millisecond, " ms"
	case n >= 999.5:
		unit, name = time.Microsecond, " µs"
	}
	return strconv.FormatFloat(n/float64(unit), 'g', 3, 64) + name
}
