package cache_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/corralcache/corral/cache"
	"github.com/corralcache/corral/keys"
)

func TestResourceReadsAnUpdateAfterDelete(t *testing.T) {
	eachStack(t, func(t *testing.T, s *stack) {
		c := newCatalog(s, hourly)
		c.wantMany(atAcme, idList("1", "2"), "anvil", "bell")
		c.names["1"] = "axe"
		c.delete(atAcme, "1")
		c.wantGet(atAcme, "1", "axe")
		c.wantMany(atAcme, idList("1", "2"), "axe", "bell")
		c.wantCalls(idList("1", "2"), idList("1"))
	})
}

func TestResourceDoesNotStoreALoadThatAnUpdateOvertook(t *testing.T) {
	eachStack(t, func(t *testing.T, s *stack) {
		c := newCatalog(s, hourly)
		r := c.resource()
		_, _ = r.Get(atAcme, "1", func(context.Context) (string, error) { return "old", r.Delete(atAcme, "1") })
		c.wantGet(atAcme, "1", "anvil")
	})
}

func TestResourceDeleteReach(t *testing.T) {
	admin := keys.NewContext(context.Background(), keys.Identity{Tenant: "acme", User: "ann", Role: "admin"})
	callers := []context.Context{atAcme, asCaller("acme", "bob"), admin, atGlobex}
	eachStack(t, func(t *testing.T, s *stack) {
		for i, tc := range []struct {
			scope   keys.Scope
			deleter context.Context
			want    []string
		}{
			{keys.PerUser, atAcme, idList("new", "new", "new", "old")},
			{keys.PerTenant, atAcme, idList("new", "new", "new", "old")},
			{keys.PerUser, t.Context(), idList("new", "new", "new", "new")},
			{keys.PerTenant, t.Context(), idList("new", "new", "new", "new")},
			{keys.Public, atGlobex, idList("new", "new", "new", "new")},
		} {
			p, id := hourly, fmt.Sprint("case ", i)
			p.Scope = tc.scope
			c := newCatalog(s, p)
			c.names[id] = "old"
			for _, ctx := range callers {
				c.wantGet(ctx, id, "old")
			}
			c.names[id] = "new"
			c.delete(tc.deleter, id)
			for i, ctx := range callers {
				c.wantGet(ctx, id, tc.want[i])
			}
		}
	})
}

func TestResourceVersionsShareDeletesButNoValues(t *testing.T) {
	eachStack(t, func(t *testing.T, s *stack) {
		v1 := newCatalog(s, hourly, cache.ResourceConfig[string]{Version: "1"})
		v2 := newCatalog(s, hourly, cache.ResourceConfig[string]{Version: "2"})
		v2.names["1"] = "anvil, large"
		v1.wantGet(atAcme, "1", "anvil")
		v2.wantGet(atAcme, "1", "anvil, large")
		v1.names["1"] = "axe"
		v1.wantGet(atAcme, "1", "anvil")
		v2.delete(atAcme, "1")
		v1.wantGet(atAcme, "1", "axe")
	})
}
