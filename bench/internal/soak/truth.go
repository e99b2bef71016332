package soak

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/corralcache/corral/bench/internal/workload"
	"github.com/corralcache/corral/cache"
)

const bodySize = 1 << 10

// truth is the database behind the instances, and the judge of what they serve.
type truth struct {
	mu    sync.Mutex
	items map[string]*item
}

type item struct {
	version int
	// floors holds the oldest version that each instance may serve.
	floors  [instances]int
	pending []floor
}

// A floor binds every instance from a time on.
type floor struct {
	version int
	from    time.Time
}

func newTruth() *truth {
	t := &truth{items: map[string]*item{}}
	for i := range items {
		t.items[strconv.Itoa(i)] = &item{}
	}
	return t
}

func tagOf(name string) string { return "item:" + name }

// load returns the current body for a key, and tags the load that asked for it.
func (t *truth) load(ctx context.Context, key workload.Key) string {
	t.mu.Lock()
	version := t.items[key.Item].version
	t.mu.Unlock()
	time.Sleep(time.Millisecond) // so that writes overtake loads
	cache.Tag(ctx, tagOf(key.Item))
	return string(workload.Body(stampOf(key, version), bodySize))
}

func stampOf(key workload.Key, version int) string { return fmt.Sprint(version, "/", key.Stamp()) }

// write commits a new version of an item, and returns it.
func (t *truth) write(name string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.items[name].version++
	return t.items[name].version
}

// purged records that an instance has invalidated what is older than version. That
// binds it at once, and the others after lag.
func (t *truth) purged(name string, version, instance int, lag time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	it := t.items[name]
	it.floors[instance] = max(it.floors[instance], version)
	it.pending = append(it.pending, floor{version, time.Now().Add(lag)})
}

// oldest returns the oldest version that a read which starts now may get.
func (t *truth) oldest(name string, instance int) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	it, now := t.items[name], time.Now()
	it.pending = slices.DeleteFunc(it.pending, func(f floor) bool {
		if now.Before(f.from) {
			return false
		}
		for i := range it.floors {
			it.floors[i] = max(it.floors[i], f.version)
		}
		return true
	})
	return it.floors[instance]
}

// judge returns an error unless body is the key's, whole, in a version that has been
// written and is not older than oldest.
func (t *truth) judge(key workload.Key, body string, oldest int) error {
	t.mu.Lock()
	newest := t.items[key.Item].version
	t.mu.Unlock()
	number, _, _ := strings.Cut(body, "/")
	version, err := strconv.Atoi(number)
	if err != nil || version < oldest || version > newest || !workload.IsBody([]byte(body), stampOf(key, version), bodySize) {
		return fmt.Errorf("got %d bytes %.32q, want %q in a version from %d to %d", len(body), body, key.Stamp(), oldest, newest)
	}
	return nil
}
