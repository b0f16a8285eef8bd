package scan

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/tabletest"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

var must = testkit.Must

func collect(t testing.TB, tbl *table.Table, snap *txlog.Snapshot, q Query) (*batch.Batch, error) {
	selection, err := Select(snap.Schema(), q)
	if err != nil {
		return nil, err
	}
	all := batch.New(selection.Output)
	return all, Rows(t.Context(), tbl, snap, q, func(b *batch.Batch) error {
		all.AppendRange(b, 0, b.Len)
		return nil
	})
}

// fileRows reads one file, part by part.
func fileRows(t testing.TB, tbl *table.Table, snap *txlog.Snapshot, add *txlog.Add, opts Options) *batch.Batch {
	t.Helper()
	f, err := OpenFile(t.Context(), tbl, snap, add, opts)
	must(t, err)
	defer f.Close()
	all := batch.New(f.Schema())
	for part := range f.Parts() {
		must(t, f.Read(part).Each(t.Context(), func(b *batch.Batch) error {
			all.AppendRange(b, 0, b.Len)
			return nil
		}))
	}
	return all
}

// fixture is a table that a test builds file by file.
type fixture struct {
	t     testing.TB
	dir   string
	table *table.Table
	snap  *txlog.Snapshot
}

func newFixture(t testing.TB, s schema.Schema, partitionBy []string, properties map[string]string) *fixture {
	f := &fixture{t: t, dir: filepath.Join(t.TempDir(), "table")}
	must(t, os.Mkdir(f.dir, 0o755))
	f.table = tabletest.Open(t, f.dir)
	f.commit(&txlog.Transaction{Metadata: &txlog.Metadata{SchemaString: s.JSON(), PartitionColumns: partitionBy, Configuration: properties}})
	return f
}

func (f *fixture) commit(tx *txlog.Transaction) {
	tx.Operation = "WRITE"
	var err error
	f.snap, err = f.table.Log.Commit(f.t.Context(), f.snap, tx)
	must(f.t, err)
}

// store writes a data file, and returns an action that is not yet committed.
func (f *fixture) store(name string, rows *batch.Batch) *txlog.Add {
	return tabletest.WriteFile(f.t, f.dir, name, rows)
}

// sequence returns n rows of one column, id, counting from first.
func sequence(t testing.TB, first, n int64) *batch.Batch {
	b := batch.New(testkit.Schema(t, "id long"))
	for ; int64(b.Len) < n; b.Len++ {
		b.Columns[0].AppendInt(first + int64(b.Len))
	}
	return b
}
