package scan

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/parquetio"
)

// Reader reads the rows of a file, or of one part, once.
type Reader struct {
	file     *File
	options  parquetio.ReadOptions
	position int64 // in the file, of the first stored row of the last batch

	deleted  roaring64.IntPeekable64
	filtered bool    // some stored rows of the last batch were dropped
	kept     []int32 // if so, the others
	indexes  []int64

	out   batch.Batch
	owned []*batch.Column // for each column, the reader's own copy where it needs one
}

// Read returns a reader of one part.
func (f *File) Read(part int) *Reader {
	p := f.parts[part]
	if _, wanted := slices.BinarySearch(f.groups, p.group); !wanted {
		return f.read(parquetio.ReadOptions{RowGroups: []int{}})
	}
	return f.read(parquetio.ReadOptions{RowGroups: []int{p.group}, SkipRows: p.skip, MaxRows: p.rows})
}

// ReadAll returns a reader of all the parts in turn, which costs less than one reader for each.
func (f *File) ReadAll() *Reader { return f.read(parquetio.ReadOptions{RowGroups: f.groups}) }

func (f *File) read(opts parquetio.ReadOptions) *Reader {
	opts.Schema, opts.Mapping, opts.Budgeted = f.stored, f.mapping, true
	r := &Reader{file: f, options: opts, owned: make([]*batch.Column, len(f.schema))}
	r.out = batch.Batch{Schema: f.schema, Columns: make([]*batch.Column, len(f.schema))}
	if f.deleted != nil {
		r.deleted = f.deleted.Iterator()
	}
	return r
}

// Each hands every batch to visit until either fails or ctx ends. A batch is
// never empty. It is read-only, and valid until visit returns.
func (r *Reader) Each(ctx context.Context, visit func(*batch.Batch) error) error {
	var stopped error // by no fault of the file
	err := r.file.parquet.Each(ctx, r.options, func(stored *batch.Batch, position int64) error {
		r.position = position
		if stopped = r.file.ctx.Err(); stopped == nil && r.keepLive(stored.Len) > 0 {
			r.fill(stored)
			stopped = visit(&r.out)
		}
		return stopped
	})
	if err != nil && stopped == nil && ctx.Err() == nil {
		return r.file.annotate(err)
	}
	return err
}

// keepLive picks the rows of a stored batch that are not deleted, and counts them.
func (r *Reader) keepLive(rows int) int {
	r.filtered, r.kept, r.indexes, r.out.Len = false, r.kept[:0], r.indexes[:0], rows
	if r.deleted == nil {
		return rows
	}
	first, next := uint64(r.position), 0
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
	for _, index := range r.RowIndexes() {
		switch row := int(index - r.position); {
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
	for i := range r.indexes {
		if r.filtered {
			r.indexes[i] = r.position + int64(r.kept[i])
		} else {
			r.indexes[i] = r.position + int64(i)
		}
	}
	return r.indexes
}
