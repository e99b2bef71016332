package scenarios

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/corralcache/corral/cache"
	"github.com/corralcache/corral/grpccache"
	"github.com/corralcache/corral/internal/rig"
	"github.com/corralcache/corral/keys"
)

var grpcKeys = []scenario{
	{"a request with a map has one key per method", grpcOnly, func(w *world) {
		p := cache.Policy{TTL: time.Hour, Scope: keys.Public}
		cfg := grpccache.Config{Methods: []grpccache.Method{{Name: "/maps.Service/One", Policy: p}, {Name: "/maps.Service/Two", Policy: p}}}
		w.boot(cache.Config{})
		server, err := grpccache.UnaryServerInterceptor(w.cache, cfg)
		w.must(err)
		client, err := grpccache.UnaryClientInterceptor(w.cache, cfg)
		w.must(err)
		for _, method := range cfg.Methods {
			loads := 0
			handle := func(context.Context, any) (any, error) { loads++; return new(structpb.Struct), nil }
			invoke := func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error {
				loads++
				return nil
			}
			for range 100 {
				req := &structpb.Struct{Fields: map[string]*structpb.Value{}}
				for i := range 20 {
					req.Fields[nth("field", i)] = structpb.NewNumberValue(float64(i))
				}
				if w.transport == rig.GRPCServer {
					_, err = server(w.Context(), req, &grpc.UnaryServerInfo{FullMethod: method.Name}, handle)
				} else {
					err = client(w.Context(), method.Name, req, new(structpb.Struct), nil, invoke)
				}
				w.must(err)
			}
			if loads != 1 {
				w.Errorf("%s was loaded %d times", method.Name, loads)
			}
		}
	}},
}
