package grpccache

import (
	"bytes"
	"context"
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/corralcache/corral/keys"
)

// worthSkipping is the size below which copying a reply costs less than avoiding it.
const worthSkipping = 512

// StoredBytes returns a server option that sends hits of 512 bytes or more as they are
// stored, neither copied nor encoded. It needs [Codec], and without it saves nothing.
//
// It takes the server's outermost unary interceptors, in order, the cache's among
// them. It is a [grpc.UnaryInterceptor], so a server cannot have both, and those of
// [grpc.ChainUnaryInterceptor] run after it.
//
// A caller's first hit on an entry is a typed message, as it is without the option.
// Only if that comes out of the interceptors unchanged do that caller's later hits on
// that entry pass through them as a stand-in. If it is changed, the method goes back
// to typed messages for good. The stand-in is a [proto.Message], and edits made through
// that interface are sent, but it is not of the generated type. So do not use the
// option with an interceptor that tests for that type and edits by something other
// than the caller and the reply, such as the time, a feature flag or a network address.
func StoredBytes(interceptors ...grpc.UnaryServerInterceptor) grpc.ServerOption {
	interceptors = slices.Clone(interceptors)
	return grpc.UnaryInterceptor(func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		trial := new(atomic.Pointer[trial])
		reply, err := runChain(context.WithValue(ctx, trialKey{}, trial), interceptors, req, info, handler)
		if t := trial.Load(); t != nil && err == nil {
			reply = t.judge(reply)
		}
		return reply, err
	})
}

func runChain(ctx context.Context, chain []grpc.UnaryServerInterceptor, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	if len(chain) == 0 {
		return handler(context.WithValue(ctx, trialKey{}, nil), req) // a cache further in was not listed
	}
	return chain[0](ctx, req, info, func(ctx context.Context, req any) (any, error) {
		return runChain(ctx, chain[1:], req, info, handler)
	})
}

// trialKey holds the place for a call's trial, under [StoredBytes].
type trialKey struct{}

// A trial is a typed hit on its way out through the interceptors.
type trial struct {
	witness *witness
	stored  *response
	mark    uint64
}

// A witness remembers which callers have been sent which entries unchanged. A pair
// that is pushed out of its slot is tried again.
type witness struct {
	edited    atomic.Bool
	once      sync.Once
	unchanged *[4096]atomic.Uint64
}

func (w *witness) slot(mark uint64) *atomic.Uint64 {
	w.once.Do(func() { w.unchanged = new([4096]atomic.Uint64) })
	return &w.unchanged[mark%uint64(len(w.unchanged))]
}

// standIn returns what may take the place of a hit's message, or nil.
func (m *method) standIn(ctx context.Context, id keys.Identity, md metadata.MD, stored *response) *standIn {
	if len(stored.body) < worthSkipping {
		return nil
	}
	place, ok := ctx.Value(trialKey{}).(*atomic.Pointer[trial])
	if !ok || m.witness.edited.Load() || contentSubtype(md) != "" {
		return nil
	}
	mark := markOf(ctx, id, md, stored)
	if m.witness.slot(mark).Load() == mark {
		return &standIn{stored: stored}
	}
	place.Store(&trial{&m.witness, stored, mark})
	return nil
}

// judge notes whether the interceptors changed the reply, and returns what to send.
func (t *trial) judge(reply any) any {
	if message, ok := reply.(proto.Message); ok {
		if body, err := deterministic.Marshal(message); err == nil && bytes.Equal(body, t.stored.body) {
			t.witness.slot(t.mark).Store(t.mark)
			return &standIn{stored: t.stored}
		}
	}
	t.witness.edited.Store(true)
	return reply
}

var (
	markSeed    = maphash.MakeSeed()
	everyHeader = keys.GRPCMetadata(keys.PerUser, keys.Filter{Keep: []string{"user-agent"}})
)

// markOf hashes an entry with all that tells its callers apart, in the key or not.
func markOf(ctx context.Context, id keys.Identity, md metadata.MD, stored *response) uint64 {
	caller := make(keys.Key, 0, 256)
	everyHeader.Add(&caller, md)
	everyHeader.AddClientCert(&caller, clientCert(ctx))
	return maphash.Comparable(markSeed, struct {
		id            keys.Identity
		caller, entry uint64
	}{id, maphash.Bytes(markSeed, caller), stored.serial})
}
