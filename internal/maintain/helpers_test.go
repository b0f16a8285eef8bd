package maintain

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/tabletest"
	"github.com/deltafs/deltafs/internal/write"
	"github.com/deltafs/deltafs/txlog"
)

const (
	week     = 7 * 24 * time.Hour
	tableAge = 10 * week
)

var now = VacuumOptions{Retain: new(time.Duration(0)), Force: true}

// A fixture is a table of (id, name) in a temporary directory.
type fixture struct {
	*testing.T
	dir   string
	table *table.Table
}

func openFixture(t *testing.T, dir string) *fixture {
	f := &fixture{T: t, table: tabletest.Open(t, dir)}
	f.dir = f.table.URL
	return f
}

func newFixture(t *testing.T, properties map[string]string) *fixture {
	f := openFixture(t, t.TempDir())
	metadata := &txlog.Metadata{SchemaString: testkit.Schema(t, "id bigint, name string").JSON(), Configuration: properties}
	metadata.CreatedTime = time.Now().Add(-tableAge).UnixMilli()
	_, err := f.table.Commit(t.Context(), nil, &txlog.Transaction{Metadata: metadata})
	f.check(err)
	return f
}

func (f *fixture) check(err error) {
	f.Helper()
	testkit.Must(f, err)
}

func (f *fixture) latest() *txlog.Snapshot { return tabletest.Latest(f, f.table) }

func (f *fixture) commit(tx *txlog.Transaction) { tabletest.Commit(f, f.table, tx) }

// put makes a file of one byte, last modified some time ago.
func (f *fixture) put(name string, age time.Duration) {
	f.Helper()
	path := filepath.Join(f.dir, name)
	f.check(os.MkdirAll(filepath.Dir(path), 0o777))
	f.check(os.WriteFile(path, []byte{0}, 0o666))
	f.age(name, age)
}

func (f *fixture) age(name string, age time.Duration) {
	f.check(os.Chtimes(filepath.Join(f.dir, name), time.Time{}, time.Now().Add(-age)))
}

// appendRows commits one real data file.
func (f *fixture) appendRows(rows ...[]any) *txlog.Add {
	f.Helper()
	files := write.NewFiles(f.Context(), f.table, rules.ShapeOf(f.latest()), write.FilesOptions{DataChange: true})
	f.check(files.Write(testkit.Batch(f, f.latest().Schema(), rows...)))
	adds, err := files.Close()
	f.check(err)
	f.commit(&txlog.Transaction{Adds: adds})
	return f.latest().File(adds[0].Path)
}

// deleteRows gives a live file a new deletion vector, and returns the vector's file.
func (f *fixture) deleteRows(path string, rows ...uint64) string {
	f.Helper()
	old := f.latest().File(path)
	add := *old
	add.DeletionVector = tabletest.WriteVector(f.T, f.dir, roaring64.BitmapOf(rows...))
	f.commit(&txlog.Transaction{Adds: []*txlog.Add{&add}, Removes: []*txlog.Remove{old.Remove(time.Now(), true)}})
	names, err := filesOf(path, add.DeletionVector)
	f.check(err)
	return names[1]
}

func (f *fixture) rows(snap *txlog.Snapshot) (rows []string) {
	f.Helper()
	f.check(scan.Rows(f.Context(), f.table, snap, scan.Query{}, func(b *batch.Batch) error {
		rows = append(rows, testkit.Rows(b)...)
		return nil
	}))
	return rows
}

// stored lists everything in the table's directory but its log.
func (f *fixture) stored() (names []string) {
	f.check(fs.WalkDir(os.DirFS(f.dir), ".", func(name string, _ fs.DirEntry, err error) error {
		if name != "." && !strings.HasPrefix(name, deltakey.LogDir) {
			names = append(names, name)
		}
		return err
	}))
	return names
}

// vacuum checks that exactly the given files go.
func (f *fixture) vacuum(opts VacuumOptions, want ...string) {
	f.Helper()
	got, err := Vacuum(f.Context(), f.table, opts)
	f.check(err)
	if slices.Sort(want); !slices.Equal(got.Files, want) {
		f.Fatalf("vacuum took %q, want %q", got.Files, want)
	}
	for _, name := range want {
		if _, err := os.Lstat(filepath.Join(f.dir, name)); (err == nil) != opts.DryRun {
			f.Fatalf("%s after the vacuum: %v", name, err)
		}
	}
}

func adds(paths ...string) *txlog.Transaction {
	tx := &txlog.Transaction{}
	for _, path := range paths {
		tx.Adds = append(tx.Adds, &txlog.Add{Path: path, Size: 1, DataChange: true})
	}
	return tx
}

func removes(ago time.Duration, paths ...string) *txlog.Transaction {
	tx := &txlog.Transaction{}
	for _, add := range adds(paths...).Adds {
		tx.Removes = append(tx.Removes, add.Remove(time.Now().Add(-ago), true))
	}
	return tx
}
