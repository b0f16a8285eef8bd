package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/served"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/tabletest"
	"github.com/deltafs/deltafs/txlog"
)

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		testkit.Must(t, err)
		return value
	}
}

// fixture is a table with the memory that its datasets share.
type fixture struct {
	*tabletest.Fixture
	memory *Memory
	files  int
}

func openFixture(t testing.TB, dir string) *fixture {
	tbl := tabletest.Open(t, dir)
	return &fixture{Fixture: &tabletest.Fixture{TB: t, Dir: dir, Table: tbl, Snap: must(tbl.Log.Latest(t.Context()))(t)}, memory: new(Memory)}
}

func newFixture(t testing.TB, ddl string, partitionBy ...string) *fixture {
	properties := map[string]string{"delta.enableDeletionVectors": "true"}
	return &fixture{Fixture: tabletest.Create(t, testkit.Schema(t, ddl), partitionBy, properties), memory: new(Memory)}
}

func (f *fixture) setSchema(ddl string) {
	metadata := f.Snap.Metadata().Clone()
	metadata.SchemaString = testkit.Schema(f, ddl).JSON()
	f.Commit(&txlog.Transaction{Metadata: metadata})
}

// store writes a data file that no commit names yet.
func (f *fixture) store(ddl string, partitionValues map[string]string, rows ...[]any) *txlog.Add {
	f.Helper()
	f.files++
	add := tabletest.WriteFile(f.TB, f.Dir, fmt.Sprintf("part-%d.snappy.parquet", f.files), testkit.Batch(f, testkit.Schema(f, ddl), rows...))
	add.PartitionValues = partitionValues
	return add
}

func (f *fixture) add(ddl string, partitionValues map[string]string, rows ...[]any) *txlog.Add {
	f.Helper()
	add := f.store(ddl, partitionValues, rows...)
	f.Commit(&txlog.Transaction{Adds: []*txlog.Add{add}})
	return f.Snap.File(add.Path)
}

func (f *fixture) deleteRows(add *txlog.Add, rows ...uint64) {
	f.Helper()
	again := *add
	again.DeletionVector = tabletest.WriteVector(f.TB, f.Dir, roaring64.BitmapOf(rows...))
	f.Commit(&txlog.Transaction{Adds: []*txlog.Add{&again}, Removes: []*txlog.Remove{add.Remove(time.Now(), true)}})
}

func (f *fixture) dataset(options Options) *Dataset {
	f.Helper()
	return must(New(f.Table, f.Snap, f.memory, options))(f)
}

// onlyFile returns the path and content of the latest version's one file.
func (f *fixture) onlyFile() (string, served.File) {
	f.Helper()
	d := f.dataset(Options{})
	paths := walk(f, d, "")
	if len(paths) != 1 {
		f.Fatalf("want one file, got %q", paths)
	}
	return paths[0], must(d.Lookup(paths[0]))(f).File
}

// walk lists the paths of all files under dir.
func walk(t testing.TB, d *Dataset, dir string) (paths []string) {
	for _, e := range must(d.ReadDir(dir))(t) {
		if name := path.Join(dir, e.Name); e.File == nil {
			paths = append(paths, walk(t, d, name)...)
		} else {
			paths = append(paths, name)
		}
	}
	return paths
}

// readFile reads in pieces of an odd size, and holds the file to its stated size.
func readFile(t testing.TB, file served.File) ([]byte, error) {
	size, err := file.Size(t.Context())
	if err != nil {
		return nil, err
	}
	data, err := tabletest.ReadAll(file, 9973)
	if err == nil && int64(len(data)) != size {
		return nil, fmt.Errorf("read %d of %d bytes", len(data), size)
	}
	return data, err
}

// rowsOf reads served files as a plain reader does, and sorts their rows.
func rowsOf(t testing.TB, files ...served.File) (rows []string) {
	t.Helper()
	for _, file := range files {
		data := must(readFile(t, file))(t)
		f := must(parquetio.Open(bytes.NewReader(data), int64(len(data))))(t)
		testkit.Must(t, f.Each(t.Context(), parquetio.ReadOptions{Schema: must(f.Schema())(t)}, func(b *batch.Batch, _ int64) error {
			rows = append(rows, testkit.Rows(b)...)
			return nil
		}))
	}
	slices.Sort(rows)
	return rows
}

// copyOut copies a dataset to dir.
func copyOut(t testing.TB, d *Dataset, dir string) {
	for _, name := range walk(t, d, "") {
		data := must(readFile(t, must(d.Lookup(name))(t).File))(t)
		name = filepath.Join(dir, name)
		testkit.Must(t, errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, data, 0o600)))
	}
}
