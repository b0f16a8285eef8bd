package parallel

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

var errTask = errors.New("the task failed")

func TestForEachKeepsToItsWidthAndStopsAtAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running, started atomic.Int32
		err := ForEach(t.Context(), 100, 3, func(_ context.Context, i int) error {
			started.Add(1)
			if n := running.Add(1); n > 3 {
				t.Errorf("%d tasks at once", n)
			}
			defer running.Add(-1)
			if i == 10 {
				return errTask
			}
			time.Sleep(time.Second)
			return nil
		})
		if !errors.Is(err, errTask) || started.Load() > 15 || running.Load() != 0 {
			t.Errorf("%d started, %d still run: %v", started.Load(), running.Load(), err)
		}
	})
}

func TestInOrderDeliversAllThatPrecedesAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got []int
		err := InOrder(t.Context(), 10, 4, func(_ context.Context, i int) (int, error) {
			if i == 5 {
				return 0, errTask
			}
			time.Sleep(time.Duration(10-i) * time.Second)
			return i * i, nil
		}, func(_, square int) error {
			got = append(got, square)
			return nil
		})
		if !errors.Is(err, errTask) || !slices.Equal(got, []int{0, 1, 4, 9, 16}) {
			t.Errorf("got %v, %v", got, err)
		}
	})
}

func TestAPanicIsAnError(t *testing.T) {
	var group Group
	group.Go(func() error { panic("boom") })
	for name, err := range map[string]error{
		"Group":   group.Wait(),
		"ForEach": ForEach(t.Context(), 3, 2, func(context.Context, int) error { panic("boom") }),
		"InOrder": InOrder(t.Context(), 3, 2, func(context.Context, int) (int, error) { panic("boom") }, func(int, int) error { return nil }),
	} {
		if err == nil || !strings.Contains(err.Error(), "panic: boom") {
			t.Errorf("%s returned %v", name, err)
		}
	}
}
