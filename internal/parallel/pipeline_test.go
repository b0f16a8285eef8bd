package parallel

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"
)

// A bubble of synctest also fails if a goroutine is left behind.
func TestPipelineProperties(t *testing.T) {
	faults := []string{"none", "task error", "task panic", "delivery error", "cancellation", "plan error", "plan panic"}
	for seed := range 700 {
		synctest.Test(t, func(t *testing.T) { checkPipeline(t, seed, faults[seed%len(faults)]) })
	}
}

// checkPipeline runs random tasks, with a fault at one of them, and expects just the results before it.
func checkPipeline(t *testing.T, seed int, fault string) {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	p := Pipeline{Ahead: random.IntN(5), Bytes: random.IntN(300), SlowStart: random.IntN(2) == 0}
	sizes := make([][]int, 1+random.IntN(20))
	faulty := random.IntN(len(sizes))
	var want, got [][2]int
	for i := range sizes {
		for k := range random.IntN(8) {
			if sizes[i] = append(sizes[i], random.IntN(150)); i < faulty || fault == "none" {
				want = append(want, [2]int{i, k})
			}
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	strikes := func(kind string, i int) bool { return fault == kind && i == faulty }
	var started, cleaned atomic.Int64
	task := func(i int, out *Output) error {
		if done := int(cleaned.Load()); i > done+p.Ahead || p.SlowStart && i > 2*done {
			t.Errorf("seed %d: task %d started when %d were done, in %+v", seed, i, done, p)
		}
		started.Add(1)
		out.SetCleanup(func() { cleaned.Add(1) })
		switch {
		case strikes("task error", i):
			return errTask
		case strikes("task panic", i):
			panic("boom")
		case strikes("delivery error", i):
			return out.Send(0, func() error { return errTask })
		case strikes("cancellation", i):
			_ = out.Send(0, func() error { cancel(); return nil })
		}
		var waiting atomic.Int64
		for k, size := range sizes[i] {
			time.Sleep(time.Duration(size * (i % 3)))
			counted := int64(min(size, p.Bytes))
			err := out.Send(size, func() error {
				waiting.Add(-counted)
				got = append(got, [2]int{i, k})
				time.Sleep(100 * time.Nanosecond)
				return nil
			})
			if err != nil {
				return err
			}
			time.Sleep(time.Nanosecond) // lets a delivery that has begun count itself
			if held := waiting.Add(counted); held > int64(p.Bytes) {
				t.Errorf("seed %d: %d bytes wait, in %+v", seed, held, p)
			}
		}
		return nil
	}
	err := p.Run(ctx, func(_ context.Context, start Start) (err error) {
		for i := 0; i < len(sizes) && err == nil; i++ {
			if strikes("plan error", i) {
				return errTask
			} else if strikes("plan panic", i) {
				panic("boom")
			}
			err = start(func(out *Output) error { return task(i, out) })
		}
		return err
	})
	right := map[string]bool{
		"none": err == nil, "error": errors.Is(err, errTask), "cancellation": errors.Is(err, context.Canceled),
		"panic": err != nil && strings.Contains(err.Error(), "panic: boom"),
	}[fault[strings.Index(fault, " ")+1:]]
	if !right || !slices.Equal(got, want) || started.Load() != cleaned.Load() {
		t.Errorf("seed %d, %s: got %v and %v, want %v; %d of %d tasks cleaned up", seed, fault, got, err, want, cleaned.Load(), started.Load())
	}
}

func TestStreamsArriveWholeAndInOrder(t *testing.T) {
	want := make([]byte, 5*blockSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)
	cuts := []int{0, 0, 7, blockSize + 7, len(want)}
	var got bytes.Buffer
	err := Pipeline{Ahead: 2}.ForEach(t.Context(), len(cuts)-1, func(_ context.Context, i int, out *Output) error {
		return out.Stream(&got, func(w io.Writer) error {
			_, err := w.Write(want[cuts[i]:cuts[i+1]])
			return err
		})
	})
	if err != nil || !bytes.Equal(got.Bytes(), want) {
		t.Errorf("got %d bytes, %v", got.Len(), err)
	}
}

// A task's input is no longer in the budget once the task is delivered, and a plan may then wait for long.
func TestAnIdlePipelineKeepsNoFinishedTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := Pipeline{Ahead: 1}.Run(t.Context(), func(_ context.Context, start Start) error {
			input := new([1 << 20]byte)
			kept := weak.Make(input)
			err := start(func(*Output) error { input[0]++; return nil })
			synctest.Wait()
			if runtime.GC(); kept.Value() != nil {
				t.Error("the input of a finished task is still in memory")
			}
			return err
		})
		if err != nil {
			t.Error(err)
		}
	})
}
