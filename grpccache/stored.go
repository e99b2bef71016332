package grpccache

import (
	"context"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/grpclog"
	"google.golang.org/grpc/status"
)

// A Gate runs before the cache under [Server.StoredBytes]. It returns the context to
// go on with, or an error that ends the call. It is the signature of
// go-grpc-middleware's AuthFunc, and [grpc.Method] gives it the method's name.
type Gate = func(context.Context) (context.Context, error)

var errChained = status.Error(codes.Internal,
	"grpccache: StoredBytes would skip the interceptors of ChainUnaryInterceptor on hits: move each to its gate or its inner list, or do not use it")

// StoredBytes returns a server option that installs the cache so that hits are sent as
// they are stored, neither copied nor encoded. It needs [Codec], and without it saves
// nothing.
//
// Stored bytes could not carry an outer interceptor's edit, so the option takes the
// place of all the server's unary interceptors, and every call fails if there are
// others. gate, which may be nil, runs on every unary call and never sees a reply.
// inner run only when the handler does. As no recovery interceptor can be outside, a
// panic that reaches the option is logged to grpclog and becomes Internal.
func (s *Server) StoredBytes(gate Gate, inner ...grpc.UnaryServerInterceptor) grpc.ServerOption {
	inner = slices.Clone(inner)
	var alone atomic.Bool
	return grpc.UnaryInterceptor(func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (_ any, err error) {
		if !alone.Load() {
			if isChain(handler) {
				return nil, errChained
			}
			alone.Store(true)
		}
		defer func() {
			if value := recover(); value != nil {
				grpclog.Errorf("grpccache: panic in %s: %v\n%s", info.FullMethod, value, debug.Stack())
				err = status.Error(codes.Internal, "the server panicked")
			}
		}()
		if gate != nil {
			if ctx, err = gate(ctx); err != nil {
				return nil, err
			}
		}
		for _, interceptor := range slices.Backward(inner) {
			next := handler
			handler = func(ctx context.Context, req any) (any, error) { return interceptor(ctx, req, info, next) }
		}
		return s.intercept(ctx, req, info, handler, true)
	})
}

// isChain reports whether handler is gRPC's way to further interceptors, rather than a
// service's own. A server has no other way to say that it has them.
func isChain(handler grpc.UnaryHandler) bool {
	return strings.HasPrefix(runtime.FuncForPC(reflect.ValueOf(handler).Pointer()).Name(), "google.golang.org/grpc.")
}
