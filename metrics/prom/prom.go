package prom

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/corralcache/corral/internal/figures"
	"github.com/corralcache/corral/metrics"
)

// A Recorder is a [metrics.Recorder] for Prometheus. Any number of caches may share
// one, and those with the same namespace are added up. It is safe for concurrent use.
type Recorder struct {
	collector *collector
	err       error
}

// New returns a recorder whose metrics are registered with reg, or with
// [prometheus.DefaultRegisterer] if reg is nil. Recorders on one registry share
// their metrics. If reg refuses them, cache.New returns that error.
func New(reg prometheus.Registerer) *Recorder {
	if reg == nil {
		reg = prometheus.DefaultRegisterer
	}
	r := &Recorder{collector: newCollector()}
	r.err = reg.Register(r.collector)
	if already, ok := errors.AsType[prometheus.AlreadyRegisteredError](r.err); ok {
		if existing, ok := already.ExistingCollector.(*collector); ok {
			return &Recorder{collector: existing}
		}
	}
	return r
}

// Attach implements [metrics.Recorder]. After detach the cache's gauges are gone,
// and its counters keep their last values.
func (r *Recorder) Attach(namespace string, snapshot func() metrics.Snapshot) (detach func(), err error) {
	if r.err != nil {
		return nil, fmt.Errorf("prom: %w: use another registry, or prometheus.WrapRegistererWithPrefix", r.err)
	}
	return r.collector.sources.Attach(namespace, snapshot), nil
}

// Record implements [metrics.Recorder]. It allocates only for a route's first event
// of each kind.
func (r *Recorder) Record(_ context.Context, e metrics.Event) {
	r.collector.observers.Observe(e, prometheus.Observer.Observe)
}

type collector struct {
	sources    figures.Sources
	descs      map[*figures.Pulled]*prometheus.Desc
	observers  figures.Observers[prometheus.Observer]
	histograms map[*figures.Histogram]*prometheus.HistogramVec
}

func newCollector() *collector {
	c := &collector{descs: map[*figures.Pulled]*prometheus.Desc{}, histograms: map[*figures.Histogram]*prometheus.HistogramVec{}}
	for _, f := range figures.Values {
		c.descs[f] = prometheus.NewDesc(name(f.Figure), f.Help, f.Labels, nil)
	}
	for _, h := range figures.Histograms {
		c.histograms[h] = prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name(h.Figure), Help: h.Help, Buckets: h.Buckets}, h.Labels)
	}
	c.observers.New = func(h *figures.Histogram, labels []string) prometheus.Observer {
		return c.histograms[h].WithLabelValues(labels...)
	}
	return c
}

var unitSuffixes = map[string]string{"s": "_seconds", "By": "_bytes"}

func name(f figures.Figure) string {
	name := strings.ReplaceAll(f.Name, ".", "_") + unitSuffixes[f.Unit]
	if f.Kind == figures.Counter {
		name += "_total"
	}
	return name
}

func (c *collector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range c.descs {
		descs <- desc
	}
	for _, h := range c.histograms {
		h.Describe(descs)
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	for series, value := range c.sources.Collect() {
		kind := prometheus.GaugeValue
		if series.Kind == figures.Counter {
			kind = prometheus.CounterValue
		}
		out <- prometheus.MustNewConstMetric(c.descs[series.Pulled], kind, value, series.LabelValues()...)
	}
	for _, h := range c.histograms {
		h.Collect(out)
	}
}
