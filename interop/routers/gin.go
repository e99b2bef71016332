package routers

import (
	"context"
	"net/http"

	"github.com/gin-gonic/gin"
)

type ginKey struct{}

// Gin puts one gin handler behind the cache.
func Gin(cached Middleware, handler gin.HandlerFunc) gin.HandlerFunc {
	h := cached(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		outer := r.Context().Value(ginKey{}).(*gin.Context)
		c := outer.Copy()
		// gin exports no other way to put its writer around another.
		c.Request, c.Writer = r, gin.CreateTestContextOnly(w, &gin.Engine{}).Writer
		handler(c)
		if outer.Errors = c.Errors; c.Writer.Status() != http.StatusOK {
			c.Writer.WriteHeaderNow() // gin holds back a status without a body
		}
	}))
	return func(c *gin.Context) {
		h.ServeHTTP(c.Writer, c.Request.WithContext(context.WithValue(c.Request.Context(), ginKey{}, c)))
	}
}

// DetachGin is the Config.Detach for handlers behind [Gin]. It copies the
// gin.Context, which gin recycles.
func DetachGin(ctx context.Context) context.Context {
	return context.WithValue(ctx, ginKey{}, ctx.Value(ginKey{}).(*gin.Context).Copy())
}
