package soak

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/corralcache/corral/bench/internal/catalog"
	"github.com/corralcache/corral/bench/internal/load"
	"github.com/corralcache/corral/bench/internal/proc"
	"github.com/corralcache/corral/bench/internal/workload"
	"github.com/corralcache/corral/cache"
	"github.com/corralcache/corral/grpccache"
	"github.com/corralcache/corral/httpcache"
	"github.com/corralcache/corral/keys"
)

// maxMemory is small enough to fill in the first seconds.
const maxMemory = 2 << 20

// A reader gets a key's body through one interface. Requests that differ in page have
// different entries, and the same body.
type reader struct {
	name string
	read func(ctx context.Context, key workload.Key, page int32) (string, error)
}

// An instance is one copy of a service.
type instance struct {
	cache   *cache.Cache
	truth   *truth
	readers []reader
	closers []func() error
}

// start gives each interface a policy of its own, so that all refresh paths run.
func (in *instance) start(redisAddr string) (err error) {
	client := redis.NewClient(&redis.Options{Addr: redisAddr})
	in.closers = append(in.closers, client.Close)
	in.cache, err = cache.New(cache.Config{
		Redis: client, Namespace: "soak", MaxMemory: maxMemory, MaxLag: maxLag, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return err
	}
	in.closers = append(in.closers, in.cache.Close)
	return errors.Join(
		in.serveHTTP(cache.Policy{TTL: 2 * time.Second, StaleWhileRevalidate: time.Minute, Background: true}),
		in.serveGRPC(cache.Policy{TTL: time.Minute}),
		in.serveResource(cache.Policy{TTL: 20 * time.Second, StaleIfError: time.Minute, Lock: true}),
	)
}

func (in *instance) close() {
	for _, closer := range slices.Backward(in.closers) {
		_ = closer() // the soak may end with Redis down and purges unsent
	}
}

func (in *instance) serveHTTP(policy cache.Policy) error {
	m, err := httpcache.New(in.cache, httpcache.Config{
		Routes:   []httpcache.Route{{Pattern: workload.Pattern, Policy: policy}},
		Identify: workload.IdentifyRequest, Detach: httpcache.KeepValues,
	})
	if err != nil {
		return err
	}
	server := httptest.NewServer(m.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, in.truth.load(r.Context(), workload.KeyOf(r))) // the client checks what arrives
	})))
	server.Client().Transport.(*http.Transport).MaxIdleConnsPerHost = readers
	in.closers = append(in.closers, func() error { server.Close(); return nil })
	in.readers = append(in.readers, reader{"HTTP", func(ctx context.Context, key workload.Key, page int32) (string, error) {
		r := key.Request().WithContext(ctx)
		r.RequestURI, r.URL.Scheme, r.URL.Host, r.URL.RawQuery = "", "http", server.Listener.Addr().String(), fmt.Sprint("page=", page)
		res, err := server.Client().Do(r)
		if err != nil {
			return "", err
		}
		defer res.Body.Close()
		body, err := io.ReadAll(res.Body)
		if err == nil && res.StatusCode != http.StatusOK {
			err = fmt.Errorf("status %d, Cache-Status %q", res.StatusCode, res.Header.Get("Cache-Status"))
		}
		return string(body), err
	}})
	return nil
}

type service struct {
	catalog.UnimplementedCatalogServer
	truth *truth
}

func (s service) List(ctx context.Context, query *catalog.Query) (*catalog.Page, error) {
	caller, _ := workload.IdentifyCall(ctx)
	return &catalog.Page{Stamp: s.truth.load(ctx, workload.Key{Item: query.GetItem(), Caller: caller})}, nil
}

func (in *instance) serveGRPC(policy cache.Policy) error {
	interceptor, err := grpccache.UnaryServerInterceptor(in.cache, grpccache.Config{
		Methods:  []grpccache.Method{{Name: catalog.Catalog_List_FullMethodName, Policy: policy}},
		Identify: workload.IdentifyCall,
	})
	if err != nil {
		return err
	}
	l, err := proc.Listen()
	if err != nil {
		return err
	}
	server, served := grpc.NewServer(grpc.UnaryInterceptor(interceptor)), make(chan error, 1)
	catalog.RegisterCatalogServer(server, service{truth: in.truth})
	go func() { served <- server.Serve(l) }()
	in.closers = append(in.closers, func() error { server.Stop(); return <-served })
	conn, err := load.Dial(l.Addr().String())
	if err != nil {
		return err
	}
	in.closers = append(in.closers, conn.Close)
	in.readers = append(in.readers, reader{"gRPC", func(ctx context.Context, key workload.Key, page int32) (string, error) {
		reply, err := catalog.NewCatalogClient(conn).List(metadata.NewOutgoingContext(ctx, key.Metadata()), &catalog.Query{Item: key.Item, Page: page})
		return reply.GetStamp(), err
	}})
	return nil
}

func (in *instance) serveResource(policy cache.Policy) error {
	resource, err := cache.NewResource[string](in.cache, "item", policy)
	in.readers = append(in.readers, reader{"Resource", func(ctx context.Context, key workload.Key, page int32) (string, error) {
		return resource.Get(keys.NewContext(ctx, key.Caller), fmt.Sprint(key.Item, "/", page), func(ctx context.Context) (string, error) {
			return in.truth.load(ctx, key), nil
		})
	}})
	return err
}
