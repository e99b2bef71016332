package storefront

import (
	"context"
	"errors"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"

	"github.com/corralcache/corral/examples/shop/catalogpb"
	"github.com/corralcache/corral/examples/shop/database"
	"github.com/corralcache/corral/grpccache"
	"github.com/corralcache/corral/keys"
)

func (s *Shop) newGRPC(p policies) (*grpc.Server, error) {
	cached, err := grpccache.UnaryServerInterceptor(s.Cache, grpccache.Config{
		Identify: keys.FromContext,
		Methods: []grpccache.Method{
			{Name: catalogpb.Catalog_ListBestsellers_FullMethodName, Policy: p.bestsellers},
			{Name: catalogpb.Catalog_GetProduct_FullMethodName, Policy: p.product},
		},
	})
	if err != nil {
		return nil, err
	}
	server := grpc.NewServer(grpc.ChainUnaryInterceptor(authenticateGRPC, cached))
	catalogpb.RegisterCatalogServer(server, catalog{shop: s})
	reflection.Register(server)
	return server, nil
}

type catalog struct {
	catalogpb.UnimplementedCatalogServer
	shop *Shop
}

func (c catalog) ListBestsellers(ctx context.Context, _ *catalogpb.ListBestsellersRequest) (*catalogpb.ListBestsellersResponse, error) {
	top, err := c.shop.bestsellers(ctx)
	if err != nil {
		return nil, toStatus(err)
	}
	list := new(catalogpb.ListBestsellersResponse)
	for _, p := range top {
		list.Products = append(list.Products, toProto(p))
	}
	return list, nil
}

func (c catalog) GetProduct(ctx context.Context, req *catalogpb.GetProductRequest) (*catalogpb.Product, error) {
	p, err := c.shop.product(ctx, req.GetId())
	if err != nil {
		return nil, toStatus(err)
	}
	return toProto(p), nil
}

func toProto(p database.Product) *catalogpb.Product {
	return &catalogpb.Product{Id: p.ID, Name: p.Name, Cents: p.Cents}
}

func toStatus(err error) error {
	if errors.Is(err, database.ErrNoProduct) {
		return status.Error(codes.NotFound, "no such product")
	}
	return status.Error(codes.Unavailable, "the database is unavailable")
}
