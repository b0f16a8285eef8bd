package change

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/deltafs/deltafs/checkpoint"
	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/definition"
	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/write"
	"github.com/deltafs/deltafs/txlog"
)

func TestADeleteSeesWhatCameMeanwhile(t *testing.T) {
	for name, c := range map[string]struct {
		other func(*fixture)
		rows  string
	}{
		"append":   {func(f *fixture) { f.append("p,v 3,1 3,5") }, "1,2 2,3 3,5"},
		"delete":   {func(f *fixture) { f.ok(f.delete("v = 2")) }, "2,3"},
		"update":   {func(f *fixture) { f.ok(f.update("v = 3", "v = 1")) }, "1,2"},
		"optimize": {func(f *fixture) { f.ok(f.optimize("", "v")) }, "1,2 2,3"},
		"alter": {func(f *fixture) {
			f.alter(definition.Alteration{Set: map[string]string{"delta.enableChangeDataFeed": "true"}})
		}, "1,2 2,3"},
	} {
		for _, settings := range combinations(withVectors) {
			t.Run(fmt.Sprint(name, settings), func(t *testing.T) {
				f := newTable(t, "p int, v int", append(settings, "p")...)
				f.append("p,v 1,1 1,2 2,1 2,3")
				f.ok(Delete(t.Context(), f.Table, DeleteOptions{Where: "v = 1", Progress: meanwhile(func() { c.other(open(t, f.URL)) })}))
				f.wantRows(c.rows)
				want(t, "has change data", f.changeFiles() != "", name == "alter")
				f.wantNoOrphans()
			})
		}
	}
}

func TestARerunReadsOnlyNewFilesAndUpdatesEachRowOnce(t *testing.T) {
	f := newTable(t, "v int")
	f.append("v 1 2")
	var totals []int64
	appendOnce := meanwhile(func() { f.append("v 3") })
	result := f.ok(Update(t.Context(), f.Table, UpdateOptions{Set: []string{"v = v * 10"}, Progress: func(done, total int64) {
		if appendOnce(done, total); done == 0 {
			totals = append(totals, total)
		}
	}}))
	want(t, "result", result, "rows +3 -3, files +2 -2")
	want(t, "bytes of each attempt", fmt.Sprint(totals), fmt.Sprint([]int64{f.commit(1).Adds[0].Size, f.commit(2).Adds[0].Size}))
	f.wantRows("10 20 30")
}

func TestAnUpsertSeesAKeyThatCameMeanwhile(t *testing.T) {
	f := newTable(t, "id int, v int")
	f.ok(Load(t.Context(), f.Table, files("id,v 1,2"), LoadOptions{Keys: []string{"id"}, AppendOptions: write.AppendOptions{Progress: meanwhile(func() { f.append("id,v 1,1") })}}))
	f.wantRows("1,2")
	f.wantNoOrphans()
}

func TestOptimizeDoesNotBringBackDeletedRows(t *testing.T) {
	f := newTable(t, "id long generated always as identity, v int", withVectors)
	f.append("v 1 2", "v 3")
	f.ok(Optimize(t.Context(), f.Table, OptimizeOptions{Progress: meanwhile(func() {
		f.ok(f.delete("v = 1"))
		f.append("v 4")
	})}))
	f.wantRows("2,2 3,3 4,4")
	f.wantNoOrphans()
}

func TestAFileThatIsReplacedAndVacuumedMeanwhileIsAConflict(t *testing.T) {
	f := newTable(t, "v int")
	f.append("v 1 2", "v 3")
	f.ok(Delete(t.Context(), f.Table, DeleteOptions{Where: "v = 1", Progress: meanwhile(func() {
		old := f.adds()[0]
		f.ok(f.optimize(""))
		f.lose(old)
	})}))
	f.wantRows("2 3")
}

func TestEndlessConflictsFailClearly(t *testing.T) {
	t.Parallel()
	f := newTable(t, "v int", withVectors)
	f.append("v 1 2")
	_, err := Delete(t.Context(), f.Table, DeleteOptions{Where: "v = 1", Progress: func(done, _ int64) {
		if done == 0 {
			f.append("v 1")
		}
	}})
	want(t, fmt.Sprint("conflict: ", err), errors.Is(err, txlog.ErrConflict) && strings.Contains(err.Error(), "gave up"), true)
	f.wantNoOrphans()
}

// faultyStore calls fault before each object is committed, and fails with its error.
type faultyStore struct {
	storage.Store
	fault func(name string) error
	down  atomic.Bool
}

type faultyWriter struct {
	storage.Writer
	fault func() error
}

func (s *faultyStore) Create(ctx context.Context, name string) (storage.Writer, error) {
	w, err := s.Store.Create(ctx, name)
	return faultyWriter{w, func() error { return s.fault(name) }}, err
}

func (s *faultyStore) Stat(ctx context.Context, name string) (storage.Info, error) {
	if s.down.Load() {
		return storage.Info{}, syscall.EIO
	}
	return s.Store.Stat(ctx, name)
}

func (w faultyWriter) Commit() error {
	if err := w.fault(); err != nil {
		return err
	}
	return w.Writer.Commit()
}

func (f *fixture) through(store *faultyStore) *fixture {
	faulty := open(f.t, f.URL)
	store.Store = faulty.Store
	faulty.Store, faulty.Log = store, txlog.New(store, checkpoint.Reader{}, txlog.Options{})
	return faulty
}

func TestFailureOrCancellationAtAnyStepLeavesNothing(t *testing.T) {
	for name, op := range map[string]func(context.Context, *fixture) (commit.Result, error){
		"update": func(ctx context.Context, f *fixture) (commit.Result, error) {
			return Update(ctx, f.Table, UpdateOptions{Set: []string{"v = 0"}, Where: "v IN (1, 3)"})
		},
		"upsert": func(ctx context.Context, f *fixture) (commit.Result, error) {
			return Load(ctx, f.Table, files("p,v 2,1 2,9"), LoadOptions{Keys: []string{"v"}})
		},
		"z-order": func(ctx context.Context, f *fixture) (commit.Result, error) {
			return Optimize(ctx, f.Table, OptimizeOptions{ZOrderBy: []string{"v"}})
		},
	} {
		for _, cause := range []error{syscall.ENOSPC, context.Canceled} {
			t.Run(fmt.Sprint(name, ",", cause), func(t *testing.T) {
				t.Parallel()
				f := newTable(t, "p int, v int", "p", withVectors, withFeed)
				f.append("p,v 1,1 1,2 2,3 2,4")
				for step := int64(1); ; step++ {
					ctx, cancel := context.WithCancel(t.Context())
					var steps atomic.Int64
					_, err := op(ctx, f.through(&faultyStore{fault: func(string) error {
						if steps.Add(1) != step {
							return nil
						}
						if errors.Is(cause, syscall.ENOSPC) {
							return cause
						}
						cancel()
						return nil
					}}))
					cancel()
					if f.wantNoOrphans(); err == nil {
						want(t, "several steps failed first", step > 2, true)
						return
					}
					want(t, fmt.Sprint("the cause is in ", err), errors.Is(err, cause), true)
					want(t, "version", f.snap().Version(), 1)
				}
			})
		}
	}
}

func TestAnUnknownOutcomeKeepsTheFiles(t *testing.T) {
	f := newTable(t, "v int", withVectors, withFeed)
	f.append("v 1 2")
	var written []string
	store := &faultyStore{}
	store.fault = func(name string) error {
		if strings.HasSuffix(name, ".json") {
			store.down.Store(true)
			return syscall.EIO
		}
		written = append(written, name)
		return nil
	}
	_, err := f.through(store).delete("v = 1")
	want(t, fmt.Sprint("unknown: ", err), errors.Is(err, txlog.ErrOutcomeUnknown), true)
	want(t, "a vector file and a change file", len(written), 2)
	for _, name := range written {
		_, err := f.Store.Stat(t.Context(), name)
		must(t, err)
	}
}
