// Package scan reads the rows of a snapshot: it skips files by their partition
// values and statistics, maps stored columns to logical ones, fills in partition
// values and row ids, and drops deleted rows.
package scan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/dv"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/partition"
	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// A row group is cut into equal parts of at most this size. Each cut costs the
// pages that straddle it, so parts are much larger than pages. Cached indexes of
// rendered rows depend on where the cuts fall.
const (
	maxPartRows  = 256 << 10
	maxPartBytes = 16 << 20
	minPartRows  = 1 << 10
)

// Options says which columns of a file to read. Batches hold Columns, then
// Extra, then the row ids.
type Options struct {
	// Columns are fields of the snapshot's schema, partition columns included. Nil means all.
	Columns schema.Schema
	// Extra are stored columns that column mapping does not cover, such as _change_type.
	Extra schema.Schema
	// RowIDs adds two long columns: each row's stable id and its commit version.
	// They are null where the table does not track rows.
	RowIDs bool
	// KeepDeleted ignores the file's deletion vector.
	KeepDeleted bool
	// Filter, if set, leaves out the row groups whose statistics prove that no row matches.
	Filter *Filter
}

// File is an open data or change file. Its parts may be read concurrently.
type File struct {
	ctx     context.Context
	hold    *parallel.Hold // for the footer
	add     *txlog.Add
	object  storage.Reader
	parquet *parquetio.File
	deleted *roaring64.Bitmap // nil if no row is dropped
	parts   []part
	groups  []int // the row groups that may hold wanted rows, in order

	schema    schema.Schema
	constants []*batch.Column // for each column of schema, its partition value or nil
	stored    schema.Schema   // the other columns
	mapping   schema.Mapping
	rowIDs    bool
}

// part is a range of the rows of one row group.
type part struct {
	group      int
	skip, rows int64
}

// OpenFile reads the footer and deletion vector of a file, which need not be
// live in the snapshot. Reading works until ctx ends or the file is closed.
func OpenFile(ctx context.Context, t *table.Table, snap *txlog.Snapshot, add *txlog.Add, opts Options) (*File, error) {
	f := &File{ctx: ctx, hold: parallel.NewHold(ctx), add: add, mapping: snap.Mapping(), rowIDs: opts.RowIDs}
	if err := f.planColumns(snap, opts); err != nil {
		return nil, f.annotate(err)
	}
	var err error
	if f.object, err = t.OpenFile(ctx, snap, add.Path, add.Size); err != nil {
		return nil, f.annotate(err)
	}
	if err = f.readFooter(snap); err == nil && !opts.KeepDeleted {
		err = f.loadDeleted(t, snap)
	}
	if err != nil {
		_ = f.Close()
		return nil, f.annotate(err)
	}
	f.cutParts()
	f.groups = opts.Filter.rowGroups(add, f.parquet)
	return f, nil
}

func (f *File) readFooter(snap *txlog.Snapshot) (err error) {
	if err := f.hold.Raise(parquetio.SchemaMemory(snap.Schema())); err != nil {
		return err
	}
	if f.parquet, err = parquetio.Open(f.object, f.object.Size()); err != nil {
		return err
	}
	return f.hold.Raise(f.parquet.Memory())
}

func (f *File) annotate(err error) error { return fmt.Errorf("data file %s: %w", f.add.Path, err) }

func (f *File) planColumns(snap *txlog.Snapshot, opts Options) error {
	columns := opts.Columns
	if columns == nil {
		columns = snap.Schema()
	}
	f.schema = slices.Concat(columns, opts.Extra)
	f.constants = make([]*batch.Column, len(f.schema))
	for i, field := range f.schema {
		if i >= len(columns) || !isPartition(snap, field.Name) {
			f.stored = append(f.stored, field)
			continue
		}
		var err error
		if f.constants[i], err = partitionValue(f.add, field, f.mapping); err != nil {
			return err
		}
	}
	if opts.RowIDs {
		f.planTracking("_row_id", snap.Property(deltakey.RowIDColumn))
		f.planTracking("_row_commit_version", snap.Property(deltakey.RowVersionColumn))
	}
	return nil
}

// planTracking adds a column of row ids or versions, which files may hold under storedName.
func (f *File) planTracking(name, storedName string) {
	long := schema.Type{Kind: schema.Long}
	stored := schema.Field{Name: storedName, Type: long}
	if storedName == "" {
		stored.Type = schema.Type{Kind: schema.Void}
	}
	f.schema = append(f.schema, schema.Field{Name: name, Type: long, Nullable: true})
	f.constants, f.stored = append(f.constants, nil), append(f.stored, stored)
}

func isPartition(snap *txlog.Snapshot, name string) bool {
	return slices.ContainsFunc(snap.PartitionColumns(), func(column string) bool { return strings.EqualFold(column, name) })
}

// partitionValue returns a file's value of a partition column, as one row.
func partitionValue(add *txlog.Add, field schema.Field, mapping schema.Mapping) (*batch.Column, error) {
	value, err := partition.Parse(partition.Lookup(add.PartitionValues, field.StoredName(mapping)), field.Type)
	if err != nil {
		return nil, fmt.Errorf("partition column %s: %w", field.Name, err)
	}
	return value, nil
}

func (f *File) loadDeleted(t *table.Table, snap *txlog.Snapshot) error {
	if f.add.DeletionVector == nil {
		return nil
	}
	deleted, err := Deleted(f.ctx, t, snap, f.add.DeletionVector)
	switch {
	case err != nil || deleted.IsEmpty():
		return err
	case deleted.Maximum() >= uint64(f.NumRows()):
		return fmt.Errorf("%w: it deletes row %d of a file of %d rows", dv.ErrInvalid, deleted.Maximum(), f.NumRows())
	}
	f.deleted = deleted
	return nil
}

// Deleted returns the positions of the rows that a deletion vector deletes. For a nil vector there are none.
func Deleted(ctx context.Context, t *table.Table, snap *txlog.Snapshot, vector *txlog.DeletionVector) (*roaring64.Bitmap, error) {
	if vector == nil {
		return roaring64.New(), nil
	}
	desc := dv.Descriptor(*vector)
	path, onDisk, err := desc.Path()
	if err != nil {
		return nil, err
	}
	if !onDisk {
		return dv.Read(desc, nil)
	}
	object, err := t.OpenFile(ctx, snap, path, -1)
	if err != nil {
		return nil, fmt.Errorf("deletion vector: %w", err)
	}
	defer object.Close()
	return dv.Read(desc, object)
}

func (f *File) cutParts() {
	for group := range f.parquet.NumRowGroups() {
		rows := f.parquet.RowGroupRows(group)
		if rows == 0 {
			continue
		}
		bySize := min(divideUp(f.parquet.RowGroupBytes(group), maxPartBytes), rows/minPartRows)
		each := divideUp(rows, max(divideUp(rows, maxPartRows), bySize))
		for skip := int64(0); skip < rows; skip += each {
			f.parts = append(f.parts, part{group: group, skip: skip, rows: min(each, rows-skip)})
		}
	}
}

func divideUp(a, b int64) int64 { return (a + b - 1) / b }

// Schema returns the columns of the file's batches.
func (f *File) Schema() schema.Schema { return f.schema }

// NumRows returns the number of stored rows, deleted ones included.
func (f *File) NumRows() int64 { return f.parquet.NumRows() }

// Parts returns the number of row ranges, of bounded size and in row order, that can be
// read independently. They depend only on the file's bytes. An empty file has none.
func (f *File) Parts() int { return len(f.parts) }

// PartRows returns the position in the file of a part's first row, and its number of stored rows.
func (f *File) PartRows(part int) (first, rows int64) {
	p := f.parts[part]
	return f.parquet.RowGroupStart(p.group) + p.skip, p.rows
}

// Close closes the file. Its readers fail from then on.
func (f *File) Close() error {
	f.hold.Release()
	return f.object.Close()
}
