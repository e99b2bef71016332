package timeout

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// ErrSpent is returned by a wait that used up its [Allowance].
var ErrSpent = errors.New("timeout: the time budget is spent")

// An Allowance is an amount of time that several waits share. It is safe for
// concurrent use.
type Allowance struct{ left atomic.Int64 }

// NewAllowance returns an allowance of d.
func NewAllowance(d time.Duration) *Allowance {
	a := new(Allowance)
	a.left.Store(int64(d))
	return a
}

// Left returns the time that has not been spent.
func (a *Allowance) Left() time.Duration { return max(0, time.Duration(a.left.Load())) }

// Spend takes d off the allowance.
func (a *Allowance) Spend(d time.Duration) { a.left.Add(-int64(d)) }

// Wait waits until done is closed, and charges the time to the allowance. It
// returns [ErrSpent] or the context's error if either comes first. The work
// behind done is left running.
func (a *Allowance) Wait(ctx context.Context, done <-chan struct{}) (waited time.Duration, err error) {
	start := time.Now()
	timer := time.NewTimer(a.Left())
	defer timer.Stop()
	select {
	case <-done:
	case <-ctx.Done():
		err = ctx.Err()
	case <-timer.C:
		select {
		case <-done: // a busy process can be late to both
		default:
			err = ErrSpent
		}
	}
	waited = time.Since(start)
	a.Spend(waited)
	return waited, err
}
