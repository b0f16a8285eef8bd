package scan

import (
	"errors"
	"io"
	"testing"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func collect(t testing.TB, tbl *table.Table, snap *txlog.Snapshot, q Query) (*batch.Batch, error) {
	columns, err := Select(snap.Schema(), q.Columns)
	if err != nil {
		return nil, err
	}
	all := batch.New(columns)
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
		for r := f.Read(part); ; {
			b, err := r.Next()
			if errors.Is(err, io.EOF) {
				break
			}
			must(t, err)
			all.AppendRange(b, 0, b.Len)
		}
	}
	return all
}
