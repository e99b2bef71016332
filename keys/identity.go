package keys

import (
	"context"
	"strconv"
)

// An Identity is a caller, as the service's own authentication verified it.
// Role stands for whatever else changes a response: permissions, plan, token scopes.
type Identity struct{ Tenant, User, Role string }

// A Scope says which callers share an entry. A larger Scope is a wider one.
type Scope int

// The scopes, from the narrowest, which is the default.
const (
	PerUser   Scope = iota // keyed by tenant, user, role and credentials; needs User
	PerTenant              // keyed by tenant and role; needs Tenant
	Public                 // the same for every caller
)

// String returns the name of the scope's constant.
func (s Scope) String() string {
	if s < PerUser || s > Public {
		return "Scope(" + strconv.Itoa(int(s)) + ")"
	}
	return [...]string{"PerUser", "PerTenant", "Public"}[s]
}

// Narrow returns the part of id that the scope keys on, and whether id has what
// the scope needs.
func (s Scope) Narrow(id Identity) (Identity, bool) {
	switch s {
	case PerUser:
		return id, id.User != ""
	case PerTenant:
		return Identity{Tenant: id.Tenant, Role: id.Role}, id.Tenant != ""
	default:
		return Identity{}, true
	}
}

type contextKey struct{}

// NewContext returns a context that carries id.
func NewContext(ctx context.Context, id Identity) context.Context {
	return context.WithValue(ctx, contextKey{}, id)
}

// FromContext returns the identity that [NewContext] put in ctx.
func FromContext(ctx context.Context) (Identity, bool) {
	id, ok := ctx.Value(contextKey{}).(Identity)
	return id, ok
}

// TenantTag returns the tag that every PerTenant and PerUser entry of the tenant carries.
func TenantTag(tenant string) string { return "corral:tenant:" + tenant }

// UserTag returns the tag that every PerUser entry of the user carries.
func UserTag(tenant, user string) string {
	return "corral:user:" + strconv.Itoa(len(tenant)) + ":" + tenant + ":" + user
}
