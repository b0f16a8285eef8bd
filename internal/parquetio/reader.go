package parquetio

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/txlog/schema"
)

const (
	// DefaultBatchRows is what a ReadOptions.BatchRows of zero means.
	DefaultBatchRows = 4096
	// targetBatchBytes ends a batch of wide or long rows early.
	targetBatchBytes = 8 << 20
	// minColumnBytes is the least that one column may add to a batch in a step.
	minColumnBytes = 16 << 10
)

// ReadOptions says which rows and columns to read, and as what.
type ReadOptions struct {
	// Schema is the wanted columns; with none, batches only count rows. Fields match
	// the file's without regard to case, at any depth. Those that it lacks are null.
	Schema  schema.Schema
	Mapping schema.Mapping
	// RowGroups lists the row groups to read, in order. Nil means all.
	RowGroups []int
	// SkipRows is the number of their rows to pass over.
	SkipRows int64
	// MaxRows is the most rows to read after those. Zero means all.
	MaxRows int64
	// BatchRows is the most rows in a batch. Zero means 4096.
	BatchRows int
	// Exact refuses, with a *ValueError, what is otherwise tolerated as Spark does:
	// digits below a microsecond, strings that are not UTF-8, decimals longer than
	// their own precision, and malformed variants. It is for dropped files, and
	// also limits how far the file may expand.
	Exact bool
	// TruncateTimes tolerates digits below a microsecond, even with Exact.
	TruncateTimes bool
	// Budgeted makes [File.Each] reserve its memory in the job of its context.
	Budgeted bool
}

// Reader yields a file's rows in batches. It holds about one page of each column.
type Reader struct {
	file        *File
	groups      []int // those not yet started
	skip, limit int64
	batchRows   int

	columns  []*assembler
	leaves   []*leafReader
	variable []*leafReader // those of leaves whose rows can be of any size
	pages    budget
	rows     budget
	dropped  bool

	position, groupEnd int64 // rows of the file
	batch              batch.Batch
	err                error
}

// Read returns a reader, which the caller closes. A stored column that cannot
// become its wanted type is a *TypeError. Within a family of types any conversion
// is tried, and a value that would change is a *ValueError from Next.
func (f *File) Read(opts ReadOptions) (*Reader, error) {
	r := &Reader{
		file: f, groups: opts.RowGroups, skip: opts.SkipRows, limit: opts.MaxRows, batchRows: opts.BatchRows,
		pages: budget{limit: pageMemory(f.size), subject: "pages"},
		rows:  budget{limit: maxBatchBytes, subject: "rows"},
		batch: batch.Batch{Schema: opts.Schema, Columns: make([]*batch.Column, len(opts.Schema))},
	}
	if err := r.prepare(opts); err != nil {
		r.Close()
		return nil, err
	}
	if opts.Exact {
		r.limitAsDropped()
	}
	return r, nil
}

// Each reads to the end, unless visit fails or ctx ends. It gives visit each batch,
// as Next returns it, and the position in the file of the batch's first row.
func (f *File) Each(ctx context.Context, opts ReadOptions, visit func(b *batch.Batch, position int64) error) error {
	var hold *parallel.Hold
	if opts.Budgeted {
		hold = parallel.NewHold(ctx)
	}
	defer hold.Release() // after the reader has put its buffers back, for the next job to find
	if err := hold.Raise(f.readMemory(opts)); err != nil {
		return err
	}
	r, err := f.Read(opts)
	if err != nil {
		return err
	}
	defer r.Close()
	r.reserveGrowth(hold)
	for ctx.Err() == nil {
		b, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(b, r.Position())
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (r *Reader) prepare(opts ReadOptions) error {
	if r.groups == nil {
		for i := range r.file.NumRowGroups() {
			r.groups = append(r.groups, i)
		}
	}
	for _, group := range r.groups {
		if group < 0 || group >= r.file.NumRowGroups() {
			return fmt.Errorf("the Parquet file has no row group %d", group)
		}
	}
	bindings, err := r.file.bind(opts.Schema, opts.Mapping)
	if err != nil {
		return err
	}
	for _, b := range bindings {
		column, err := r.newAssembler(b, opts)
		if err != nil {
			return err
		}
		r.columns = append(r.columns, column)
	}
	for _, leaf := range r.leaves {
		if leaf.variable() {
			r.variable = append(r.variable, leaf)
		}
	}
	if r.limit <= 0 {
		r.limit = math.MaxInt64
	}
	if r.batchRows <= 0 {
		r.batchRows = DefaultBatchRows
	}
	width := 8 * max(len(r.leaves), len(r.columns), 1)
	r.batchRows = min(r.batchRows, max(targetBatchBytes/width, 1))
	return nil
}

func (r *Reader) addLeaf(n *node) *leafReader {
	leaf := newLeafReader(n, &r.pages, &r.rows)
	r.leaves = append(r.leaves, leaf)
	return leaf
}

// Next returns the next batch, which is never empty and lies within one row group,
// or io.EOF. The batch is read-only, and valid until the next call to Next or Close.
func (r *Reader) Next() (*batch.Batch, error) {
	if r.err == nil {
		r.err = r.advance()
	}
	if r.err != nil {
		return nil, r.err
	}
	return &r.batch, nil
}

// Position returns the place in the file of the first row of the last batch.
func (r *Reader) Position() int64 { return r.position - int64(r.batch.Len) }

var errReaderClosed = errors.New("the Parquet reader is closed")

// Close releases the reader's memory, and with it the last batch. It never fails.
func (r *Reader) Close() error {
	for _, leaf := range r.leaves {
		leaf.close()
	}
	r.leaves, r.variable, r.columns, r.err = nil, nil, nil, errReaderClosed
	return nil
}

func (r *Reader) advance() error {
	for r.limit > 0 && r.position == r.groupEnd && len(r.groups) > 0 {
		if err := r.startGroup(); err != nil {
			return err
		}
	}
	if r.limit == 0 || r.position == r.groupEnd {
		return io.EOF
	}
	n, err := r.decode(r.leaves, r.variable, int(min(int64(r.batchRows), r.groupEnd-r.position, r.limit)))
	if err == nil {
		err = r.countExpansion(n)
	}
	if err != nil {
		return err
	}
	for i, column := range r.columns {
		if r.batch.Columns[i], err = column.build(n); err != nil {
			if value, ok := errors.AsType[*ValueError](err); ok {
				value.Row += r.position
				return value
			}
			return fmt.Errorf("column %s: %w", column.path, err)
		}
	}
	r.batch.Len, r.position, r.limit = n, r.position+int64(n), r.limit-int64(n)
	for _, leaf := range r.leaves {
		if r.position == r.groupEnd && leaf.left > 0 {
			return leaf.annotate(errLongChunk)
		}
	}
	return nil
}

func (l *leafReader) annotate(err error) error {
	return fmt.Errorf("column %s: %w", l.node.path(), err)
}

func (r *Reader) startGroup() error {
	group := r.groups[0]
	r.groups = r.groups[1:]
	skip := min(max(r.skip, 0), r.file.RowGroupRows(group))
	r.skip -= skip
	r.position, r.groupEnd = r.file.starts[group]+skip, r.file.starts[group+1]
	if r.position == r.groupEnd {
		return nil
	}
	for i, leaf := range r.leaves {
		leaf.startGroup(r.file, group)
		if skip == 0 {
			continue
		}
		skipped, err := leaf.seek(r.file.chunkIndex(group, leaf.node.column), skip)
		if err != nil {
			return leaf.annotate(err)
		}
		if err := r.discard(r.leaves[i:i+1], skip-skipped); err != nil {
			return err
		}
	}
	return nil
}

// discard decodes and drops n rows of a single leaf.
func (r *Reader) discard(leaf []*leafReader, n int64) error {
	leaf[0].discarding = true
	defer func() { leaf[0].discarding = false }()
	for n > 0 {
		done, err := r.decode(leaf, leaf, int(min(n, levelStep)))
		if err != nil {
			return err
		}
		n -= int64(done)
	}
	return nil
}

// decode starts a batch in the leaves and reads up to want rows into it. It goes
// in steps that the variable ones can afford, and stops once the batch is large.
func (r *Reader) decode(leaves, variable []*leafReader, want int) (n int, err error) {
	r.rows.used = 0
	for _, leaf := range leaves {
		leaf.startBatch()
	}
	share := max(targetBatchBytes/max(len(variable), 1), minColumnBytes)
	for n < want && r.rows.used < targetBatchBytes {
		step := want - n
		for _, leaf := range variable {
			if step, err = leaf.rowsWithin(step, share); err != nil {
				return 0, leaf.annotate(err)
			}
		}
		for _, leaf := range leaves {
			if err := leaf.read(step); err != nil {
				return 0, leaf.annotate(err)
			}
		}
		n += step
	}
	return n, nil
}
