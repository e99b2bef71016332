package measure

import (
	"fmt"
	"runtime"
)

// LiveHeap returns the bytes that this process can still reach.
func LiveHeap() int64 {
	runtime.GC()
	runtime.GC() // a sync.Pool takes two to empty
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// MiB formats a number of bytes.
func MiB(bytes int64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }
