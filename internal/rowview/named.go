package rowview

import (
	"context"
	"fmt"
	"io"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec/fixed"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/internal/viewdef"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Named describes snap as a named view shows it. The query's columns must stay as they are.
func Named(t *table.Table, snap *txlog.Snapshot, v *viewdef.View) (Spec, error) {
	out, err := v.Bind(snap.Schema())
	if err != nil {
		return Spec{}, err
	}
	layout := Layout{Format: v.Format, Dialect: v.Dialect, named: out}
	return Spec{table: t, snap: snap, kind: liveRows, Query: scan.Query{Columns: out.Needed, Where: v.Where}, Layout: layout}, nil
}

// namedEncoder computes and spells a named view's columns on their way to an encoder.
type namedEncoder struct {
	encoder
	name    string
	convert func(*batch.Batch) (*batch.Batch, error)
}

func (e namedEncoder) Write(b *batch.Batch) error {
	b, err := e.convert(b)
	if err == nil {
		err = e.encoder.Write(b)
	}
	if err != nil {
		return fmt.Errorf("view %s: %w", e.name, err)
	}
	return nil
}

// writeFixedHeader writes the names of the columns as a record.
func writeFixedHeader(w io.Writer, out *viewdef.Output) error {
	names := batch.New(out.Schema)
	for i, f := range out.Schema {
		names.Columns[i].AppendString(f.Name)
	}
	names.Len = 1
	e := fixed.NewEncoder(w, out.Fixed, make([]bool, len(out.Schema)))
	if err := e.Write(names); err != nil {
		return fmt.Errorf("view %s, in the header: %w", out.Name, err)
	}
	return e.Close()
}

// shown returns the columns of the file, given those of the content.
func (l Layout) shown(columns schema.Schema) schema.Schema {
	if l.named != nil {
		return l.named.Schema
	}
	return columns
}

// hasFixedRows reports whether the size of the view follows from its table's count of rows.
func (s Spec) hasFixedRows() bool {
	return s.Layout.Format == "fixed" && s.Query.Where == "" && s.Query.Limit == 0
}

// sizeFromLog returns -1 unless the view has fixed rows, and the log counts them all.
func (s Spec) sizeFromLog() int64 {
	if !s.hasFixedRows() {
		return -1
	}
	var records int64
	if s.Layout.Dialect.Header {
		records++
	}
	for add := range s.snap.UnorderedFiles() {
		rows, ok := scan.LiveRows(add)
		if records += rows; !ok || rows < 0 || records < 0 || records > maxRecords {
			return -1
		}
	}
	return records * int64(s.Layout.named.Fixed.RecordSize())
}

// maxRecords keeps a size from overflowing.
const maxRecords = 1 << 42

// countedPiece is a data file whose count of rows in the log may have been given out as a size.
type countedPiece struct{ filePiece }

func (p countedPiece) open(ctx context.Context) (openPiece, error) {
	open, err := p.filePiece.open(ctx)
	if err != nil {
		return nil, err
	}
	stored := open.(openFile).file.NumRows()
	if logged, ok := p.add.NumRecords(); ok && logged != stored {
		open.close()
		return nil, fmt.Errorf("data file %s has %d rows, but the log says %d", p.add.Path, stored, logged)
	}
	return open, nil
}
