package rows

import (
	"slices"
	"time"

	"github.com/corralcache/corral/bench/internal/measure"
	"github.com/corralcache/corral/keys"
)

// Options say how long rows run.
type Options struct {
	// Pairs is how many turns each contender gets.
	Pairs int
	// Turn is the length of a turn over loopback. One in process is half as long.
	Turn time.Duration
	// Profile, if set, is the file for a CPU profile of Corral, taken after the pairs.
	Profile string
	// Shrink divides MaxMemory and the number of keys, where a row fills memory.
	Shrink int
}

// A Row is one case of the benchmark.
type Row struct {
	Name string
	run  func(Options, *stage) ([]measure.Result, error)
}

// Run measures the row. It returns an error if a contender missed, or gave a wrong answer.
func (r Row) Run(o Options) ([]measure.Result, error) {
	s := &stage{}
	defer s.clear()
	results, err := r.run(o, s)
	for i := range results {
		results[i].Row = r.Name + results[i].Row
	}
	return results, err
}

// All returns every row, in the order of the report.
func All() []Row {
	var all []Row
	for _, group := range []func(keys.Scope) []Row{inProcessRows, loopbackRows, grpcRows, resourceRows, missRows} {
		private := group(keys.PerUser)
		for i, public := range group(keys.Public) {
			public.Name += ", Public"
			private[i].Name += ", PerUser"
			all = append(all, public, private[i])
		}
	}
	return slices.Concat(all, []Row{{"Live heap", liveHeap}})
}
