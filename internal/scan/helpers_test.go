package scan

import (
	"testing"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog"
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

// sequence returns n rows of one column, id, counting from first.
func sequence(t testing.TB, first, n int64) *batch.Batch {
	b := batch.New(testkit.Schema(t, "id long"))
	for ; int64(b.Len) < n; b.Len++ {
		b.Columns[0].AppendInt(first + int64(b.Len))
	}
	return b
}
