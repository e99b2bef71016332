package validity_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/corralcache/corral/internal/validity"
)

func TestDataIsValidUntilOneOfItsTagsIsInvalidated(t *testing.T) {
	type loaded struct {
		proof  *validity.Proof
		purged bool
	}
	rng, log := rand.New(rand.NewPCG(7, 8)), validity.New()
	var all []*loaded
	for step := range 5000 {
		tag := validity.Tag(rng.IntN(200))
		if rng.IntN(2) == 0 {
			all = append(all, &loaded{proof: &validity.Proof{Origin: log.Begin(0), Tags: []validity.Tag{tag + 1, tag + 7}}})
		} else {
			log.Invalidate([]validity.Tag{tag})
			for _, l := range all {
				l.purged = l.purged || tag == validity.Everything || slices.Contains(l.proof.Tags, tag)
			}
		}
		for _, l := range all[max(0, len(all)-100):] {
			if rng.IntN(10) == 0 && log.Valid(l.proof, log.At(0)) == l.purged {
				t.Fatalf("step %d: tags %v are valid: %v, though purged: %v", step, l.proof.Tags, l.purged, l.purged)
			}
		}
	}
}

func TestAFullTableForgetsSafelyAndKeepsDataInUse(t *testing.T) {
	log := validity.New()
	proof := func(tag validity.Tag) *validity.Proof {
		return &validity.Proof{Origin: log.Begin(0), Tags: []validity.Tag{tag}}
	}
	hot, purged := proof(1), proof(2)
	for tag := validity.Tag(2); tag < 300_000; tag++ {
		log.Invalidate([]validity.Tag{tag})
		if tag%1000 != 0 {
			continue
		}
		if !log.Valid(hot, log.At(0)) || log.Valid(purged, log.At(0)) {
			t.Fatalf("after %d invalidations, the hot entry is lost or the purged one is back", tag)
		}
	}
}
