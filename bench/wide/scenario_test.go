package wide

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/corralcache/corral/bench/internal/proc"
	"github.com/corralcache/corral/bench/internal/server"
	"github.com/corralcache/corral/bench/internal/workload"
	"github.com/corralcache/corral/cache"
	"github.com/corralcache/corral/keys"
)

// A scenario is a service and the shape of its requests.
type scenario struct {
	size    int // of a body, in bytes
	headers int // request headers or metadata keys
	cookie  int // bytes
	routes  int // routes, methods or resources
	tags    int // on each entry
	policy  cache.Policy
	// onLoad, if set, runs in every load.
	onLoad func(context.Context)
}

func usual() scenario {
	return scenario{size: 1 << 10, headers: 9, routes: 1, tags: 1, policy: cache.Policy{TTL: server.TTL}}
}

var caller = workload.KeyAt(keys.PerUser, 0)

// headerMap returns headers, or metadata if fold is strings.ToLower, that fit the scenario.
// The headers that it adds are unknown to the cache, so they are in the key.
func (s scenario) headerMap(fold func(string) string) map[string][]string {
	usual := caller.Request().Header
	header := map[string][]string{}
	for _, name := range []string{
		"Authorization", "Accept", "Accept-Encoding", "Accept-Language", "User-Agent", "Referer", "Sec-Fetch-Dest", "Sec-Fetch-Mode", "Sec-Fetch-Site",
	}[:min(s.headers, len(usual))] {
		header[fold(name)] = usual[name]
	}
	for i := len(header); i < s.headers; i++ {
		header[fold(fmt.Sprint("X-Option-", i))] = []string{workload.Filler(24)}
	}
	var cookies []string
	for i := range s.cookie / 64 {
		cookies = append(cookies, fmt.Sprintf("c%03d=%s", i, workload.Filler(57)))
	}
	if cookies != nil {
		header[fold("Cookie")] = []string{strings.Join(cookies, "; ")}
	}
	return header
}

// A backend is the part of a service that is the same for every interface.
type backend struct {
	scenario
	cache  *server.Cache
	shared []string // the tags of every entry
	loads  atomic.Int64
}

func newBackend(b *testing.B, s scenario, spec server.Spec) *backend {
	c, err := server.NewCache(spec)
	check(b, err)
	b.Cleanup(func() { check(b, c.Close()) })
	be := &backend{scenario: s, cache: c}
	for i := 1; i < s.tags; i++ {
		be.shared = append(be.shared, fmt.Sprint("shared:", i))
	}
	return be
}

// load is what a handler does besides making its answer. An item is its own tag.
func (be *backend) load(ctx context.Context, item string) {
	be.loads.Add(1)
	cache.Tag(ctx, item)
	cache.Tag(ctx, be.shared...)
	if be.onLoad != nil {
		be.onLoad(ctx)
	}
}

// A reader reads an item, and checks the answer. It is not safe for concurrent use.
type reader func(item string) error

func itemNames(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	return names
}

// withRedis returns the spec of a cache on a Redis of its own.
func withRedis(b *testing.B) server.Spec {
	r, err := proc.StartRedis()
	if errors.Is(err, exec.ErrNotFound) {
		b.Skip(err)
	}
	check(b, err)
	b.Cleanup(r.Close)
	return server.Spec{Redis: r.Addr}
}

func check(b *testing.B, err error) {
	if err != nil {
		b.Helper()
		b.Fatal(err)
	}
}
