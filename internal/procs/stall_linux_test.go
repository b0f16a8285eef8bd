package procs

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyAStalledSearchIsGivenUp(t *testing.T) {
	for pause, want := range map[time.Duration]Hold{stallLimit - time.Second: Free, 2*stallLimit + time.Second: Unknown} {
		synctest.Test(t, func(t *testing.T) {
			const steps = 100
			got := unlessStalled(stallLimit, func(step func()) Hold {
				for range steps {
					step()
					time.Sleep(pause)
				}
				return Free
			})
			if got != want {
				t.Errorf("with %v between steps, got %v, want %v", pause, got, want)
			}
			time.Sleep(steps * pause) // lets the search end
		})
	}
}
