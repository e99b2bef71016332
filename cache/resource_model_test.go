package cache_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/corralcache/corral/cache"
)

// The model is a plain map of what each tenant last loaded. The backend changes
// without telling the cache, so a wrong hit and a wrong miss both show.
func TestResourceAgreesWithAPlainMap(t *testing.T) {
	eachStack(t, func(t *testing.T, s *stack) {
		const seed = 5
		random := rand.New(rand.NewPCG(seed, 0))
		c := newCatalog(s, hourly, cache.ResourceConfig[string]{BatchSize: 3})
		held := map[[2]string]string{}
		tenants := idList("acme", "globex")
		someID := func() string { return strconv.Itoa(random.IntN(12)) }
		forget := func(id string) {
			for _, tenant := range tenants {
				delete(held, [2]string{tenant, id})
			}
		}
		for step := 0; step < 400 && !t.Failed(); step++ {
			tenant, id := tenants[random.IntN(2)], someID()
			ctx := asCaller(tenant, someID())
			var missing []string
			expect := func(id string) string {
				if _, ok := held[[2]string{tenant, id}]; !ok {
					held[[2]string{tenant, id}], missing = c.names[id], append(missing, id)
				}
				return held[[2]string{tenant, id}]
			}
			switch random.IntN(9) {
			case 0:
				c.wantGet(ctx, id, expect(id))
			case 1, 2:
				var ids, want []string
				for range random.IntN(10) {
					id := someID()
					ids, want = append(ids, id), append(want, expect(id))
				}
				c.wantMany(ctx, ids, want...)
			case 3, 4:
				c.names[id] = "from step " + strconv.Itoa(step)
			case 5:
				delete(c.names, id)
			case 6:
				c.delete(ctx, id)
				delete(held, [2]string{tenant, id})
			case 7:
				_ = s.cache().Invalidate(ctx, "item:"+id)
				forget(id)
			case 8:
				c.delete(t.Context(), id)
				forget(id)
			}
			if c.wantCalls(slices.Collect(slices.Chunk(missing, 3))...); t.Failed() {
				t.Logf("seed %d, step %d", seed, step)
			}
		}
	})
}
