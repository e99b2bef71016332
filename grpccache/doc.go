// Package grpccache caches unary gRPC calls, on a server with
// [UnaryServerInterceptor] and on a client with [UnaryClientInterceptor].
//
// Put the interceptor after authentication and after whatever adds outgoing
// metadata: interceptors before it run on every call, and those after it only when
// the call loads. Every caller gets a message of its own, with the header and
// trailer that the handler set. [StatusKey] says how the call was answered.
//
// Only OK is stored, and NotFound under Policy.NegativeTTL. Unknown, Internal,
// Unavailable, DataLoss and DeadlineExceeded are failures of the backend: they count
// against the breaker, and stale data may stand in for them. Any other code goes to
// its own caller alone.
package grpccache
