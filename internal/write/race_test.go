package write

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/deltafs/deltafs/checkpoint"
	"github.com/deltafs/deltafs/internal/definition"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/txlog"
)

func racing(opts AppendOptions, action func()) AppendOptions {
	opts.Progress = meanwhile(action)
	return opts
}

func TestRacingCreatorsBothSucceed(t *testing.T) {
	for winner, want := range map[string]string{"a,b\n1,2\n": "[1,2] [3,4]", "b,a,c\nx,1,2\n": `["x",1,2] ["4",3,null]`} {
		f := vacant(t)
		f.load(racing(plain, func() { f.rival().append(winner) }), text("a,b\n3,4\n"))
		f.wantRows(want)
		f.wantNoOrphans()
	}
}

func TestAConcurrentChangeRevalidatesTheFile(t *testing.T) {
	f := create(t, "n int")
	positive := definition.Alteration{AddConstraints: map[string]string{"positive": "n > 0"}}
	f.refuse(racing(plain, func() { f.rival().alter(positive) }), text("n\n-1\n"), "positive")
	mapped := definition.Alteration{Set: map[string]string{deltakey.MappingMode: "name"}, AddColumns: definitionOf(t, "m int").Schema}
	f.load(racing(plain, func() { f.rival().alter(mapped) }), text("n\n1\n"))
	f.wantRows("[1,null]")
	f.wantNoOrphans()
}

func TestRacingMergesKeepBothColumns(t *testing.T) {
	f := create(t, "n int", "delta.columnMapping.mode=name")
	f.load(racing(merge, func() { f.rival().load(merge, text("n,a\n1,x\n")) }), text("n,b,a\n2,y,z\n"))
	f.wantRows(`[1,"x",null] [2,"z","y"]`)
	f.wantNoOrphans()
}

func TestOnceLosesARaceOnlyForTheSharedFile(t *testing.T) {
	f := create(t, "n int")
	a, b := file("a.csv", "n\n1\n"), file("b.csv", "n\n2\n")
	result := f.load(racing(once, func() { f.rival().load(once, a) }), a, b)
	wantEqual(t, "result", fmt.Sprint(result), "{2 true 1 0 1 0 [a.csv] [] 0}")
	f.wantRows("[1] [2]")
	f.wantNoOrphans()
}

func TestOverwriteRemovesRowsThatCameMeanwhile(t *testing.T) {
	f := create(t, "n int")
	f.load(racing(overwrite, func() { f.rival().append("n\n1\n") }), text("n\n2\n"))
	f.wantRows("[2]")
	f.wantNoOrphans()
}

func TestAppendToATableThatIsReplacedMeanwhile(t *testing.T) {
	f := create(t, "n int")
	size := text("n\n2\n").Size
	replace := sync.OnceFunc(func() {
		must(t, os.RemoveAll(f.URL+"/_delta_log"))
		must(t, definition.Create(t.Context(), f.rival().Table, definitionOf(t, "n string")))
	})
	f.load(AppendOptions{Progress: func(done, _ int64) {
		if done == size {
			replace()
		}
	}}, text("n\n2\n"))
	f.wantRows(`["2"]`)
}

func TestConcurrentAppendsGetDistinctIdentities(t *testing.T) {
	f := create(t, "id long generated always as identity, n int")
	const writers, appends = 4, 5
	var group sync.WaitGroup
	handles := []*fixture{f.rival(), f.rival()}
	for w := range writers {
		own := handles[w/2]
		group.Go(func() {
			for range appends {
				if _, err := own.try(plain, text("n\n1\n2\n")); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	ids := f.rows(scan.Query{Columns: []string{"id"}})
	slices.Sort(ids)
	wantEqual(t, "distinct ids", len(slices.Compact(ids)), writers*appends*2)
	f.wantNoOrphans()
}

func TestALongLoadIsNotOvertakenForEver(t *testing.T) {
	f := create(t, "id long generated always as identity, n int")
	src, rivals := text("n\n"+strings.Repeat("1\n", 100)), 0
	f.load(AppendOptions{Progress: func(int64, int64) {
		if rivals++; rivals > 100 {
			t.Fatal("the load never commits")
		}
		f.rival().append("n\n2\n")
	}}, src)
	f.append("n\n3\n")
	ids := f.rows(scan.Query{Columns: []string{"id"}})
	slices.Sort(ids)
	wantEqual(t, "distinct ids", len(slices.Compact(ids)), 101+rivals)
}

func TestAddingAConstraintSeesRowsThatCameMeanwhile(t *testing.T) {
	f := create(t, "n int", "delta.isolationLevel=WriteSerializable")
	f.append("n\n1\n")
	change := definition.Alteration{AddConstraints: map[string]string{"positive": "n > 0"}}
	change.Progress = meanwhile(func() { f.rival().append("n\n-1\n") })
	_, err := definition.Alter(t.Context(), f.Table, change)
	wantError(t, err, `value "-1"`, "positive")
}

// faultyStore fails the nth step that writes. A commit that it fails still lands if lands is set.
type faultyStore struct {
	storage.Store
	left  atomic.Int64
	lands bool
	down  atomic.Bool
}

func (s *faultyStore) fails() bool { return s.left.Add(-1) == 0 }

func (s *faultyStore) Stat(ctx context.Context, name string) (storage.Info, error) {
	if s.down.Load() {
		return storage.Info{}, syscall.EIO
	}
	return s.Store.Stat(ctx, name)
}

func (s *faultyStore) Create(ctx context.Context, name string) (storage.Writer, error) {
	if s.fails() {
		return nil, syscall.ENOSPC
	}
	w, err := s.Store.Create(ctx, name)
	return &faultyWriter{w, s, name}, err
}

type faultyWriter struct {
	storage.Writer
	store *faultyStore
	name  string
}

func (w *faultyWriter) Write(p []byte) (int, error) {
	if w.store.fails() {
		return 0, syscall.ENOSPC
	}
	return w.Writer.Write(p)
}

func (w *faultyWriter) Commit() error {
	if w.store.lands && strings.HasSuffix(w.name, ".json") {
		w.store.down.Store(true)
		return errors.Join(w.Writer.Commit(), syscall.EIO)
	}
	if w.store.fails() {
		return syscall.ENOSPC
	}
	return w.Writer.Commit()
}

func (f *fixture) through(store *faultyStore) *fixture {
	faulty := f.rival()
	store.Store = faulty.Store
	faulty.Store, faulty.Log = store, txlog.New(store, checkpoint.Reader{}, txlog.Options{})
	return faulty
}

func TestAFullDiskAtAnyStepLeavesNothing(t *testing.T) {
	f := create(t, "p int, v int", "p")
	for step := int64(1); ; step++ {
		store := &faultyStore{}
		store.left.Store(step)
		_, err := f.through(store).try(plain, text("p,v\n1,1\n2,2\n3,3\n"))
		f.wantNoOrphans()
		if err == nil {
			wantEqual(t, "several steps failed first", step > 9, true)
			break
		}
		wantEqual(t, "ENOSPC in "+err.Error(), errors.Is(err, syscall.ENOSPC), true)
		f.wantRows("")
	}
	f.wantRows("[1,1] [2,2] [3,3]")
}

func TestAnUnknownOutcomeKeepsTheFiles(t *testing.T) {
	f := create(t, "n int")
	_, err := f.through(&faultyStore{lands: true}).try(plain, text("n\n1\n"))
	wantEqual(t, fmt.Sprint("unknown: ", err), errors.Is(err, txlog.ErrOutcomeUnknown), true)
	f.wantRows("[1]")
}
