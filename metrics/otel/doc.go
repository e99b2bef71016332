// Package otel exports a cache's metrics and traces to OpenTelemetry:
//
//	c, err := cache.New(cache.Config{Metrics: otel.New(meterProvider)})
//
// Each instrument's name starts with "corral.". When a request's context holds a
// sampled span, its attributes say what the cache did, and loads and waits become its
// children. docs/metrics.md lists them all.
package otel
