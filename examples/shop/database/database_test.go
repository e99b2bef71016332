package database_test

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/corralcache/corral/examples/shop/database"
)

func TestSlowQueriesEmptyThePoolForUnrelatedOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := database.New(2 * time.Second)
		var stampede sync.WaitGroup
		for range 800 {
			stampede.Go(func() { _, _ = db.Bestsellers(t.Context(), "books") })
		}
		synctest.Wait()
		if _, err := db.Orders(t.Context(), "tools", "customer-1"); !errors.Is(err, database.ErrPoolTimeout) {
			t.Errorf("a quick query during the stampede returned %v", err)
		}
		stampede.Wait()
		// The pool turns over once before the waits run out.
		if want := 801 - 2*database.PoolSize; db.Queries() != 801 || db.Timeouts() != want {
			t.Errorf("%d queries and %d timeouts, want 801 and %d", db.Queries(), db.Timeouts(), want)
		}
		if orders, err := db.Orders(t.Context(), "tools", "customer-1"); len(orders) != 1 || err != nil {
			t.Errorf("after the stampede: %v, %v", orders, err)
		}
	})
}
