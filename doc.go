// Package corral is the root of a library that caches idempotent net/http and
// gRPC responses for multi-tenant services, in memory and in Redis.
//
// It holds no code. Start with these packages:
//
//   - [github.com/corralcache/corral/cache]: the cache, its policies, invalidation, and cached values
//   - [github.com/corralcache/corral/httpcache]: net/http middleware
//   - [github.com/corralcache/corral/grpccache]: unary gRPC interceptors
//   - [github.com/corralcache/corral/keys]: who a response belongs to
package corral
