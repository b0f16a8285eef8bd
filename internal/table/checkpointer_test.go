package table_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/checkpoint"
	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/local"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/tabletest"
	"github.com/deltafs/deltafs/txlog"
)

// slowStore holds up each checkpoint that has been started until resume is closed.
type slowStore struct {
	storage.Store
	started chan string
	resume  chan struct{}
}

func (s *slowStore) Sub(string) storage.Store { return s }

func (s *slowStore) Create(ctx context.Context, name string) (storage.Writer, error) {
	if strings.HasSuffix(name, ".checkpoint.parquet") {
		s.started <- name
		<-s.resume
	}
	return s.Store.Create(ctx, name)
}

type behindFixture struct {
	*tabletest.Fixture
	*slowStore
	checkpointer *table.Checkpointer
}

// newBehindFixture makes a table of some files, for which each commit makes a checkpoint due.
func newBehindFixture(t *testing.T, files int) behindFixture {
	f := tabletest.Create(t, testkit.Schema(t, "id long"), nil, map[string]string{"delta.checkpointInterval": "1"})
	tx := &txlog.Transaction{}
	for i := range files {
		tx.Adds = append(tx.Adds, &txlog.Add{Path: strconv.Itoa(i), Size: 1})
	}
	f.Commit(tx)
	disk, err := local.New(f.Dir, local.Options{})
	testkit.Must(t, err)
	store, checkpointer := &slowStore{disk, make(chan string, 10), make(chan struct{})}, table.NewCheckpointer()
	f.Table = (&table.Source{Store: store, Checkpointer: checkpointer, Logger: slog.New(slog.DiscardHandler)}).Table("")
	return behindFixture{f, store, checkpointer}
}

func (f behindFixture) add(path string) {
	tabletest.Commit(f.TB, f.Table, &txlog.Transaction{Adds: []*txlog.Add{{Path: path, Size: 1}}})
}

func (f behindFixture) requireCheckpoints(versions ...int64) {
	f.Helper()
	got, err := filepath.Glob(filepath.Join(f.Dir, "_delta_log", "*.checkpoint.*"))
	testkit.Must(f, err)
	var want []string
	for _, version := range versions {
		want = append(want, filepath.Join(f.Dir, checkpoint.Name(version)))
	}
	if !slices.Equal(got, want) {
		f.Fatalf("the checkpoints are %q, want %q", got, want)
	}
}

func TestSmallTableHasItsCheckpointWhenTheCommitReturns(t *testing.T) {
	f := newBehindFixture(t, 9_999)
	defer f.checkpointer.Close()
	close(f.resume)
	f.add("a")
	f.requireCheckpoints(2)
}

func TestLargeTableCommitsWhileItsCheckpointIsWritten(t *testing.T) {
	f := newBehindFixture(t, 10_000)
	f.add("a")
	<-f.started
	f.add("b")
	f.add("c")
	f.requireCheckpoints()
	close(f.resume)
	f.checkpointer.Close()
	f.requireCheckpoints(2, 4)

	fresh := tabletest.Open(t, f.Dir)
	if faults, err := fresh.Log.Check(t.Context()); len(faults) > 0 || err != nil || tabletest.Latest(t, fresh).NumFiles() != 10_003 {
		t.Fatal(faults, err)
	}
	f.add("after Close")
	f.requireCheckpoints(2, 4, 5)
}

func TestLateCheckpointStaysOutOfAnotherTablesLog(t *testing.T) {
	f := newBehindFixture(t, 10_000)
	f.add("a")
	<-f.started
	f.add("b")
	testkit.Must(t, os.RemoveAll(f.Dir))
	testkit.Must(t, os.Rename(tabletest.Create(t, testkit.Schema(t, "id long"), nil, nil).Dir, f.Dir))
	close(f.resume)
	f.checkpointer.Close()
	f.requireCheckpoints()
}
