package parallel

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/deltafs/deltafs/internal/metrics"
)

// Budget shares some bytes of memory among jobs, which learn what they need as
// they go. A nil Budget has no limit.
//
// A job is in line while it holds or wants memory, and requests are granted in
// the order of the line. Three rules settle the rest:
//
//   - When every job in line is waiting, the first goes on whatever the limit. So
//     there is no deadlock, and only the first job is ever past the limit.
//   - A new job passes a waiting one only while the jobs ahead of that one keep
//     it waiting anyway. So none starves.
//   - New jobs leave a quarter of the limit for the others to grow into.
//
// This holds as long as a job with memory waits for another job only in [Await].
type Budget struct {
	limit int64

	mu      sync.Mutex
	used    int64
	waiting int // requests
	line    []*job
}

// job is one piece of work, on any number of goroutines. Its fields are guarded by budget.mu.
type job struct {
	budget   *Budget
	held     int64
	requests []*request
	awaits   int // calls of Await
	inLine   bool
	ended    bool
}

type request struct {
	bytes   int64
	granted chan struct{}
}

type jobKey struct{}

// NewBudget returns a budget of limit bytes, or nil unless that is positive.
func NewBudget(limit int64) *Budget {
	if limit <= 0 {
		return nil
	}
	return &Budget{limit: limit}
}

// Start returns the context of a new job, which holds nothing yet, and a function
// that gives back all that it holds. Within a job, it starts no other.
func (b *Budget) Start(ctx context.Context) (_ context.Context, end func()) {
	if b == nil || jobOf(ctx) != nil {
		return ctx, func() {}
	}
	j := &job{budget: b}
	return context.WithValue(ctx, jobKey{}, j), func() {
		j.update(func() {
			for len(j.requests) > 0 {
				j.grant()
			}
			j.add(-j.held)
			j.ended = true
		})
	}
}

// Workers returns how many workers of some bytes each one job should have: from one up to most.
func (b *Budget) Workers(most int, each int64) int {
	if b == nil {
		return most
	}
	return int(max(1, min(int64(most), b.limit/2/each)))
}

func jobOf(ctx context.Context) *job {
	j, _ := ctx.Value(jobKey{}).(*job)
	return j
}

// Await calls wait, which may wait for another job, as for a lock that one holds.
func Await(ctx context.Context, wait func() error) error {
	if j := jobOf(ctx); j != nil {
		j.update(func() { j.awaits++ })
		defer j.update(func() { j.awaits-- })
	}
	return wait()
}

// Crowded reports whether a job other than that of ctx is waiting for memory.
func Crowded(ctx context.Context) bool {
	j := jobOf(ctx)
	if j == nil {
		return false
	}
	j.budget.mu.Lock()
	defer j.budget.mu.Unlock()
	return j.budget.waiting > len(j.requests)
}

// update changes the job, and grants what that allows.
func (j *job) update(change func()) {
	b := j.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if j.ended {
		return
	}
	change()
	if inLine := j.held > 0 || len(j.requests) > 0; inLine != j.inLine {
		if j.inLine = inLine; inLine {
			b.line = append(b.line, j)
		} else {
			b.line = slices.DeleteFunc(b.line, func(other *job) bool { return other == j })
		}
	}
	if b.waiting > 0 {
		b.schedule()
	}
}

func (b *Budget) schedule() {
	var ahead int64 // what the jobs so far hold
	var running, closed bool
	for _, j := range b.line {
		for len(j.requests) > 0 {
			want, limit := j.requests[0].bytes, b.limit
			if j.held == 0 {
				limit -= limit / 4
			}
			if b.used+want > limit || closed && j.held == 0 {
				closed = closed || ahead == 0 || ahead+j.held+want <= limit
				break
			}
			j.grant()
		}
		ahead += j.held
		running = running || len(j.requests) == 0 && j.awaits == 0
	}
	if running {
		return
	}
	if first := slices.IndexFunc(b.line, func(j *job) bool { return len(j.requests) > 0 }); first >= 0 {
		for j := b.line[first]; len(j.requests) > 0; {
			j.grant()
		}
		b.schedule() // it may have been what kept new jobs out
	}
}

// grant grants the job's oldest request.
func (j *job) grant() {
	r := j.requests[0]
	j.withdraw(r)
	j.add(r.bytes)
	close(r.granted)
}

func (j *job) withdraw(r *request) {
	j.requests = slices.DeleteFunc(j.requests, func(other *request) bool { return other == r })
	j.budget.waiting--
}

func (j *job) add(bytes int64) {
	j.held += bytes
	j.budget.used += bytes
	metrics.MemoryReserved.Add(float64(bytes))
}

// ask puts a request in line. A job that has ended is only winding down, and need not wait.
func (j *job) ask(bytes int64) *request {
	r, asked := &request{bytes, make(chan struct{})}, false
	j.update(func() {
		j.requests, asked = append(j.requests, r), true
		j.budget.waiting++
	})
	if !asked {
		close(r.granted)
	}
	return r
}

func (r *request) isGranted() bool {
	select {
	case <-r.granted:
		return true
	default:
		return false
	}
}

// take waits for some bytes, unless ctx ends first.
func (j *job) take(ctx context.Context, bytes int64) (err error) {
	r := j.ask(bytes)
	if r.isGranted() {
		return nil
	}
	start := time.Now()
	metrics.MemoryWaiting.Inc()
	select {
	case <-r.granted:
	case <-ctx.Done():
		j.update(func() {
			if !r.isGranted() {
				j.withdraw(r)
				err = ctx.Err()
			}
		})
	}
	metrics.MemoryWaiting.Dec()
	metrics.MemoryWaitSeconds.Observe(time.Since(start).Seconds())
	return err
}

// Hold is the memory that one part of a job has reserved. A nil Hold, which
// is what work outside a job gets, never waits.
type Hold struct {
	ctx context.Context
	job *job

	mu    sync.Mutex
	bytes int64
}

// NewHold returns an empty Hold in the job of ctx. Its waits end with ctx.
func NewHold(ctx context.Context) *Hold {
	if j := jobOf(ctx); j != nil {
		return &Hold{ctx: ctx, job: j}
	}
	return nil
}

// Raise waits until the Hold has at least so many bytes.
func (h *Hold) Raise(bytes int64) error {
	if h == nil {
		return nil
	}
	const most = 1 << 40 // sizes may come from a file, and their sums must not overflow
	bytes = min(bytes, most)
	h.mu.Lock()
	defer h.mu.Unlock()
	if bytes <= h.bytes {
		return nil
	}
	err := h.job.take(h.ctx, bytes-h.bytes)
	if err == nil {
		h.bytes = bytes
	}
	return err
}

// Release gives the bytes back. The Hold may be raised again.
func (h *Hold) Release() {
	if h == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.bytes > 0 {
		h.job.update(func() { h.job.add(-h.bytes) })
		h.bytes = 0
	}
}
