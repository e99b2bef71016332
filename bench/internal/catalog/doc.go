// Package catalog is the gRPC service that the benchmark caches.
package catalog

//go:generate protoc --go_out=paths=source_relative:. --go-grpc_out=paths=source_relative:. catalog.proto
