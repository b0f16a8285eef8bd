package rowview

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scan"
)

// changePiece is the changed rows of one file, under the header of the changes.
type changePiece struct {
	file       changedFile
	projection *projection
	stamp      stamp
}

func (p changePiece) key() string {
	return digest(p.projection.key, p.stamp.version, p.stamp.micros, string(p.file.kind), fileKey(p.file.add), p.file.only.UniqueID())
}

func (p changePiece) weight() int64 { return p.file.add.Size }

func (p changePiece) open(ctx context.Context) (openPiece, error) {
	open := &openChange{changePiece: p}
	t, snap := p.projection.table, p.projection.snap
	if p.file.only != nil {
		var err error
		if open.only, err = p.newlyHidden(ctx); err != nil || open.only.IsEmpty() {
			return noRows, err
		}
	}
	options := scan.Options{Columns: p.projection.columns}
	if p.file.kind == fromFeed {
		options.Extra = changeFields[:1]
	}
	file, err := scan.OpenFile(ctx, t, snap, p.file.add, options)
	open.openFile = openFile{file}
	return open, err
}

var noRows = scanPiece(func(context.Context, emitFunc) error { return nil })

// newlyHidden returns the rows that are live in the file but not on the other side of the commit.
func (p changePiece) newlyHidden(ctx context.Context) (*roaring64.Bitmap, error) {
	other, err := scan.Deleted(ctx, p.projection.table, p.projection.snap, p.file.only)
	if err != nil || p.file.add.DeletionVector == nil {
		return other, err
	}
	own, err := scan.Deleted(ctx, p.projection.table, p.projection.snap, p.file.add.DeletionVector)
	if err != nil {
		return nil, err
	}
	return roaring64.AndNot(other, own), nil
}

type openChange struct {
	changePiece
	openFile
	only *roaring64.Bitmap // nil for all rows
}

func (c *openChange) read(ctx context.Context, part int, emit emitFunc) error {
	filled := batch.New(c.projection.output) // the columns that the file does not give
	out := &batch.Batch{Schema: filled.Schema, Columns: make([]*batch.Column, len(filled.Columns))}
	var subset rowSubset
	reader := c.reader(part)
	return reader.Each(ctx, func(b *batch.Batch) error {
		if c.only != nil {
			positions := reader.RowIndexes()
			if b = subset.of(b, func(row int) bool { return c.only.Contains(uint64(positions[row])) }); b.Len == 0 {
				return nil
			}
		}
		c.project(out, filled, b)
		return emit(out)
	})
}

func (c *openChange) project(out, filled, b *batch.Batch) {
	filled.Reset()
	out.Len = b.Len
	copy(out.Columns, filled.Columns)
	for i, k := range c.projection.from {
		if k >= 0 {
			out.Columns[i] = b.Columns[k]
		} else {
			out.Columns[i].AppendNulls(b.Len)
		}
	}
	tail := out.Columns[len(c.projection.from):]
	for range b.Len {
		tail[0].AppendString(string(c.changePiece.file.kind))
		tail[1].AppendInt(c.stamp.version)
		tail[2].AppendInt(c.stamp.micros)
	}
	if c.changePiece.file.kind == fromFeed {
		tail[0] = b.Columns[len(c.projection.columns)]
	}
}

// rowSubset copies some rows of batches that have one schema.
type rowSubset struct {
	rows []int32
	copy *batch.Batch
}

// of returns a batch that is valid until the next call.
func (s *rowSubset) of(b *batch.Batch, keep func(row int) bool) *batch.Batch {
	s.rows = s.rows[:0]
	for row := range b.Len {
		if keep(row) {
			s.rows = append(s.rows, int32(row))
		}
	}
	if len(s.rows) == b.Len {
		return b
	}
	if s.copy == nil {
		s.copy = batch.New(b.Schema)
	}
	s.copy.Reset()
	s.copy.AppendRows(b, s.rows)
	return s.copy
}
