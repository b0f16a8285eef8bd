package parallel

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"
)

// simulated is a job that a test moves along by hand, so that a seed decides all.
type simulated struct {
	*job
	end     func()
	asks    []int64 // yet to be made
	pending *request
}

func simulate(b *Budget, asks ...int64) *simulated {
	ctx, end := b.Start(context.Background())
	s := &simulated{job: jobOf(ctx), end: end, asks: asks}
	s.step()
	return s
}

func (s *simulated) waits() bool { return s.pending != nil && !s.pending.isGranted() }

// step makes the next request, or ends the job.
func (s *simulated) step() {
	if len(s.asks) == 0 {
		s.end()
		return
	}
	s.pending, s.asks = s.ask(s.asks[0]), s.asks[1:]
}

// New jobs never stop coming, and the scheduler favours them. Still the first ones must end.
func TestBudgetIsBoundedLiveAndFair(t *testing.T) {
	const limit, crowd = 1000, 24
	for seed := range uint64(300) {
		rng, b := rand.New(rand.NewPCG(seed, 1)), NewBudget(limit)
		arrive := func(largest int64) *simulated {
			asks := make([]int64, 1+rng.IntN(4))
			for i := range asks {
				asks[i] = 1 + rng.Int64N(largest)
			}
			return simulate(b, asks...)
		}
		var jobs []*simulated
		for range crowd {
			jobs = append(jobs, arrive([]int64{30, 300, 3 * limit}[rng.IntN(3)]))
		}
		first := slices.Clone(jobs)
		for steps := 0; slices.ContainsFunc(first, func(s *simulated) bool { return !s.ended }); steps++ {
			runnable := slices.DeleteFunc(slices.Clone(jobs), (*simulated).waits)
			switch {
			case len(runnable) == 0:
				t.Fatalf("seed %d: deadlock", seed)
			case steps > 20*crowd*crowd:
				t.Fatalf("seed %d: a job starves", seed)
			case b.used-b.line[0].held > limit:
				t.Fatalf("seed %d: the jobs behind the first hold %d", seed, b.used-b.line[0].held)
			case b.used > limit && len(runnable) > 1:
				t.Fatalf("seed %d: %d jobs run past the limit", seed, len(runnable))
			}
			s := runnable[max(rng.IntN(len(runnable)), rng.IntN(len(runnable)))]
			if s.step(); s.ended {
				jobs = append(slices.DeleteFunc(jobs, func(other *simulated) bool { return other == s }), arrive(30))
			}
		}
		for _, s := range jobs {
			s.end()
		}
		if b.used != 0 || b.waiting != 0 || len(b.line) != 0 {
			t.Fatalf("seed %d: %d bytes, %d requests and %d jobs are left", seed, b.used, b.waiting, len(b.line))
		}
	}
}

func TestSmallJobsPassOnlyWhileThatDelaysNobody(t *testing.T) {
	b := NewBudget(100)
	long, huge, early := simulate(b, 40), simulate(b, 500), simulate(b, 5)
	if long.waits() || !huge.waits() || early.waits() {
		t.Fatal("a small job must pass one that waits for a long job")
	}
	long.end()
	late := simulate(b, 5)
	if !huge.waits() || !late.waits() {
		t.Fatal("once only those who passed are in the way, no more may pass")
	}
	if early.end(); huge.waits() || !late.waits() {
		t.Fatal("a job larger than the budget must run, and alone")
	}
	if huge.end(); late.waits() {
		t.Fatal("the last job still waits")
	}
}

// Jobs of several goroutines share a lock, and some give up.
func TestBudgetUnderGoroutines(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	b, lock := NewBudget(100), make(Semaphore, 1)
	err := ForEach(ctx, 400, 32, func(ctx context.Context, seed int) error {
		rng := rand.New(rand.NewPCG(uint64(seed), 2))
		ctx, end := b.Start(ctx)
		defer end()
		ctx, giveUp := context.WithCancel(ctx)
		defer giveUp()
		if seed%5 == 0 {
			go giveUp()
		}
		err := NewHold(ctx).Raise(rng.Int64N(40))
		if err == nil && seed%3 == 0 {
			if err = Await(ctx, func() error { return lock.Acquire(ctx) }); err == nil {
				defer lock.Release()
			}
		}
		if size := rng.IntN(80); err == nil {
			err = Pipeline{Ahead: 2, Bytes: 60, Budgeted: true}.ForEach(ctx, 4, func(ctx context.Context, _ int, out *Output) error {
				hold := NewHold(ctx)
				defer hold.Release()
				runtime.Gosched()
				return errors.Join(hold.Raise(int64(size)), out.Send(size, func() error { return nil }))
			})
		}
		if seed%5 == 0 && errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	})
	if err != nil || b.used != 0 || b.waiting != 0 || len(b.line) != 0 {
		t.Fatalf("%v; %d bytes, %d requests and %d jobs are left", err, b.used, b.waiting, len(b.line))
	}
}
