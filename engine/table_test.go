package engine

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/deltafs/deltafs/checkpoint"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

func createNested(t *testing.T, dir string) *Table {
	def := Definition{Schema: testkit.Schema(t, "n int default 1, s struct<a: int>")}
	table, err := Create(t.Context(), dir, def, Options{CacheDir: t.TempDir()})
	testkit.Must(t, err)
	return table
}

func TestCloseEndsOnlyTheTablesOwnBackgroundWork(t *testing.T) {
	created := createNested(t, t.TempDir())
	opened, err := Open(t.Context(), created.Location(), Options{CacheDir: t.TempDir()})
	testkit.Must(t, err)
	for _, table := range []*Table{created, opened} {
		started, ended := make(chan context.Context), make(chan error)
		go func() {
			_, err := table.table.Cache.Fill(t.Context(), "key", func(ctx context.Context, _ *os.File) error {
				started <- ctx
				<-ctx.Done()
				return ctx.Err()
			})
			ended <- err
		}()
		work := <-started
		testkit.Must(t, table.owned.Table("").Close())
		testkit.Must(t, work.Err())
		testkit.Must(t, table.Close())
		if work.Err() == nil || <-ended == nil {
			t.Error("the work goes on")
		}
	}
}

func TestADamagedLogIsErrCorrupt(t *testing.T) {
	table := createNested(t, t.TempDir())
	testkit.Must(t, os.WriteFile(table.Location()+"/_delta_log/00000000000000000001.json", []byte("not JSON\n"), 0o600))
	testkit.WantError(t, testkit.ErrOf(table.Latest(t.Context())), ErrCorrupt)
}

func TestChangingASchemaLeavesItsSnapshotAlone(t *testing.T) {
	table := createNested(t, t.TempDir())
	logged, err := txlog.New(table.table.Store, checkpoint.Reader{}, txlog.Options{}).Latest(t.Context())
	testkit.Must(t, err)
	for _, get := range []func() schema.Schema{table.Cached().Schema, logged.Schema} {
		want, columns := get().JSON(), get()
		columns[0].Name, columns[1].Type.Fields[0].Name = "x", "y"
		columns[0].Metadata["CURRENT_DEFAULT"][1] = '2'
		if got := get().JSON(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	read, err := table.owned.Table("").Latest(t.Context())
	testkit.Must(t, err)
	for _, inner := range []*txlog.Snapshot{table.Cached().snap, read.snap} {
		if n := testing.AllocsPerRun(10, func() { inner.Schema() }); n > 0 {
			t.Errorf("the engine's own use of the schema takes %v allocations", n)
		}
	}
}

func TestAnExcludedDirectoryIsMissingToOneSourceOnly(t *testing.T) {
	root := t.TempDir()
	createNested(t, filepath.Join(root, "excluded"))
	testkit.Must(t, os.Symlink("excluded", filepath.Join(root, "link")))
	for want, excluded := range map[error][]string{fs.ErrNotExist: {filepath.Join(root, "excluded")}, nil: nil} {
		source, err := OpenSource(t.Context(), root, Options{CacheDir: t.TempDir(), ExcludePaths: excluded})
		testkit.Must(t, err)
		for _, dir := range []string{"excluded", "link"} {
			if _, err := source.Kind(t.Context(), dir); !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %v", dir, err, want)
			}
		}
	}
}
