// Package httpcache caches the responses of net/http handlers.
//
// [Middleware.Wrap] applies a table of routes to a whole router, and
// [Middleware.Route] caches one handler. Either goes after authentication. GET and
// HEAD requests are answered from the cache, conditional and range requests
// included; a successful write purges its path; and each response on a cached route
// says what happened in Cache-Status (RFC 9211).
package httpcache
