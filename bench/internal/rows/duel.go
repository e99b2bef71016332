package rows

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"time"

	"github.com/corralcache/corral/bench/internal/measure"
)

// profileLength gives a profile a few hundred samples per core.
const profileLength = 5 * time.Second

// A target is the least ratio of a peer's cost to Corral's. The zero target is none.
type target struct {
	text string
	need float64
}

func times(n float64) target { return target{fmt.Sprintf("%gx", n), n} }

func within(percent float64) target {
	return target{fmt.Sprintf("within %g%%", percent), 100 / (100 + percent)}
}

type opener func(*stage) (*side, error)

// A peer is what Corral is compared with.
type peer struct {
	name   string
	open   opener
	target target
}

// A duel is a timed row.
type duel struct {
	cost   measure.Cost
	corral opener
	// The first peer has the target, so that its turn is always next to Corral's.
	peers     []peer
	inProcess bool
	fromRedis bool // Corral's hits must come from Redis, not from memory
}

func (d duel) run(o Options, s *stage) ([]measure.Result, error) {
	var (
		entered []peer
		sides   []*side
		skipped []measure.Result
	)
	for i, p := range append([]peer{{name: "Corral", open: d.corral}}, d.peers...) {
		side, err := p.open(s)
		if i > 0 && p.target.need == 0 && errors.Is(err, exec.ErrNotFound) {
			skipped = append(skipped, measure.Result{Peer: p.name, Skipped: "not on the PATH"})
			continue
		}
		if err == nil {
			err = side.warm()
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", p.name, err)
		}
		entered, sides = append(entered, p), append(sides, side)
	}
	samples, err := d.alternate(o, entered, sides)
	if err != nil {
		return nil, err
	}
	var results []measure.Result
	for i := 1; i < len(sides); i++ {
		ratio, t := measure.Compare(d.cost, samples[0], samples[i]), entered[i].target
		results = append(results, measure.Result{
			Peer: entered[i].name, Ours: measure.Describe(samples[0]), Theirs: measure.Describe(samples[i]),
			Ratio: ratio, Target: t.text, Need: t.need, Met: t.need > 0 && ratio.Median >= t.need,
		})
	}
	if o.Profile != "" {
		err = sides[0].writeProfile(o.Profile, profileLength)
	}
	return append(results, skipped...), err
}

func (d duel) alternate(o Options, entered []peer, sides []*side) ([][]measure.Sample, error) {
	length := o.Turn
	if d.inProcess {
		length /= 2
	}
	var memoryHits, redisHits uint64
	samples, err := measure.Alternate(len(sides), o.Pairs, func(i int) (measure.Sample, error) {
		if d.inProcess {
			runtime.GC() // nobody pays for another's garbage
		}
		sample, during, err := sides[i].turn(length)
		if err != nil {
			return sample, fmt.Errorf("%s: %w", entered[i].name, err)
		}
		if i == 0 {
			memoryHits, redisHits = memoryHits+during.MemoryHits, redisHits+during.RedisHits
		}
		return sample, nil
	})
	if err == nil && (d.fromRedis && float64(redisHits) < minRedisShare*float64(memoryHits+redisHits) || !d.fromRedis && redisHits > 0) {
		err = fmt.Errorf("the hits came from the wrong tier: %d from memory and %d from Redis", memoryHits, redisHits)
	}
	return samples, err
}
