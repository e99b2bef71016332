package measure

import (
	"errors"
	"os"
	"runtime/pprof"
	"time"
)

// Profile writes a CPU profile of this process over the given time.
func Profile(path string, length time.Duration) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if err = pprof.StartCPUProfile(file); err == nil {
		time.Sleep(length)
		pprof.StopCPUProfile()
	}
	return errors.Join(err, file.Close())
}
