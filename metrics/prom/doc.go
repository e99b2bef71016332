// Package prom exports a cache's metrics to Prometheus:
//
//	c, err := cache.New(cache.Config{Metrics: prom.New(prometheus.DefaultRegisterer)})
//
// Each metric's name starts with "corral_", and its "cache" label holds the cache's
// namespace. docs/metrics.md lists them.
package prom
