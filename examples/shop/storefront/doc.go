// Package storefront is a small multi-tenant shop, served over HTTP and gRPC through
// one cache. It is the part of the example to copy.
//
//   - shop.go makes the cache, and holds the reads and the write that both transports use.
//   - http.go and grpc.go say what is cached, and under which policy.
//   - auth.go stands in for a service's own authentication.
//   - server.go serves it all, and shuts down in order.
package storefront
