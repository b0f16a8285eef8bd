package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/served"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/tabletest"
	"github.com/deltafs/deltafs/txlog"
)

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// fixture is a table that a test changes action by action.
type fixture struct {
	testing.TB
	dir    string
	table  *table.Table
	snap   *txlog.Snapshot
	memory *Memory
	files  int
}

func openFixture(t testing.TB, dir string) *fixture {
	f := &fixture{TB: t, dir: dir, table: tabletest.Open(t, dir), memory: new(Memory)}
	f.snap, _ = f.table.Log.Latest(t.Context()) // nil while there is no table
	return f
}

func newFixture(t testing.TB, ddl string, partitionBy ...string) *fixture {
	dir := filepath.Join(t.TempDir(), "table")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	f := openFixture(t, dir)
	f.commit(&txlog.Transaction{Metadata: &txlog.Metadata{
		SchemaString: testkit.Schema(t, ddl).JSON(), PartitionColumns: partitionBy,
		Configuration: map[string]string{"delta.enableDeletionVectors": "true"},
	}})
	return f
}

func (f *fixture) commit(tx *txlog.Transaction) {
	f.Helper()
	f.snap = must(f.table.Log.Commit(f.Context(), f.snap, tx))(f)
}

func (f *fixture) setSchema(ddl string) {
	metadata := f.snap.Metadata().Clone()
	metadata.SchemaString = testkit.Schema(f, ddl).JSON()
	f.commit(&txlog.Transaction{Metadata: metadata})
}

// store writes a data file that no commit names yet.
func (f *fixture) store(ddl string, partitionValues map[string]string, rows ...[]any) *txlog.Add {
	f.Helper()
	f.files++
	add := tabletest.WriteFile(f.TB, f.dir, fmt.Sprintf("part-%d.snappy.parquet", f.files), testkit.Batch(f, testkit.Schema(f, ddl), rows...))
	add.PartitionValues = partitionValues
	return add
}

func (f *fixture) add(ddl string, partitionValues map[string]string, rows ...[]any) *txlog.Add {
	f.Helper()
	add := f.store(ddl, partitionValues, rows...)
	f.commit(&txlog.Transaction{Adds: []*txlog.Add{add}})
	return f.snap.File(add.Path)
}

func (f *fixture) deleteRows(add *txlog.Add, rows ...uint64) {
	f.Helper()
	again := *add
	again.DeletionVector = tabletest.WriteVector(f.TB, f.dir, roaring64.BitmapOf(rows...))
	f.commit(&txlog.Transaction{Adds: []*txlog.Add{&again}, Removes: []*txlog.Remove{add.Remove(time.Now(), true)}})
}

func (f *fixture) dataset(options Options) *Dataset {
	f.Helper()
	return must(New(f.table, f.snap, f.memory, options))(f)
}

// onlyFile returns the path and content of the latest version's one file.
func (f *fixture) onlyFile() (string, served.File) {
	f.Helper()
	d := f.dataset(Options{})
	paths := must(walk(d, ""))(f)
	if len(paths) != 1 {
		f.Fatalf("want one file, got %q", paths)
	}
	return paths[0], must(d.Lookup(paths[0]))(f).File
}

// walk lists the paths of all files under dir.
func walk(d *Dataset, dir string) (paths []string, err error) {
	entries, err := d.ReadDir(dir)
	for _, e := range entries {
		below := []string{path.Join(dir, e.Name)}
		if e.File == nil {
			if below, err = walk(d, below[0]); err != nil {
				break
			}
		}
		paths = append(paths, below...)
	}
	return paths, err
}

// readFile reads in pieces of an odd size, and holds the file to its stated size.
func readFile(t testing.TB, file served.File) ([]byte, error) {
	size, err := file.Size(t.Context())
	if err != nil {
		return nil, err
	}
	h, err := file.Open(t.Context())
	if err != nil {
		return nil, err
	}
	defer h.Close()
	var data []byte
	for piece := make([]byte, 9973); err == nil; {
		var n int
		n, err = h.ReadAt(t.Context(), piece, int64(len(data)))
		data = append(data, piece[:n]...)
	}
	if !errors.Is(err, io.EOF) || int64(len(data)) != size {
		return nil, fmt.Errorf("read %d of %d bytes: %w", len(data), size, err)
	}
	return data, nil
}

// rowsOf reads served files as a plain reader does, and sorts their rows.
func rowsOf(t testing.TB, files ...served.File) (rows []string) {
	t.Helper()
	for _, file := range files {
		data := must(readFile(t, file))(t)
		f := must(parquetio.Open(bytes.NewReader(data), int64(len(data))))(t)
		r := must(f.Read(parquetio.ReadOptions{Schema: must(f.Schema())(t)}))(t)
		for b, err := r.Next(); !errors.Is(err, io.EOF); b, err = r.Next() {
			rows = append(rows, testkit.Rows(must(b, err)(t))...)
		}
		r.Close()
	}
	slices.Sort(rows)
	return rows
}

// copyOut copies a dataset to dir.
func copyOut(t testing.TB, d *Dataset, dir string) error {
	paths, err := walk(d, "")
	if err != nil {
		return err
	}
	for _, name := range paths {
		data, err := readFile(t, must(d.Lookup(name))(t).File)
		if err != nil {
			return err
		}
		name = filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, data, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return nil
}
