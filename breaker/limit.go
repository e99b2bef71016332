package breaker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"
)

// ErrFull is returned for a call that found no free slot in time.
var ErrFull = errors.New("breaker: the load limit is reached")

// A Limit bounds how many calls run at once. Waiting calls are admitted first in,
// first out. It is safe for concurrent use.
type Limit struct{ slots *semaphore.Weighted }

// NewLimit returns a limit of n calls.
func NewLimit(n int) (*Limit, error) {
	if n < 1 {
		return nil, fmt.Errorf("breaker: the limit is %d: use 1 or more", n)
	}
	return &Limit{semaphore.NewWeighted(int64(n))}, nil
}

// Acquire takes a slot, waiting up to wait for one. It returns [ErrFull] or the
// context's error if it takes none.
func (l *Limit) Acquire(ctx context.Context, wait time.Duration) error {
	if l.slots.TryAcquire(1) {
		return nil
	}
	bounded, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	if l.slots.Acquire(bounded, 1) == nil {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return ErrFull
}

// Release frees a slot that Acquire took.
func (l *Limit) Release() { l.slots.Release(1) }

// Do calls fn in a slot, waiting up to wait for one.
func (l *Limit) Do(ctx context.Context, wait time.Duration, fn func(context.Context) error) error {
	if err := l.Acquire(ctx, wait); err != nil {
		return err
	}
	defer l.Release()
	return fn(ctx)
}
