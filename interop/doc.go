// Package interop tests Corral with other people's routers, middleware, services and
// clients. It is a module of its own, so that none of them enters Corral's go.mod.
package interop
