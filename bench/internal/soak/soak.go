package soak

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"golang.org/x/sync/errgroup"

	"github.com/corralcache/corral/bench/internal/measure"
	"github.com/corralcache/corral/bench/internal/proc"
	"github.com/corralcache/corral/bench/internal/workload"
	"github.com/corralcache/corral/cache"
	"github.com/corralcache/corral/keys"
	"github.com/corralcache/corral/metrics"
)

const (
	instances = 3
	items     = 500
	readers   = 16
	readings  = 30
	shortest  = 30 * time.Second

	// These pauses hold the load to about half a core.
	readEvery  = 4 * time.Millisecond
	writeEvery = 20 * time.Millisecond

	maxLag = 2 * time.Second
	// Other instances must follow a purge within sharedLag if Redis accepted it. If
	// not, they have until the outage has ended and the purge has been sent again.
	sharedLag   = maxLag + 250*time.Millisecond
	unsharedLag = outage + 5*maxLag
)

type soak struct {
	truth *truth
	redis *proc.Redis
	fleet [instances]instance

	reads, purges atomic.Int64
	struck        chan string // the faults since the last reading
}

// Run soaks for the given time, and prints its readings as a Markdown table.
func Run(length time.Duration, out io.Writer) error {
	if length < shortest {
		return fmt.Errorf("a soak of %v is too short to show growth: use at least %v", length, shortest)
	}
	logging.Disable() // go-redis would report each fault many times
	redis, err := proc.StartRedis()
	if err != nil {
		return err
	}
	defer redis.Close()
	s := &soak{truth: newTruth(), redis: redis, struck: make(chan string, readings)}
	for i := range s.fleet {
		in := &s.fleet[i]
		in.truth = s.truth
		defer in.close()
		if err := in.start(redis.Addr); err != nil {
			return err
		}
	}

	running, stop := context.WithCancel(context.Background())
	defer stop()
	group, ctx := errgroup.WithContext(running)
	for seed := range readers {
		group.Go(func() error { return repeat(ctx, readEvery, seed, s.read) })
	}
	group.Go(func() error { return repeat(ctx, writeEvery, readers, s.write) })
	group.Go(func() error { return s.strike(ctx, max(length/readings, 4*time.Second)) })
	group.Go(func() error {
		defer stop()
		return s.watch(ctx, length/readings, out)
	})
	if err := group.Wait(); err != nil {
		return err
	}
	fmt.Fprintln(out, "\nNo read failed, every body was right, and the heap and goroutines stayed flat.")
	return nil
}

// repeat calls step at a fixed rate, with items of which a few are far more popular
// than the rest.
func repeat(ctx context.Context, period time.Duration, seed int, step func(item string, random *rand.Rand) error) error {
	random := rand.New(rand.NewPCG(1, uint64(seed)))
	popular, tick := rand.NewZipf(random, 1.1, 1, items-1), time.Tick(period)
	for ctx.Err() == nil {
		<-tick
		if err := step(strconv.FormatUint(popular.Uint64(), 10), random); err != nil {
			return err
		}
	}
	return nil
}

func (s *soak) read(item string, random *rand.Rand) error {
	key := workload.Key{Item: item, Caller: workload.KeyAt(keys.PerUser, random.IntN(4)).Caller}
	var page int32
	if random.IntN(10) == 0 { // a key that never comes again shows whatever is kept per key
		page = random.Int32()
	}
	i := random.IntN(instances)
	reader := s.fleet[i].readers[random.IntN(len(s.fleet[i].readers))]
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	oldest := s.truth.oldest(item, i)
	body, err := reader.read(ctx, key, page)
	if err == nil {
		err = s.truth.judge(key, body, oldest)
	}
	if err != nil {
		return fmt.Errorf("%s on instance %d: %w", reader.name, i, err)
	}
	s.reads.Add(1)
	return nil
}

func (s *soak) write(item string, random *rand.Rand) error {
	i, version, lag := random.IntN(instances), s.truth.write(item), sharedLag
	switch err := s.fleet[i].cache.Invalidate(context.Background(), tagOf(item)); {
	case errors.Is(err, cache.ErrNotShared):
		lag = unsharedLag
	case err != nil:
		return err
	}
	s.truth.purged(item, version, i, lag)
	s.purges.Add(1)
	return nil
}

func (s *soak) strike(ctx context.Context, pause time.Duration) error {
	for i := 0; sleep(ctx, pause); i++ {
		f := faults[i%len(faults)]
		s.struck <- f.name
		if err := f.strike(ctx, s.redis); err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
	}
	return nil
}

// watch takes the readings, and judges them unless ctx ends first.
func (s *soak) watch(ctx context.Context, period time.Duration, out io.Writer) error {
	fmt.Fprint(out, "| Time | Live heap | Goroutines | Cores | Reads | Memory hits | Redis hits | Loads | Purges | Fault |\n",
		"| --- | --- | --- | --- | --- | --- | --- | --- | --- | --- |\n")
	var (
		h     history
		total metrics.Counts
		start = time.Now()
	)
	for reading := range readings {
		if !sleep(ctx, time.Until(start.Add(period*time.Duration(reading+1)))) {
			return nil
		}
		heap, goroutines, fault := measure.LiveHeap(), runtime.NumGoroutine(), ""
		h.heap, h.goroutines = append(h.heap, float64(heap)), append(h.goroutines, float64(goroutines))
		for len(s.struck) > 0 {
			fault += <-s.struck + " "
		}
		cpu, err := proc.CPU(os.Getpid())
		if err != nil {
			return err
		}
		total = s.counts()
		fmt.Fprintf(out, "| %v | %s | %d | %.2f | %d | %d | %d | %d | %d | %s|\n", time.Since(start).Round(time.Second), measure.MiB(heap), goroutines,
			cpu.Seconds()/time.Since(start).Seconds(), s.reads.Load(), total.MemoryHits, total.RedisHits, total.Loads, s.purges.Load(), fault)
	}
	if total.MemoryHits == 0 || total.RedisHits == 0 {
		return errors.New("a tier served nothing, so the soak proves nothing")
	}
	return h.check()
}

func (s *soak) counts() (total metrics.Counts) {
	for i := range s.fleet {
		stats := s.fleet[i].cache.Stats()
		total.MemoryHits += stats.MemoryHits
		total.RedisHits += stats.RedisHits
		total.Loads += stats.Loads
	}
	return total
}
