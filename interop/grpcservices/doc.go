// Package grpcservices tests that gRPC services written by others answer alike with
// and without the cache, behind go-grpc-middleware and when called by grpcurl.
package grpcservices
