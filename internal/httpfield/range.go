package httpfield

import (
	"math"
	"strconv"
	"strings"
)

// Range reads a Range field that asks for one run of bytes from a stated offset. An
// open end is math.MaxInt64. It reports false for a suffix, a list and anything else.
func Range(lines []string) (first, last int64, ok bool) {
	if len(lines) != 1 {
		return 0, 0, false
	}
	spec, isBytes := strings.CutPrefix(lines[0], "bytes=")
	from, to, hasDash := strings.Cut(spec, "-")
	start, err := strconv.ParseUint(strings.TrimSpace(from), 10, 63)
	end := uint64(math.MaxInt64)
	if to = strings.TrimSpace(to); to != "" && err == nil {
		end, err = strconv.ParseUint(to, 10, 63)
	}
	if !isBytes || !hasDash || err != nil || end < start {
		return 0, 0, false
	}
	return int64(start), int64(end), true
}
