package change

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/expr"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// remoteReads is how many files are read at once where each read waits on the network.
const remoteReads = 16

// matchedFile is a file and the rows in it that an operation takes out.
type matchedFile struct {
	add    *txlog.Add
	stored int64             // its rows, those deleted before included
	rows   *roaring64.Bitmap // the positions that match; nil if every row does
	count  int64             // how many match
	// replaced holds the matches that an upsert gives a successor.
	replaced *roaring64.Bitmap
	// vector, if set, is the file's new deletion vector, and the file stays.
	vector *roaring64.Bitmap
}

// live returns how many rows the file had before the operation.
func (h *matchedFile) live() int64 { return h.stored - scan.DeletedRows(h.add.DeletionVector) }

// copied returns how many of the file's rows must be written again as they are.
func (h *matchedFile) copied() int64 {
	if h.vector != nil {
		return 0
	}
	return h.live() - h.count
}

// pick appends the indexes of the positions, which ascend, that match.
func (h *matchedFile) pick(dst []int32, positions []int64) []int32 {
	if h.rows == nil {
		for i := range positions {
			dst = append(dst, int32(i))
		}
		return dst
	}
	matches := h.rows.Iterator()
	matches.AdvanceIfNeeded(uint64(positions[0]))
	for i := 0; matches.HasNext(); {
		next := int64(matches.Next())
		for i < len(positions) && positions[i] < next {
			i++
		}
		if i == len(positions) {
			break
		}
		dst = append(dst, int32(i))
	}
	return dst
}

// matchesAny reports whether any of count rows from first on matches.
func (h *matchedFile) matchesAny(first, count int64) bool {
	if h.rows == nil {
		return true
	}
	matches := h.rows.Iterator()
	matches.AdvanceIfNeeded(uint64(first))
	return matches.HasNext() && matches.PeekNext() < uint64(first+count)
}

// search says how to find an operation's rows.
type search struct {
	columns []int // the positions of the columns that match needs
	rowIDs  bool  // whether it needs the tracking columns too
	// match overwrites dst with the rows of b that match. The batch has the
	// work's fields, with nil for those not needed, and is from the given file.
	match func(file int, b *batch.Batch, r *scan.Reader, dst []int32) ([]int32, error)
	// whole, if set, tells from the log alone whether all of a file matches or none.
	whole func(add *txlog.Add) (bool, error)
	// mayMatch is false for a file that the log proves to hold no match.
	mayMatch  func(add *txlog.Add) bool
	condition *expr.Expr // if that is what is searched for
}

// searchFor finds the rows for which a condition holds. A nil one holds for all.
func (w *work) searchFor(condition *expr.Expr) search {
	if condition == nil {
		return search{whole: func(*txlog.Add) (bool, error) { return true, nil }, mayMatch: commit.AnyFile}
	}
	s := search{columns: condition.Columns(), condition: condition}
	s.mayMatch = func(add *txlog.Add) bool { return condition.MayMatch(scan.Bounds(w.snap, add)) }
	s.match = func(_ int, b *batch.Batch, r *scan.Reader, dst []int32) ([]int32, error) {
		rows, err := condition.Matches(b, dst)
		return rows, locate(err, condition, r.RowIndexes)
	}
	s.whole = w.byPartition(s.columns, func(b *batch.Batch) ([]int32, error) {
		rows, err := condition.Matches(b, nil)
		if err != nil {
			err = fmt.Errorf("%s: %w", condition, err)
		}
		return rows, err
	})
	return s
}

// searchForKeys finds the rows that have any of the keys.
func (w *work) searchForKeys(keys *keySet) search {
	s, mayHoldKeys := search{columns: slices.Clone(keys.columns)}, keys.mayBeIn()
	s.match = func(_ int, b *batch.Batch, _ *scan.Reader, dst []int32) ([]int32, error) {
		rows, _, err := keys.lookUp(b, dst)
		return rows, err
	}
	whole := w.byPartition(s.columns, func(b *batch.Batch) ([]int32, error) { return s.match(0, b, nil, nil) })
	s.whole, s.mayMatch = whole, func(add *txlog.Add) bool {
		if whole == nil {
			return mayHoldKeys(scan.Bounds(w.snap, add))
		}
		all, err := whole(add)
		return all || err != nil
	}
	return s
}

// byPartition returns a search's whole, or nil unless the columns that match needs are all partition columns.
func (w *work) byPartition(columns []int, match func(*batch.Batch) ([]int32, error)) func(*txlog.Add) (bool, error) {
	if slices.ContainsFunc(columns, func(column int) bool { return !w.isPartition(column) }) {
		return nil
	}
	return func(add *txlog.Add) (bool, error) {
		b, bounds := &batch.Batch{Columns: make([]*batch.Column, len(w.fields)), Len: 1}, scan.Bounds(w.snap, add)
		for _, column := range columns {
			name := w.fields[column].Name
			if b.Columns[column] = bounds([]string{name}).Min; b.Columns[column] == nil {
				return false, fmt.Errorf("data file %s: the value of partition column %s is invalid", add.Path, name)
			}
		}
		rows, err := match(b)
		if err != nil {
			return false, fmt.Errorf("data file %s: %w", add.Path, err)
		}
		return len(rows) == 1, nil
	}
}

// locate adds to an expression's failure which row of a file caused it.
func locate(err error, e *expr.Expr, positions func() []int64) error {
	if failure, ok := errors.AsType[*expr.RowError](err); ok {
		return &rowError{positions()[failure.Row], fmt.Errorf("%s: %w", e, failure.Err)}
	}
	return err
}

// rowError is a failure that still lacks the name of its file.
type rowError struct {
	position int64
	err      error
}

func (e *rowError) Error() string { return fmt.Sprintf("row %d: %v", e.position+1, e.err) }
func (e *rowError) Unwrap() error { return e.err }

func nameFile(err error, add *txlog.Add) error {
	if _, ok := errors.AsType[*rowError](err); ok {
		return fmt.Errorf("data file %s, %w", add.Path, err)
	}
	return err
}

// readers returns how many files or parts to read at once.
func (w *work) readers() int {
	if w.table.Store.Remote() {
		return max(runtime.GOMAXPROCS(0), remoteReads)
	}
	return runtime.GOMAXPROCS(0)
}

// find searches the files, on all cores, and returns a matched file for each. Some may have no match.
func (w *work) find(ctx context.Context, files []*txlog.Add, s search) ([]*matchedFile, error) {
	matched := make([]*matchedFile, len(files))
	slots := make(chan struct{}, w.readers())
	err := parallel.ForEach(ctx, len(files), w.readers(), func(ctx context.Context, i int) (err error) {
		matched[i] = &matchedFile{add: files[i]}
		if s.whole != nil {
			err = w.matchByLog(ctx, matched[i], s)
		} else {
			err = w.searchFile(ctx, i, matched[i], s, slots)
		}
		if err == nil && matched[i].count == 0 {
			w.progress.add(files[i].Size)
		}
		return nameFile(err, files[i])
	})
	if err != nil {
		return nil, err
	}
	return matched, nil
}

// matchByLog settles a file by the log, and opens it only if that lacks its number of rows.
func (w *work) matchByLog(ctx context.Context, h *matchedFile, s search) error {
	if all, err := s.whole(h.add); err != nil || !all {
		return err
	}
	var err error
	if h.stored, err = scan.StoredRows(ctx, w.table, w.snap, h.add); err != nil {
		return fmt.Errorf("data file %s: %w", h.add.Path, err)
	}
	h.count = h.live()
	return nil
}

func (w *work) searchFile(ctx context.Context, index int, h *matchedFile, s search, slots chan struct{}) error {
	group, ctx := parallel.WithContext(ctx)
	file, err := scan.OpenFile(ctx, w.table, w.snap, h.add, scan.Options{Columns: w.project(s.columns), RowIDs: s.rowIDs})
	if err != nil {
		return errors.Join(err, group.Wait())
	}
	defer file.Close()
	h.stored, h.rows = file.NumRows(), roaring64.New()
	var mu sync.Mutex
	for part := range file.Parts() {
		slots <- struct{}{}
		group.Go(func() error {
			defer func() { <-slots }()
			var rows []int32
			var found []uint64
			reader := file.Read(part)
			err := reader.Each(ctx, func(b *batch.Batch) (err error) {
				if rows, err = s.match(index, w.spread(b, s.columns), reader, rows); len(rows) > 0 {
					positions := reader.RowIndexes()
					for _, row := range rows {
						found = append(found, uint64(positions[row]))
					}
				}
				return err
			})
			mu.Lock()
			defer mu.Unlock()
			h.rows.AddMany(found)
			return err
		})
	}
	err = group.Wait()
	h.rows.RunOptimize()
	h.count = int64(h.rows.GetCardinality())
	return err
}

// project returns the table's columns at the given positions.
func (w *work) project(columns []int) schema.Schema {
	fields := make(schema.Schema, len(columns))
	for i, column := range columns {
		fields[i] = w.fields[column]
	}
	return fields
}

// spread undoes project: it returns a batch of the work's fields, with nil for those that b lacks.
func (w *work) spread(b *batch.Batch, columns []int) *batch.Batch {
	wide := &batch.Batch{Schema: w.fields, Columns: make([]*batch.Column, len(w.fields)), Len: b.Len}
	for i, column := range columns {
		wide.Columns[column] = b.Columns[i]
	}
	copy(wide.Columns[len(w.shape.Schema):], b.Columns[len(columns):])
	return wide
}
