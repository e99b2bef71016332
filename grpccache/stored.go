package grpccache

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// A Gate runs before the cache under [Server.StoredBytes]. It returns the context to
// go on with, or an error that ends the call. It is the signature of
// go-grpc-middleware's AuthFunc, and [grpc.Method] gives it the method's name.
type Gate = func(context.Context) (context.Context, error)

// StoredBytes returns a server option that installs the cache so that hits are sent as
// they are stored, neither copied nor encoded. It needs [Codec], and without it saves
// nothing.
//
// Stored bytes could not carry an outer interceptor's edit, so there are no outer
// interceptors: the option is the server's [grpc.UnaryInterceptor], and those of
// [grpc.ChainUnaryInterceptor] run after it, on loads only. What must run on every
// unary call, such as authentication, goes in gates, which never see a reply.
func (s *Server) StoredBytes(gates ...Gate) grpc.ServerOption {
	gates = slices.Clone(gates)
	s.outermost.Store(true)
	return grpc.UnaryInterceptor(func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (_ any, err error) {
		for _, gate := range gates {
			if ctx, err = gate(ctx); err != nil {
				return nil, err
			}
		}
		return s.intercept(ctx, req, info, handler, true)
	})
}

// errChained stops a server whose author expects interceptors to run before the cache.
var errChained = status.Error(codes.Internal,
	"grpccache: the cache is installed by StoredBytes, which runs before every interceptor, and is in a chain too: remove one")
