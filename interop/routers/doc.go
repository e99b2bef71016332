// Package routers holds the adapters that docs/routers.md shows for chi, gin and echo,
// and tests each placement on that page. Copy the adapter that you need.
package routers

import "net/http"

// Middleware is httpcache's Wrap, or what its Route returns.
type Middleware = func(http.Handler) http.Handler
