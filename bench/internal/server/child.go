package server

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/rpc"
	"os"
	"time"

	"github.com/corralcache/corral/bench/internal/measure"
	"github.com/corralcache/corral/bench/internal/proc"
)

// childVariable marks a process that [Start] started.
const childVariable = "CORRAL_BENCH_CHILD"

// ServeIfChild returns at once, unless [Start] started this process. Then it obeys its
// parent and exits. Call it first in main or TestMain.
func ServeIfChild() {
	if os.Getenv(childVariable) == "" {
		return
	}
	if err := rpc.RegisterName("child", &child{}); err != nil {
		log.Fatal(err)
	}
	rpc.ServeConn(pipes{os.Stdin, os.Stdout})
	os.Exit(0)
}

type pipes struct {
	io.Reader
	io.WriteCloser
}

// A child is the server's end of a [Remote].
type child struct{ meter meter }

func (c *child) Serve(s Spec, addr *string) error {
	var serve func(net.Listener) error
	switch s.Kind {
	case CorralGRPC, CorralGRPCCodec, BareGRPC, BareGRPCMetadata, Unmarshalling:
		server, m, err := newGRPC(s)
		if err != nil {
			return err
		}
		serve, c.meter = server.Serve, m
	default:
		h, err := NewHTTP(s)
		if err != nil {
			return err
		}
		serve, c.meter = (&http.Server{Handler: h.Handler}).Serve, h.meter
	}
	l, err := proc.Listen()
	if err != nil {
		return err
	}
	*addr = l.Addr().String()
	go func() { log.Fatal(serve(l)) }()
	return nil
}

func (c *child) Counts(_ struct{}, counts *Counts) error {
	*counts = c.meter.Counts()
	return nil
}

// profileRequest is an alias because net/rpc takes only exported or unnamed types.
type profileRequest = struct {
	Path   string
	Length time.Duration
}

func (c *child) Profile(r profileRequest, _ *struct{}) error {
	return measure.Profile(r.Path, r.Length)
}
