package load

import (
	"bytes"
	"context"
	"errors"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/corralcache/corral/bench/internal/catalog"
	"github.com/corralcache/corral/bench/internal/measure"
	"github.com/corralcache/corral/bench/internal/workload"
)

// Dial returns a plaintext gRPC connection.
func Dial(addr string) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///"+addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
}

// A call is a request and its answer, both encoded.
type call struct {
	ctx         context.Context
	query, page []byte
}

// GRPC returns a worker that asks conn for pages of the given size. It is safe for
// concurrent use.
func GRPC(conn *grpc.ClientConn, keys []workload.Key, size int) (measure.Worker, error) {
	calls := make([]call, len(keys))
	for i, key := range keys {
		query, queryErr := proto.Marshal(key.Query())
		page, pageErr := proto.Marshal(workload.Page(key.Stamp(), size))
		if err := errors.Join(queryErr, pageErr); err != nil {
			return nil, err
		}
		calls[i] = call{metadata.NewOutgoingContext(context.Background(), key.Metadata()), query, page}
	}
	options := []grpc.CallOption{grpc.ForceCodecV2(comparer{})}
	return func(n int) error {
		c := &calls[n]
		return conn.Invoke(c.ctx, catalog.Catalog_List_FullMethodName, c, c, options...)
	}, nil
}

// comparer is a codec that compares a response with the expected bytes in place of
// decoding it.
type comparer struct{}

var errWrongPage = errors.New("the response is not the page that was asked for")

func (comparer) Name() string { return "proto" }

func (comparer) Marshal(v any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(v.(*call).query)}, nil
}

func (comparer) Unmarshal(data mem.BufferSlice, v any) error {
	rest := v.(*call).page
	for _, buffer := range data {
		var ok bool
		if rest, ok = bytes.CutPrefix(rest, buffer.ReadOnlyData()); !ok {
			return errWrongPage
		}
	}
	if len(rest) > 0 {
		return errWrongPage
	}
	return nil
}
