package figures

import (
	"maps"
	"sync"

	"github.com/corralcache/corral/metrics"
)

// A Series is one figure with values for its labels.
type Series struct {
	*Pulled
	values [MaxLabels]string
}

// LabelValues returns a value for each of the figure's labels.
func (s Series) LabelValues() []string { return s.values[:len(s.Labels)] }

// Sources are the caches of one recorder. Caches with the same namespace are
// combined, and a closed one leaves its counters behind, so that no counter falls.
// The zero Sources is ready for concurrent use.
type Sources struct {
	mu     sync.Mutex
	open   map[*source]struct{}
	closed map[Series]float64
}

type source struct {
	namespace string
	snapshot  func() metrics.Snapshot
}

// Attach adds a cache, until detach is called.
func (s *Sources) Attach(namespace string, snapshot func() metrics.Snapshot) (detach func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == nil {
		s.open, s.closed = map[*source]struct{}{}, map[Series]float64{}
	}
	src := &source{Label(namespace), snapshot}
	s.open[src] = struct{}{}
	return sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.open, src)
		src.addTo(s.closed)
		maps.DeleteFunc(s.closed, func(series Series, _ float64) bool { return series.Kind != Counter })
	})
}

// Collect returns the present value of every series.
func (s *Sources) Collect() map[Series]float64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	values := maps.Clone(s.closed)
	for src := range s.open {
		src.addTo(values)
	}
	return values
}

func (src *source) addTo(values map[Series]float64) {
	snapshot := src.snapshot()
	for _, figure := range Values {
		figure.read(&snapshot, func(value float64, labels ...string) {
			series := Series{figure, [MaxLabels]string{src.namespace}}
			for i, label := range labels {
				series.values[1+i] = Label(label)
			}
			if figure.Kind == Worst {
				values[series] = max(values[series], value)
			} else {
				values[series] += value
			}
		})
	}
}
