// Package metrics describes what a cache does: a [Snapshot] of its counters and
// gauges, and an [Event] for each thing that has a duration or belongs in a
// trace. Packages prom and otel export both.
package metrics
