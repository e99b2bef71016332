package server

import (
	"context"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/corralcache/corral/bench/internal/catalog"
	"github.com/corralcache/corral/bench/internal/workload"
	"github.com/corralcache/corral/grpccache"
)

// newGRPC returns the server for a contender that speaks gRPC.
func newGRPC(s Spec) (*grpc.Server, meter, error) {
	service := newService(s)
	m := meter{func() Counts { return Counts{Loads: uint64(service.loads.Load())} }, nothingToClose}
	var options []grpc.ServerOption
	switch s.Kind {
	case BareGRPC:
		service.counted = false
	case BareGRPCMetadata:
		service.counted, service.header = false, metadata.Pairs(grpccache.StatusKey, "hit", grpccache.AgeKey, "0")
	case Unmarshalling:
		options = append(options, grpc.UnaryInterceptor(unmarshalOnEachHit()))
	default:
		c, err := NewCache(s)
		if err != nil {
			return nil, m, err
		}
		m = meter{func() Counts { return c.Counts(service.loads.Load()) }, c.Close}
		cfg := grpccache.Config{
			Methods:  []grpccache.Method{{Name: catalog.Catalog_List_FullMethodName, Policy: s.Policy()}},
			Identify: workload.IdentifyCall,
		}
		cached, err := grpccache.NewServer(c.Cache, cfg)
		if err != nil {
			return nil, m, err
		}
		if s.Kind == CorralGRPCCodec {
			options = append(options, cached.StoredBytes(nil), grpc.ForceServerCodecV2(grpccache.Codec()))
		} else {
			options = append(options, grpc.UnaryInterceptor(cached.Intercept))
		}
	}
	server := grpc.NewServer(options...)
	catalog.RegisterCatalogServer(server, service)
	return server, m, nil
}

// A service answers with ready-made messages.
type service struct {
	catalog.UnimplementedCatalogServer
	pages   map[workload.Key]*catalog.Page
	header  metadata.MD
	counted bool // it is a cache's backend
	loads   atomic.Int64
}

func newService(s Spec) *service {
	pages := map[workload.Key]*catalog.Page{}
	for i := range s.Keys {
		key := workload.KeyAt(s.Scope, i)
		pages[key] = workload.Page(key.Stamp(), s.Size)
	}
	return &service{pages: pages, counted: true}
}

func (s *service) List(ctx context.Context, query *catalog.Query) (*catalog.Page, error) {
	if s.counted {
		s.loads.Add(1)
	}
	if s.header != nil {
		if err := grpc.SetHeader(ctx, s.header); err != nil {
			return nil, err
		}
	}
	caller, _ := workload.IdentifyCall(ctx)
	return s.pages[workload.Key{Item: query.GetItem(), Caller: caller}], nil
}

// unmarshalOnEachHit returns the least interceptor that stores bytes, as gRPC caches
// usually do. It has no expiry and no bound.
func unmarshalOnEachHit() grpc.UnaryServerInterceptor {
	var stored sync.Map
	return func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		query, err := proto.Marshal(req.(proto.Message))
		if err != nil {
			return nil, err
		}
		caller, _ := workload.IdentifyCall(ctx)
		key := workload.PeerKey(caller, string(query))
		if data, ok := stored.Load(key); ok {
			page := &catalog.Page{}
			return page, proto.Unmarshal(data.([]byte), page)
		}
		page, err := handler(ctx, req)
		if err != nil {
			return nil, err
		}
		data, err := proto.Marshal(page.(proto.Message))
		stored.Store(key, data)
		return page, err
	}
}
