package grpccache_test

import (
	"context"
	"encoding/json"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/corralcache/corral/cache"
	"github.com/corralcache/corral/grpccache"
	"github.com/corralcache/corral/internal/testpb"
	"github.com/corralcache/corral/keys"
)

type jsonCodec struct{ name string }

func (c jsonCodec) Name() string                     { return c.name }
func (jsonCodec) Marshal(v any) ([]byte, error)      { return json.Marshal(v) }
func (jsonCodec) Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v) }

// countingCodec counts the replies that reach the protobuf encoder.
type countingCodec struct{ encoding.CodecV2 }

var encodedReplies atomic.Int32

func (c countingCodec) Marshal(v any) (mem.BufferSlice, error) {
	if _, ok := v.(*testpb.Reply); ok {
		encodedReplies.Add(1)
	}
	return c.CodecV2.Marshal(v)
}

var (
	plainCodec  = encoding.GetCodecV2("proto")
	storedCodec encoding.CodecV2
)

func init() {
	encoding.RegisterCodec(jsonCodec{"json"})
	encoding.RegisterCodecV2(countingCodec{plainCodec})
	storedCodec = grpccache.Codec()
	encoding.RegisterCodecV2(plainCodec)
}

func editing(edit func(ctx context.Context, reply any)) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		reply, err := next(ctx, req)
		edit(ctx, reply)
		return reply, err
	}
}

// redactIf is the kind of interceptor that a stand-in would get past unnoticed.
func redactIf(applies func(context.Context) bool) grpc.UnaryServerInterceptor {
	return editing(func(ctx context.Context, reply any) {
		if reply, ok := reply.(*testpb.Reply); ok && applies(ctx) {
			reply.Secret = ""
		}
	})
}

func perTenant(t *testing.T) grpc.UnaryServerInterceptor {
	return onServer(newCache(t, cache.Config{}), caching(policy(func(p *cache.Policy) { p.Scope = keys.PerTenant })))
}

func storedBytes(t *testing.T, outer ...grpc.UnaryServerInterceptor) *grpc.ClientConn {
	return start(t, new(store).server(grpccache.StoredBytes(append(outer, perTenant(t))...), grpc.ForceServerCodecV2(storedCodec)))()
}

func secretIs(ctx context.Context, t *testing.T, cc *grpc.ClientConn, want string, opts ...grpc.CallOption) {
	t.Helper()
	for range 4 {
		a := call(ctx, cc, "a", opts...)
		if a.err != nil || !strings.HasPrefix(a.reply.Text, "v") || a.reply.Secret != want {
			t.Errorf("got %v, %v; want the secret %q", a.reply, a.err, want)
		}
	}
}

func TestStoredBytesAreNeitherCopiedNorEncoded(t *testing.T) {
	var typed atomic.Int32
	cc := storedBytes(t, redactIf(func(context.Context) bool { return typed.Add(1) < 0 }))
	before := encodedReplies.Load()
	secretIs(as(t.Context(), "ann@acme"), t, cc, "secret")
	equal(t, "typed replies", typed.Load(), 2) // the miss and the first hit
	equal(t, "encoded replies", encodedReplies.Load()-before, 1)
}

func TestStoredBytesDropNoEditThatDependsOnTheCaller(t *testing.T) {
	ann := as(t.Context(), "ann@acme")
	for _, pair := range [][2]string{{"x-real-ip", "bob@acme"}, {"authorization", "weak"}} {
		cc := storedBytes(t, redactIf(func(ctx context.Context) bool {
			return strings.Join(metadata.ValueFromIncomingContext(ctx, pair[0]), "") == pair[1]
		}))
		secretIs(ann, t, cc, "secret")
		md := metadata.Pairs("x-real-ip", "ann@acme")
		md.Set(pair[0], pair[1])
		secretIs(metadata.NewOutgoingContext(t.Context(), md), t, cc, "")
		secretIs(ann, t, cc, "secret")
	}
}

func TestAnEditThroughTheStandInIsSentAndNotStored(t *testing.T) {
	var on atomic.Bool
	cc := storedBytes(t, editing(func(_ context.Context, reply any) {
		if on.Load() {
			m := reply.(proto.Message).ProtoReflect()
			m.Clear(m.Descriptor().Fields().ByName("secret"))
		}
	}))
	for _, want := range []string{"secret", "", "secret"} {
		on.Store(want == "")
		secretIs(as(t.Context(), "ann@acme"), t, cc, want)
	}
}

func TestStoredBytesDoNotApplyToACacheThatIsNotListed(t *testing.T) {
	var on atomic.Bool
	cc := start(t, new(store).server(grpccache.StoredBytes(recovery), grpc.ForceServerCodecV2(storedCodec),
		grpc.ChainUnaryInterceptor(redactIf(func(context.Context) bool { return on.Load() }), perTenant(t))))()
	secretIs(as(t.Context(), "ann@acme"), t, cc, "secret")
	on.Store(true)
	secretIs(as(t.Context(), "ann@acme"), t, cc, "")
}

func TestStoredBytesAreRightUnderAnyOtherCodec(t *testing.T) {
	ann, misnamed := as(t.Context(), "ann@acme"), jsonCodec{"proto"}
	forgotten := start(t, new(store).server(grpccache.StoredBytes(perTenant(t))))()
	secretIs(ann, t, forgotten, "secret")
	secretIs(ann, t, forgotten, "secret", grpc.CallContentSubtype("json"))
	forced := start(t, new(store).server(grpccache.StoredBytes(perTenant(t)), grpc.ForceServerCodec(misnamed)))()
	secretIs(ann, t, forced, "secret", grpc.ForceCodec(misnamed))
}
