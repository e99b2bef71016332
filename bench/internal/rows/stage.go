package rows

import (
	"slices"

	"github.com/corralcache/corral/bench/internal/proc"
	"github.com/corralcache/corral/bench/internal/workload"
	"github.com/corralcache/corral/keys"
)

// A stage owns what a row has started.
type stage struct {
	cleanups []func()
}

func (s *stage) later(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

// closeLater drops the error: the row's answers have been checked by then.
func (s *stage) closeLater(closer func() error) { s.later(func() { _ = closer() }) }

func (s *stage) clear() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}

// redis starts a Redis for one contender, so that it is charged for no other's work.
func (s *stage) redis() (*proc.Redis, error) {
	r, err := proc.StartRedis()
	if err == nil {
		s.later(r.Close)
	}
	return r, err
}

func firstKeys(scope keys.Scope, n int) []workload.Key {
	list := make([]workload.Key, n)
	for i := range list {
		list[i] = workload.KeyAt(scope, i)
	}
	return list
}
