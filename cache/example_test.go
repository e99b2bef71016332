package cache_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"testing"
	"testing/synctest"
	"time"

	"github.com/corralcache/corral/cache"
	"github.com/corralcache/corral/keys"
)

func ExampleResource_Get() {
	type Product struct {
		Name  string
		Cents int64
	}
	c, err := cache.New(cache.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	products, err := cache.NewResource[Product](c, "product", cache.Policy{TTL: time.Minute, Scope: keys.PerTenant})
	if err != nil {
		log.Panic(err)
	}

	row := Product{"anvil", 9900}
	load := func(context.Context) (Product, error) {
		fmt.Println("loading")
		return row, nil
	}
	ctx := keys.NewContext(context.Background(), keys.Identity{Tenant: "acme"})
	fmt.Println(products.Get(ctx, "42", load))
	fmt.Println(products.Get(ctx, "42", load))

	row.Cents = 7900
	if err := products.Delete(ctx, "42"); err != nil {
		log.Print(err)
	}
	fmt.Println(products.Get(ctx, "42", load))
	// Output:
	// loading
	// {anvil 9900} <nil>
	// {anvil 9900} <nil>
	// loading
	// {anvil 7900} <nil>
}

func ExampleResource_GetMany() {
	c, _ := cache.New(cache.Config{})
	defer c.Close()
	names, _ := cache.NewResource[string](c, "name", cache.Policy{TTL: time.Minute, NegativeTTL: time.Minute, Scope: keys.Public})

	table := map[string]string{"1": "anvil", "2": "bell"}
	load := func(ctx context.Context, missing []string) (map[string]string, error) {
		fmt.Println("loading", missing)
		for _, id := range missing {
			cache.TagItem(ctx, id, "product:"+id)
		}
		return table, nil
	}
	ctx := context.Background()
	fmt.Println(names.GetMany(ctx, []string{"2", "9", "1", "2"}, load))
	if err := c.Invalidate(ctx, "product:1"); err != nil {
		log.Print(err)
	}
	fmt.Println(names.GetMany(ctx, []string{"1", "2", "9"}, load))
	// Output:
	// loading [2 9 1]
	// [{bell true} { false} {anvil true} {bell true}] <nil>
	// loading [1]
	// [{anvil true} {bell true} { false}] <nil>
}

func ExampleResource_Explain() {
	c, _ := cache.New(cache.Config{})
	defer c.Close()
	carts, _ := cache.NewResource[[]string](c, "cart", cache.Policy{TTL: time.Minute})

	x := carts.Explain(context.Background(), "current")
	fmt.Println(x.Scope, x.State, x.Reason)
	// Output: PerUser bypass no_identity
}

func ExampleCache_SetMode() {
	c, _ := cache.New(cache.Config{})
	defer c.Close()
	if err := c.SetMode(cache.Shadow); err != nil {
		log.Print(err)
	}

	// The scope is wrong, as the value depends on the user.
	greetings, _ := cache.NewResource[string](c, "greeting", cache.Policy{TTL: time.Minute, Scope: keys.PerTenant})
	for _, user := range []string{"first", "second"} {
		ctx := keys.NewContext(context.Background(), keys.Identity{Tenant: "acme", User: user})
		fmt.Println(greetings.Get(ctx, "home", func(context.Context) (string, error) { return "hello, " + user, nil }))
	}
	stats := c.Stats().Routes["greeting"]
	fmt.Println(stats.Diverged, "of", stats.Compared, "hits would have been wrong")
	// Output:
	// hello, first <nil>
	// hello, second <nil>
	// 1 of 1 hits would have been wrong
}

func TestAPriceOutlivesAnOutageByAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := cache.New(cache.Config{}) // inside the bubble, and without Redis
		defer c.Close()
		prices, _ := cache.NewResource[int](c, "price", cache.Policy{
			TTL: time.Minute, StaleIfError: time.Hour, Scope: keys.Public,
			Jitter: cache.Never, EarlyRefresh: cache.Never, // for exact times
		})
		_, _ = prices.Get(t.Context(), "42", func(context.Context) (int, error) { return 100, nil })
		down := func(context.Context) (int, error) { return 0, errors.New("down") }

		time.Sleep(time.Hour) // returns at once
		if price, _ := prices.Get(t.Context(), "42", down); price != 100 {
			t.Errorf("got %d, want the stale price", price)
		}
		time.Sleep(time.Minute)
		if _, err := prices.Get(t.Context(), "42", down); err == nil {
			t.Error("the stale price is still served")
		}
	})
}
