package rows

import (
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/corralcache/corral/bench/internal/load"
	"github.com/corralcache/corral/bench/internal/measure"
	"github.com/corralcache/corral/bench/internal/proc"
	"github.com/corralcache/corral/bench/internal/server"
	"github.com/corralcache/corral/keys"
)

const (
	// inFlight is how many requests a server has at once.
	inFlight = 32
	// A large working set has ten times as many bytes of body as smallMemory.
	smallMemory = 4 << 20
)

// A dialer returns the workers that load a server.
type dialer func(s *stage, addr string, spec server.Spec) ([]measure.Worker, error)

// remote opens a contender in a process of its own.
func remote(kind server.Kind, spec server.Spec, withRedis bool, dial dialer) opener {
	return func(s *stage) (*side, error) {
		spec.Kind = kind
		var redisPIDs []int
		if withRedis {
			redis, err := s.redis()
			if err != nil {
				return nil, err
			}
			spec.Redis, redisPIDs = redis.Addr, []int{redis.PID()}
		}
		r, err := server.Start(spec)
		if err != nil {
			return nil, err
		}
		s.later(r.Close)
		cpu := func() (time.Duration, error) {
			pids, err := r.Process.Family()
			if err != nil {
				return 0, err
			}
			return proc.CPU(append(pids, redisPIDs...)...)
		}
		workers, err := dial(s, r.Addr, spec)
		return &side{
			Driver: measure.Driver{Workers: workers, Keys: spec.Keys, CPU: cpu, Latency: true},
			counts: r.Counts, profile: r.Profile,
		}, err
	}
}

func dialHTTP(s *stage, addr string, spec server.Spec) ([]measure.Worker, error) {
	script, err := load.NewScript(firstKeys(spec.Scope, spec.Keys), spec.Size)
	if err != nil {
		return nil, err
	}
	workers := make([]measure.Worker, inFlight)
	for i := range workers {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return nil, err
		}
		s.closeLater(conn.Close)
		if workers[i], err = script.HTTP(conn); err != nil {
			return nil, err
		}
	}
	return workers, nil
}

func loopbackRows(scope keys.Scope) []Row {
	var memory, hot, large []Row
	for _, c := range []struct {
		size       int
		hot, large target
	}{{1 << 10, times(3), times(2)}, {64 << 10, times(4), times(1.7)}} {
		spec := server.Spec{Scope: scope, Keys: hotKeys, Size: c.size}
		size := fmt.Sprintf(", %d KiB", c.size>>10)
		inMemory := func(kind server.Kind, t target) peer {
			return peer{string(kind), remote(kind, spec, false, dialHTTP), t}
		}
		memory = append(memory, Row{"Memory hit over loopback" + size, duel{
			cost: measure.CPU, corral: remote(server.Corral, spec, false, dialHTTP),
			peers: []peer{
				inMemory(server.Bare, within(5)),
				inMemory(server.GinCache, target{}), inMemory(server.Varnish, target{}), inMemory(server.Nginx, target{}),
			},
		}.run})
		hot = append(hot, Row{"With Redis, hot keys" + size, onRedis(spec, c.hot).run})
		large = append(large, Row{"With Redis, large working set" + size, func(o Options, s *stage) ([]measure.Result, error) {
			spec := spec
			spec.MaxMemory = int64(smallMemory / o.Shrink)
			spec.Keys = max(hotKeys, 10*int(spec.MaxMemory)/spec.Size)
			d := onRedis(spec, c.large)
			d.fromRedis = true
			return d.run(o, s)
		}})
	}
	return slices.Concat(memory, hot, large)
}

func onRedis(spec server.Spec, t target) duel {
	return duel{
		cost: measure.CPU, corral: remote(server.Corral, spec, true, dialHTTP),
		peers: []peer{{"gin-cache on Redis", remote(server.GinCache, spec, true, dialHTTP), t}},
	}
}
