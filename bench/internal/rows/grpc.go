package rows

import (
	"slices"

	"github.com/corralcache/corral/bench/internal/load"
	"github.com/corralcache/corral/bench/internal/measure"
	"github.com/corralcache/corral/bench/internal/server"
	"github.com/corralcache/corral/keys"
)

// grpcConnections share the calls in flight.
const grpcConnections = 4

func grpcRows(scope keys.Scope) []Row {
	open := func(kind server.Kind, size int) opener {
		return remote(kind, server.Spec{Scope: scope, Keys: hotKeys, Size: size}, false, dialGRPC)
	}
	other := func(kind server.Kind, size int, t target) peer { return peer{string(kind), open(kind, size), t} }
	row := func(name string, corral opener, peers ...peer) Row {
		return Row{name, duel{cost: measure.CPU, corral: corral, peers: peers}.run}
	}
	const large, small = 51_000, 120
	return []Row{
		row("gRPC hit, 51 KB, with the codec", open(server.CorralGRPCCodec, large), other(server.Unmarshalling, large, times(4))),
		row("gRPC hit, 51 KB, by default", open(server.CorralGRPC, large), other(server.Unmarshalling, large, times(1))),
		row("gRPC hit, 120 B, by default", open(server.CorralGRPC, small),
			other(server.BareGRPC, small, within(10)), other(server.BareGRPCMetadata, small, target{})),
	}
}

func dialGRPC(s *stage, addr string, spec server.Spec) (workers []measure.Worker, err error) {
	for range grpcConnections {
		conn, err := load.Dial(addr)
		if err != nil {
			return nil, err
		}
		s.closeLater(conn.Close)
		worker, err := load.GRPC(conn, firstKeys(spec.Scope, spec.Keys), spec.Size)
		if err != nil {
			return nil, err
		}
		workers = append(workers, slices.Repeat([]measure.Worker{worker}, inFlight/grpcConnections)...)
	}
	return workers, nil
}
