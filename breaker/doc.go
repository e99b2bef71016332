// Package breaker protects a backend with a circuit [Breaker] and a concurrency
// [Limit]. A cache puts both in front of its loads, and a Breaker of its own in
// front of Redis. Each also works alone, around any function.
package breaker
