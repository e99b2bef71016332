package routers

import (
	"net/http"

	"github.com/labstack/echo/v4"
)

// Echo adapts the cache to echo's middleware. It must not be used with
// Policy.Background: echo recycles its Context, and has no way to copy one.
func Echo(cached Middleware) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) (err error) {
			request, response := c.Request(), c.Response()
			defer func() {
				c.SetRequest(request)
				c.SetResponse(response)
			}()
			cached(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				c.SetRequest(r)
				c.SetResponse(echo.NewResponse(w, c.Echo()))
				if err = next(c); err != nil {
					c.Error(err) // here, so that the cache sees the status
				}
			})).ServeHTTP(response, request)
			return err
		}
	}
}
