package rows

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/corralcache/corral/bench/internal/measure"
	"github.com/corralcache/corral/bench/internal/server"
	"github.com/corralcache/corral/bench/internal/workload"
	"github.com/corralcache/corral/keys"
)

func TestAContenderThatCheatsFailsItsRow(t *testing.T) {
	spec := server.Spec{Kind: server.Corral, Scope: keys.PerUser, Keys: 20, Size: 1 << 10}
	uncached := spec
	uncached.Kind = server.Origin
	answering := func(body func(workload.Key) []byte) opener {
		h := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write(body(workload.KeyOf(r))) })
		return func(*stage) (*side, error) {
			return calling(h, func() server.Counts { return server.Counts{} }, spec, whole(spec)), nil
		}
	}
	for name, c := range map[string]struct {
		peer      opener
		fromRedis bool
		want      string
	}{
		"never hits":            {peer: hits(uncached), want: "still misses"},
		"hits the wrong tier":   {peer: hits(spec), fromRedis: true, want: "wrong tier"},
		"mixes up users":        {peer: answering(func(k workload.Key) []byte { return workload.Body(k.Item+" for u0;", spec.Size) }), want: "got status"},
		"changes the last byte": {peer: answering(func(k workload.Key) []byte { return append(workload.Body(k.Stamp(), spec.Size-1), '!') }), want: "got status"},
	} {
		d := duel{cost: measure.Wall, corral: hits(spec), peers: []peer{{name: "peer", open: c.peer}}, fromRedis: c.fromRedis}
		if _, err := (Row{run: d.run}).Run(Options{Pairs: 1, Turn: time.Millisecond}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}
