package demo

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/corralcache/corral/cache"
	"github.com/corralcache/corral/examples/shop/database"
)

const shortTTL = 250 * time.Millisecond

// An agingDB can shorten one result's TTL, so that the demo need not wait out the
// home page's five minutes.
type agingDB struct {
	*database.DB
	shortenNext atomic.Bool
}

func (db *agingDB) Bestsellers(ctx context.Context, tenant string) ([]database.Product, error) {
	top, err := db.DB.Bestsellers(ctx, tenant)
	if db.shortenNext.Swap(false) {
		cache.LimitTTL(ctx, shortTTL)
	}
	return top, err
}

// fillAndExpire caches the home page, and returns once it has expired.
func (db *agingDB) fillAndExpire(ctx context.Context, c client) error {
	db.shortenNext.Store(true)
	if err := c.bestsellers(ctx); err != nil {
		return err
	}
	return sleep(ctx, shortTTL)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
