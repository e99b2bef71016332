// Package workload defines the requests that every contender gets, and the answers
// that it must give.
package workload
