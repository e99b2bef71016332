// Package proc runs the servers that the benchmark needs, on loopback, and reads the
// CPU time that they use. It needs Linux.
package proc
