// Package keys decides who may share a cached response.
//
// A service uses [Identity], [Scope] and [Filter]. [Key] and [Headers] are for
// transports: they build an unambiguous key from everything in a request that
// can change its response.
package keys
