// Package catalogpb is the code generated from catalog.proto. To regenerate it, put
// protoc, protoc-gen-go and protoc-gen-go-grpc on the PATH and run go generate.
package catalogpb

//go:generate protoc --go_out=. --go_opt=paths=source_relative --go-grpc_out=. --go-grpc_opt=paths=source_relative catalog.proto
