package routers

import (
	"context"

	"github.com/go-chi/chi/v5"
)

// DetachChi is the Config.Detach for a cache inside chi. It copies the routing
// context, which chi recycles.
func DetachChi(ctx context.Context) context.Context {
	return context.WithValue(ctx, chi.RouteCtxKey, chi.RouteContext(ctx).Clone())
}
