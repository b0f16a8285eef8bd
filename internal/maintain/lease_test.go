package maintain

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/testkit"
)

// pausingStore calls pause before it deletes a data file, and after it looks one up.
type pausingStore struct {
	storage.Store
	pause func()
}

func (s pausingStore) Delete(ctx context.Context, name string) error {
	if !strings.HasPrefix(name, deltakey.LogDir) {
		s.pause()
	}
	return s.Store.Delete(ctx, name)
}

func (s pausingStore) Stat(ctx context.Context, name string) (storage.Info, error) {
	if !strings.HasPrefix(name, deltakey.LogDir) {
		defer s.pause()
	}
	return s.Store.Stat(ctx, name)
}

// overlap runs first, and gives second a head start at first's point of no return.
func overlap(f *fixture, first, second func(*fixture) error) (firstErr, secondErr error) {
	paused, other := openFixture(f.T, f.dir), openFixture(f.T, f.dir)
	done := make(chan struct{})
	paused.table.Store = &pausingStore{paused.table.Store, sync.OnceFunc(func() {
		go func() {
			defer close(done)
			secondErr = second(other)
		}()
		select {
		case <-done:
		case <-time.After(300 * time.Millisecond):
		}
	})}
	firstErr = first(paused)
	<-done
	return firstErr, secondErr
}

func withRemovedFile(t *testing.T) *fixture {
	f := newFixture(t, nil)
	f.put("a", 0)
	f.commit(adds("a"))
	f.commit(removes(time.Second, "a"))
	return f
}

func vacuumAll(f *fixture) error {
	_, err := Vacuum(f.Context(), f.table, now)
	return err
}

func restoreFirst(f *fixture) error {
	_, err := Restore(f.Context(), f.table, 1)
	return err
}

func TestRestoreWaitsForAVacuumThatIsDeleting(t *testing.T) {
	f := withRemovedFile(t)
	vacuumErr, restoreErr := overlap(f, vacuumAll, restoreFirst)
	f.check(vacuumErr)
	testkit.WantMessage(f, restoreErr, "is gone")
}

func TestVacuumWaitsForARestoreThatFoundItsFiles(t *testing.T) {
	f := withRemovedFile(t)
	restoreErr, vacuumErr := overlap(f, restoreFirst, vacuumAll)
	f.check(restoreErr)
	f.check(vacuumErr)
	_, err := os.Stat(filepath.Join(f.dir, "a"))
	f.check(err)
}

func TestTheLeaseOfADeadProcessLapses(t *testing.T) {
	f := withRemovedFile(t)
	f.put(deltakey.LogDir+"/"+leasePrefix+"vacuum-dead", 2*leaseTerm)
	f.check(restoreFirst(f))
	if left, _ := filepath.Glob(filepath.Join(f.dir, deltakey.LogDir, leasePrefix+"*")); len(left) > 0 {
		t.Errorf("leases remain: %q", left)
	}
}
