package scan

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/parquetio"
)

// Reader yields the rows of a file, or of one part. It releases its memory at
// the end or on an error, so only one that is left early needs Close.
type Reader struct {
	file    *File
	parquet *parquetio.Reader
	err     error

	deleted  roaring64.IntPeekable64
	filtered bool    // some stored rows of the last batch were dropped
	kept     []int32 // if so, the others
	indexes  []int64

	out   batch.Batch
	owned []*batch.Column // for each column, the reader's own copy where it needs one
}

// Read returns a reader of one part. Any error comes from its Next.
func (f *File) Read(part int) *Reader {
	p := f.parts[part]
	return f.read(parquetio.ReadOptions{RowGroups: []int{p.group}, SkipRows: p.skip, MaxRows: p.rows})
}

// ReadAll returns a reader of all the parts in turn, which costs less than one reader for each.
func (f *File) ReadAll() *Reader { return f.read(parquetio.ReadOptions{}) }

func (f *File) read(opts parquetio.ReadOptions) *Reader {
	r := &Reader{file: f, owned: make([]*batch.Column, len(f.schema))}
	r.out = batch.Batch{Schema: f.schema, Columns: make([]*batch.Column, len(f.schema))}
	opts.Schema, opts.Mapping = f.stored, f.mapping
	var err error
	if r.parquet, err = f.parquet.Read(opts); err != nil {
		r.err = f.annotate(err)
	}
	if f.deleted != nil {
		r.deleted = f.deleted.Iterator()
	}
	return r
}

// Next returns the next batch, which is never empty, or io.EOF. The batch is
// read-only, and valid until the next call to Next or Close.
func (r *Reader) Next() (*batch.Batch, error) {
	for r.err == nil {
		if err := r.file.ctx.Err(); err != nil {
			r.end(err)
			break
		}
		stored, err := r.parquet.Next()
		switch {
		case errors.Is(err, io.EOF):
			r.end(io.EOF)
		case err != nil:
			r.end(r.file.annotate(err))
		case r.keepLive(stored.Len) > 0:
			r.fill(stored)
			return &r.out, nil
		}
	}
	return nil, r.err
}

// Each hands every batch to visit until either fails or ctx ends, and closes the reader.
func (r *Reader) Each(ctx context.Context, visit func(*batch.Batch) error) error {
	defer r.Close()
	for ctx.Err() == nil {
		b, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(b)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// Close releases the reader's memory, and with it the last batch.
func (r *Reader) Close() { r.end(fs.ErrClosed) }

func (r *Reader) end(err error) {
	if r.err == nil {
		r.err = err
		_ = r.parquet.Close()
	}
}

// keepLive picks the rows of a stored batch that are not deleted, and counts them.
func (r *Reader) keepLive(rows int) int {
	r.filtered, r.kept, r.indexes, r.out.Len = false, r.kept[:0], r.indexes[:0], rows
	if r.deleted == nil {
		return rows
	}
	first, next := uint64(r.parquet.Position()), 0
	r.deleted.AdvanceIfNeeded(first)
	for r.deleted.HasNext() && r.deleted.PeekNext() < first+uint64(rows) {
		gone := int(r.deleted.Next() - first)
		r.filtered, r.kept, next = true, appendRange(r.kept, next, gone), gone+1
	}
	if r.filtered {
		r.kept = appendRange(r.kept, next, rows)
		r.out.Len = len(r.kept)
	}
	return r.out.Len
}

func appendRange(rows []int32, from, to int) []int32 {
	for row := from; row < to; row++ {
		rows = append(rows, int32(row))
	}
	return rows
}

func (r *Reader) fill(stored *batch.Batch) {
	f, columns := r.file, stored.Columns
	for i, constant := range f.constants {
		if constant != nil {
			if own := r.own(i); own.Len >= r.out.Len {
				own.Truncate(r.out.Len)
			} else {
				own.AppendRepeat(constant, 0, r.out.Len-own.Len)
			}
			continue
		}
		column := columns[0]
		columns = columns[1:]
		switch {
		case f.rowIDs && i == len(f.schema)-2:
			r.fillTracking(r.own(i), column, f.add.BaseRowID, 1)
		case f.rowIDs && i == len(f.schema)-1:
			r.fillTracking(r.own(i), column, f.add.DefaultRowCommitVersion, 0)
		case r.filtered:
			own := r.own(i)
			own.Reset()
			own.AppendRows(column, r.kept)
		default:
			r.out.Columns[i] = column
		}
	}
}

// own puts the reader's copy of column i into the batch, and returns it.
func (r *Reader) own(i int) *batch.Column {
	if r.owned[i] == nil {
		r.owned[i] = batch.NewColumn(r.out.Schema[i].Type)
	}
	r.out.Columns[i] = r.owned[i]
	return r.owned[i]
}

// fillTracking takes each row's stored value, or else base plus step for each row before it in the file.
func (r *Reader) fillTracking(dst, stored *batch.Column, base *int64, step int64) {
	dst.Reset()
	first := r.parquet.Position()
	for _, index := range r.RowIndexes() {
		switch row := int(index - first); {
		case !stored.IsNull(row):
			dst.AppendInt(stored.Ints[row])
		case base != nil:
			dst.AppendInt(*base + step*index)
		default:
			dst.AppendNull()
		}
	}
}

// RowIndexes returns the position in the file of each row of the last batch.
func (r *Reader) RowIndexes() []int64 {
	if len(r.indexes) == r.out.Len {
		return r.indexes
	}
	r.indexes = slices.Grow(r.indexes, r.out.Len)[:r.out.Len]
	first := r.parquet.Position()
	for i := range r.indexes {
		if r.filtered {
			r.indexes[i] = first + int64(r.kept[i])
		} else {
			r.indexes[i] = first + int64(i)
		}
	}
	return r.indexes
}
