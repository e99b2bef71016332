package workload

import (
	"context"
	"fmt"

	"google.golang.org/grpc/metadata"

	"github.com/corralcache/corral/bench/internal/catalog"
	"github.com/corralcache/corral/keys"
)

// productSize is the bytes that one product adds to an encoded page.
const productSize = 102

// Query returns the key's gRPC request.
func (k Key) Query() *catalog.Query { return &catalog.Query{Item: k.Item, Sort: "price", Page: 2} }

// Metadata returns the metadata of the key's gRPC request.
func (k Key) Metadata() metadata.MD {
	md := metadata.MD{"accept-language": {"en-US"}}
	if token := k.Token(); token != "" {
		md.Set("authorization", token)
	}
	return md
}

// IdentifyCall is [Identify] for a call that a gRPC server has received.
func IdentifyCall(ctx context.Context) (keys.Identity, bool) {
	if values := metadata.ValueFromIncomingContext(ctx, "authorization"); len(values) > 0 {
		return Identify(values[0])
	}
	return keys.Identity{}, false
}

// Page returns a message that encodes to about size bytes: a stamp, and a
// sub-message for each 102 bytes.
func Page(stamp string, size int) *catalog.Page {
	page := &catalog.Page{Stamp: stamp, Products: make([]*catalog.Product, max(1, size/productSize))}
	for i := range page.Products {
		page.Products[i] = &catalog.Product{
			Id: int64(100_000 + i), Name: fmt.Sprintf("Product %06d", i), Description: Filler(73), PriceCents: 1999, InStock: true,
		}
	}
	return page
}
