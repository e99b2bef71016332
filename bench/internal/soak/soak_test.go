package soak

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/corralcache/corral/bench/internal/workload"
	"github.com/corralcache/corral/keys"
)

func TestAnOldBodyIsWrongAtOnceOnThePurgerAndAfterTheLagElsewhere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		truth, key := newTruth(), workload.KeyAt(keys.PerUser, 0)
		old := truth.load(t.Context(), key)
		expect := func(instance int, body string, right bool) {
			t.Helper()
			if err := truth.judge(key, body, truth.oldest(key.Item, instance)); (err == nil) != right {
				t.Errorf("instance %d, body %.20q: got %v, want right = %v", instance, body, err, right)
			}
		}
		truth.purged(key.Item, truth.write(key.Item), 0, sharedLag)
		expect(0, old, false)
		expect(1, old, true)
		time.Sleep(sharedLag)
		expect(1, old, false)

		current := truth.load(t.Context(), key)
		expect(1, current, true)
		expect(1, current[:bodySize-1]+"!", false)
		expect(1, truth.load(t.Context(), workload.KeyAt(keys.PerUser, 1)), false)
	})
}

func TestGrowthFailsAndASpikeDoesNot(t *testing.T) {
	spike := slices.Repeat([]float64{100}, 9)
	spike[7] = 900
	rising := []float64{100, 110, 120, 130, 140, 150, 160, 170, 180}
	if err := (history{spike, spike}).check(); err != nil {
		t.Error(err)
	}
	if (history{rising, spike}).check() == nil || (history{spike, rising}).check() == nil {
		t.Error("steady growth passed")
	}
}
