package wide

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/corralcache/corral/bench/internal/catalog"
	"github.com/corralcache/corral/bench/internal/load"
	"github.com/corralcache/corral/bench/internal/workload"
	"github.com/corralcache/corral/cache"
	"github.com/corralcache/corral/grpccache"
	"github.com/corralcache/corral/httpcache"
	"github.com/corralcache/corral/keys"
)

// An api is one way into the cache. Its backend does as little as it can, so that a
// miss shows the cache's own cost.
type api struct {
	name string
	open func(*testing.B, *backend) reader
}

var (
	withHeaders = []api{{"http", openHTTP}, {"grpc-server", openGRPCServer}, {"grpc-client", openGRPCClient}}
	everyAPI    = append(withHeaders[:3:3], api{"resource", openResource})
)

func each(b *testing.B, apis []api, run func(*testing.B, api)) {
	for _, a := range apis {
		b.Run(a.name, func(b *testing.B) { run(b, a) })
	}
}

// newHandler returns the cached handler, and a request for its last route. Every
// response has the given headers.
func newHandler(b *testing.B, be *backend, header http.Header) (http.Handler, *http.Request) {
	cfg := httpcache.Config{Identify: workload.IdentifyRequest, Detach: httpcache.KeepValues}
	for i := range be.routes {
		cfg.Routes = append(cfg.Routes, httpcache.Route{Pattern: fmt.Sprintf("GET /api/kind%d/items", i), Policy: be.policy})
	}
	m, err := httpcache.New(be.cache.Cache, cfg)
	check(b, err)
	filler := []byte(workload.Filler(be.size))
	r := caller.Request()
	r.URL.Path, r.RequestURI, r.Header = fmt.Sprintf("/api/kind%d/items", be.routes-1), "", be.headerMap(http.CanonicalHeaderKey)
	return m.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		item := r.URL.RawQuery
		be.load(r.Context(), item)
		w.Header().Set("Content-Type", "text/plain")
		maps.Copy(w.Header(), header)
		_, _ = w.Write([]byte(item))
		_, _ = w.Write(filler[len(item):])
	})), r
}

func openHTTP(b *testing.B, be *backend) reader {
	h, r := newHandler(b, be, nil)
	var client workload.Client
	return func(item string) error {
		r.URL.RawQuery = item
		return client.Call(h, r, workload.Want{Status: http.StatusOK, Stamp: item, Size: be.size})
	}
}

const method = catalog.Catalog_List_FullMethodName

// A pager makes and checks the replies of both gRPC interfaces.
type pager struct {
	*backend
	products []*catalog.Product
}

func newPager(be *backend) (pager, grpccache.Config) {
	cfg := grpccache.Config{Identify: keys.FromContext, Methods: []grpccache.Method{{Name: method, Policy: be.policy}}}
	for i := 1; i < be.routes; i++ {
		cfg.Methods = append(cfg.Methods, grpccache.Method{Name: fmt.Sprint("/unregistered.Service/Method", i), Policy: be.policy})
	}
	return pager{be, workload.Page("", be.size*99/100).Products}, cfg // a little under, to fit MaxEntry
}

func (p pager) fill(ctx context.Context, req any, page *catalog.Page) {
	page.Stamp, page.Products = req.(*catalog.Query).GetItem(), p.products
	p.load(ctx, page.Stamp)
}

func (p pager) check(page *catalog.Page, item string) error {
	if page.GetStamp() != item || len(page.GetProducts()) != len(p.products) {
		return fmt.Errorf("got %d products of item %q, want %d of %q", len(page.GetProducts()), page.GetStamp(), len(p.products), item)
	}
	return nil
}

func callerContext(b *testing.B) context.Context { return keys.NewContext(b.Context(), caller.Caller) }

func openGRPCServer(b *testing.B, be *backend) reader {
	p, cfg := newPager(be)
	intercept, err := grpccache.UnaryServerInterceptor(be.cache.Cache, cfg)
	check(b, err)
	ctx := metadata.NewIncomingContext(callerContext(b), be.headerMap(strings.ToLower))
	query, info := caller.Query(), &grpc.UnaryServerInfo{FullMethod: method}
	handler := func(ctx context.Context, req any) (any, error) {
		page := &catalog.Page{}
		p.fill(ctx, req, page)
		return page, nil
	}
	return func(item string) error {
		query.Item = item
		page, err := intercept(ctx, query, info, handler)
		if err != nil {
			return err
		}
		return p.check(page.(*catalog.Page), item)
	}
}

func openGRPCClient(b *testing.B, be *backend) reader {
	p, cfg := newPager(be)
	intercept, err := grpccache.UnaryClientInterceptor(be.cache.Cache, cfg)
	check(b, err)
	conn, err := load.Dial("unused") // it never connects, as the invoker answers
	check(b, err)
	b.Cleanup(func() { check(b, conn.Close()) })
	ctx, query := metadata.NewOutgoingContext(callerContext(b), be.headerMap(strings.ToLower)), caller.Query()
	invoker := func(ctx context.Context, _ string, req, reply any, _ *grpc.ClientConn, _ ...grpc.CallOption) error {
		p.fill(ctx, req, reply.(*catalog.Page))
		return nil
	}
	return func(item string) error {
		page := &catalog.Page{}
		query.Item = item
		if err := intercept(ctx, method, query, page, conn, invoker); err != nil {
			return err
		}
		return p.check(page, item)
	}
}

// A document holds a slice, so each caller needs a copy.
type document struct {
	Item  string
	Lines []string
}

func newResource(b *testing.B, be *backend) (resource *cache.Resource[document], load func(context.Context, string) document) {
	for i := range be.routes {
		var err error
		resource, err = cache.NewResource[document](be.cache.Cache, fmt.Sprint("kind", i), be.policy)
		check(b, err)
	}
	lines := slices.Repeat([]string{workload.Filler(96)}, be.size/100)
	return resource, func(ctx context.Context, item string) document {
		be.load(ctx, item)
		return document{item, lines}
	}
}

func (d document) check(item string, size int) error {
	if d.Item != item || len(d.Lines) != size/100 {
		return fmt.Errorf("got %d lines of item %q, want %d of %q", len(d.Lines), d.Item, size/100, item)
	}
	return nil
}

func openResource(b *testing.B, be *backend) reader {
	resource, load := newResource(b, be)
	ctx := callerContext(b)
	return func(item string) error {
		got, err := resource.Get(ctx, item, func(ctx context.Context) (document, error) { return load(ctx, item), nil })
		if err != nil {
			return err
		}
		return got.check(item, be.size)
	}
}
