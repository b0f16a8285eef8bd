package change

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/txlog"
)

// upsert is one attempt. It takes the matching rows out of their files, and
// stores the input as new files. Of a file of changes, it stores the rows that remain.
type upsert struct {
	*work
	input *loadInput

	inherited []int // the identity columns, and the row id, which a row takes from its predecessor

	mu           sync.Mutex
	predecessors []predecessor   // for each key
	inheritance  []*batch.Column // for each inherited column, the predecessors' values
	removed      int64           // the rows that match
	updated      int64           // those of them that are predecessors
}

// predecessor is the row that an input row updates: the first of the table's
// rows with its key. Any others are deleted.
type predecessor struct {
	file     int32 // its file's index among the candidates plus one, or 0 if there is no such row
	values   int32 // its row in the inheritance
	position int64
}

func (u *upsert) stage(ctx context.Context) (tx *txlog.Transaction, err error) {
	// Earlier reads have used up identity values.
	if u.input.rules, err = rules.ForShape(ctx, u.table, u.snap, u.shape); err != nil {
		return nil, err
	}
	mayMatch := u.searchForKeys(u.input.keys).mayMatch
	files := u.candidates(mayMatch)
	u.progress.start(files, u.input.bytes())
	matched, err := u.findPredecessors(ctx, files)
	if err != nil {
		return nil, err
	}
	if err := u.checkChangeable(); err != nil && u.removed > 0 {
		return nil, refusal.New(refusal.Fault{Rule: err.Error(), Remedy: "leave out the keys that the table has, or unset the property"})
	}
	stored := u.input.inStoredOrder(u.predecessors)
	if len(stored) == 0 && u.removed == 0 {
		return nil, nil
	}
	if err := u.replace(ctx, matched, nil); err != nil {
		return nil, err
	}
	if err := u.work.stage(ctx, []*fileGroup{{}}, func(ctx context.Context, p *fileGroup) error { return u.store(ctx, p, stored) }); err != nil {
		return nil, err
	}
	tx, sum, err := u.transaction(ctx, "MERGE", true)
	if err != nil {
		return nil, err
	}
	tx.ReadsMatch, u.rowsAdded, u.rowsRemoved = mayMatch, int64(len(stored)), sum.matched
	u.notes = append(u.notes, u.input.reinserted(u.predecessors)...)
	u.describe(tx, sum)
	return tx, nil
}

func (u *upsert) describe(tx *txlog.Transaction, sum totals) {
	tx.Parameters["predicate"] = parameter(u.input.keys.joinCondition())
	tx.Parameters["matchedPredicates"] = `[{"actionType":"update"}]`
	if u.input.opts.Mode == ApplyKeys {
		tx.Parameters["matchedPredicates"] = `[{"actionType":"delete"},{"actionType":"update"}]`
	}
	tx.Parameters["notMatchedPredicates"] = `[{"actionType":"insert"}]`
	measure(tx, map[string]int64{
		"numSourceRows": u.input.total, "numOutputRows": u.rowsAdded + sum.copied,
		"numTargetRowsInserted": u.rowsAdded - u.updated, "numTargetRowsUpdated": u.updated,
		"numTargetRowsDeleted": sum.matched - u.updated, "numTargetRowsCopied": sum.copied,
	})
}

// findPredecessors searches the files for the keys.
func (u *upsert) findPredecessors(ctx context.Context, files []*txlog.Add) ([]*matchedFile, error) {
	s := search{columns: slices.Clone(u.input.keys.columns), rowIDs: u.tracking != nil, match: u.match}
	for i := range u.shape.Schema {
		if isIdentity, _ := u.input.rules.Identity(i); isIdentity {
			u.inherited, s.columns = append(u.inherited, i), append(s.columns, i)
		}
	}
	slices.Sort(s.columns)
	s.columns = slices.Compact(s.columns)
	if s.rowIDs {
		u.inherited = append(u.inherited, len(u.shape.Schema))
	}
	u.inheritance = batch.New(u.project(u.inherited)).Columns
	u.predecessors = make([]predecessor, u.input.keys.values.Len)

	matched, err := u.find(ctx, files, s)
	if err != nil {
		return nil, err
	}
	for _, h := range matched {
		h.replaced = roaring64.New()
		u.removed += h.count
	}
	for _, p := range u.predecessors {
		if p.file != 0 {
			matched[p.file-1].replaced.Add(uint64(p.position))
			u.updated++
		}
	}
	return matched, nil
}

func (u *upsert) match(file int, b *batch.Batch, r *scan.Reader, dst []int32) ([]int32, error) {
	dst, keys, err := u.input.keys.lookUp(b, dst)
	if err != nil {
		return nil, err
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	for i, row := range dst {
		found, known := predecessor{file: int32(file + 1), position: r.RowIndexes()[row]}, &u.predecessors[keys[i]]
		if !u.input.leavesRow(keys[i]) || known.file != 0 && cmp.Or(cmp.Compare(known.file, found.file), cmp.Compare(known.position, found.position)) < 0 {
			continue
		}
		for j, column := range u.inherited {
			found.values = int32(u.inheritance[j].Len)
			u.inheritance[j].AppendRange(b.Columns[column], int(row), int(row)+1)
		}
		*known = found
	}
	return dst, nil
}

var errInputChanged = errors.New("the input changed while it was being read")

// store writes the input's rows, given a predecessor for each.
func (u *upsert) store(ctx context.Context, p *fileGroup, rest []predecessor) error {
	o := u.newOutput()
	return u.fill(ctx, p, true, func() error {
		err := u.input.readStored(ctx, u.progress, func(chunk *input.Chunk, report rules.Reporter) error {
			if chunk.Batch.Len > len(rest) {
				return errInputChanged
			}
			predecessors := rest[:chunk.Batch.Len]
			rest = rest[chunk.Batch.Len:]
			b, err := u.complete(chunk, predecessors, report)
			if err != nil || chunk.Faults.Total() > 0 {
				return err
			}
			o.rows = b
			o.changes.Reset()
			// With no row replaced, readers of the feed take the new files as inserts.
			for row := 0; row < b.Len && u.feed && u.removed > 0; row++ {
				change := changeInsert
				if predecessors[row].file != 0 {
					change = changePostimage
				}
				o.record(change, b, row, row+1)
			}
			return p.write(o)
		})
		if err == nil && len(rest) > 0 {
			return errInputChanged
		}
		return err
	})
}

// complete returns a chunk's rows with the work's fields.
func (u *upsert) complete(chunk *input.Chunk, predecessors []predecessor, report rules.Reporter) (*batch.Batch, error) {
	b := &batch.Batch{Schema: chunk.Batch.Schema, Columns: slices.Clone(chunk.Batch.Columns), Len: chunk.Batch.Len}
	explicit := &batch.Batch{Schema: b.Schema, Columns: make([]*batch.Column, len(b.Columns)), Len: b.Len}
	var ids *batch.Column
	for j, column := range u.inherited {
		if column == len(b.Columns) {
			ids, _ = inherit(nil, u.inheritance[j], predecessors)
		} else {
			b.Columns[column], explicit.Columns[column] = inherit(b.Columns[column], u.inheritance[j], predecessors)
		}
	}
	u.input.rules.CheckGiven(explicit, report)
	b, err := u.input.rules.Apply(b, chunk.Missing, report)
	if err != nil || ids == nil {
		return b, err
	}
	return u.tracked(b, ids), nil
}

// inherit fills the nulls of given, a column of longs or nil, with the
// predecessors' values. It also returns the given values that are not theirs.
func inherit(given, old *batch.Column, predecessors []predecessor) (filled, explicit *batch.Column) {
	filled, explicit = batch.NewColumn(old.Type), batch.NewColumn(old.Type)
	for row, p := range predecessors {
		hasOld := p.file != 0 && !old.IsNull(int(p.values))
		switch {
		case given != nil && !given.IsNull(row) && (!hasOld || given.Ints[row] != old.Ints[p.values]):
			filled.AppendInt(given.Ints[row])
			explicit.AppendInt(given.Ints[row])
			continue
		case hasOld:
			filled.AppendInt(old.Ints[p.values])
		default:
			filled.AppendNull()
		}
		explicit.AppendNull()
	}
	return filled, explicit
}
