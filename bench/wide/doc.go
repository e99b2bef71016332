// Package wide holds Go benchmarks of what the table of targets leaves out, through
// HTTP, a gRPC server, a gRPC client and a Resource, all called in process.
//
//	go test ./wide -run '^$' -bench . -benchtime 200ms
//
// A benchmark that varies one input reports an exponent at each step: the power of
// the input by which the time grew since the step before. 0 is constant, 1 is linear,
// and anything well above 1 is a defect.
package wide
