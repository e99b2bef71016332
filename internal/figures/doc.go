// Package figures describes each exported metric once, for every exporter: its
// name, its labels, and where in a snapshot or an event its value is.
package figures
