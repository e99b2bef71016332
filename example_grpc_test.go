package corral_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"

	"github.com/corralcache/corral/cache"
	"github.com/corralcache/corral/grpccache"
	"github.com/corralcache/corral/keys"
)

func Example_grpc() {
	c, err := cache.New(cache.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	interceptor, err := grpccache.UnaryServerInterceptor(c, grpccache.Config{
		Identify: keys.FromContext,
		Methods:  []grpccache.Method{{Name: "/grpc.health.v1.Health/Check", Policy: cache.Policy{TTL: time.Second}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer(grpc.ChainUnaryInterceptor(authenticateCall, interceptor))

	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	var header metadata.MD
	reply, err := grpc_health_v1.NewHealthClient(conn).Check(context.Background(), &grpc_health_v1.HealthCheckRequest{}, grpc.Header(&header))
	fmt.Println(reply.GetStatus(), header.Get(grpccache.StatusKey), err)
	// Output: SERVING [miss] <nil>
}

// authenticateCall stands for a service's own authentication.
func authenticateCall(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	return handler(keys.NewContext(ctx, keys.Identity{Tenant: "north", User: "1"}), req)
}
