// Command shop is a small multi-tenant shop behind Corral, and a demo of what a
// stampede does to its database with and without the cache. It needs nothing but Go.
//
//	go run ./examples/shop                                # run the demo and print its table
//	go run ./examples/shop -redis redis://127.0.0.1:6379  # the same, on a real Redis
//	go run ./examples/shop -serve 127.0.0.1:8080          # keep the shop up, and print commands to try
//
// The code to copy is in package storefront. Package database models its backend, and
// package demo drives the load.
//
// In Redis, the shop writes only keys that begin with "corral:example-shop". Its entries
// expire; the invalidation log, one key for the demo and one for -serve, stays.
package main
