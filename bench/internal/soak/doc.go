// Package soak keeps several instances under reads, purges and Redis faults. It fails
// on a failed read, a wrong or outdated body, or growth of the heap or the goroutines.
package soak
