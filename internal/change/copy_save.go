package change

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/internal/write"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

const (
	keepColumns = "keep the columns as they are, and change them with deltafs alter"
	copyAgain   = "make a new working copy, and repeat the edit there"
)

// SaveOptions adjust a save. Package engine describes them.
type SaveOptions struct {
	Spreadsheet bool
	CommitID    string
}

// Save commits the difference between the rows of src and those that the copy
// holds, after which it holds those of src. Refused input gives a *refusal.Error.
func (c *Copy) Save(ctx context.Context, t *table.Table, src input.Source, opts SaveOptions) (commit.Result, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ctx, end := t.Limits().Memory.Start(ctx)
	defer end()
	src.Memory = parallel.NewHold(ctx)
	if c.unsure {
		return commit.Result{}, refusal.New(refusal.Fault{Rule: "the outcome of this copy's last save is unknown", Remedy: copyAgain})
	}
	s := &save{copy: c, src: src, commitID: opts.CommitID, loosest: sameCell}
	if opts.Spreadsheet {
		s.loosest = sameNumber
	}
	var err error
	if s.difference, err = c.compare(ctx, t, src, s.loosest); err != nil {
		return commit.Result{}, err
	}
	result, err := run(ctx, t, nil, func(w *work) (operation, error) {
		s.work = w
		return s.attempt, s.check()
	})
	if c.unsure = errors.Is(err, txlog.ErrOutcomeUnknown); err != nil {
		return result, err
	}
	for change, rows := range map[int][]copyRow{-1: s.deleted, 1: s.added} {
		for _, row := range rows {
			if c.edits[row] += change; c.edits[row] == 0 {
				delete(c.edits, row)
			}
		}
	}
	if s.alike > 0 {
		result.Notes = append(result.Notes, fmt.Sprintf("rows that differ only as an editor alters values stay as they were: %d", s.alike))
	}
	return result, nil
}

// fitCopyRemedies takes back the advice to merge the schema, which a save cannot do.
func fitCopyRemedies(err error) error {
	if r, ok := errors.AsType[*refusal.Error](err); ok {
		for i := range r.Faults {
			if r.Faults[i].Kind == refusal.UnknownColumn {
				r.Faults[i].Remedy = keepColumns
			}
		}
	}
	return err
}

// save carries one Save across its attempts to commit.
type save struct {
	*work
	difference
	copy     *Copy
	src      input.Source
	commitID string
	loosest  likeness

	// Of the last attempt:
	old   *batch.Batch // the deleted rows, if any row is inserted
	added []copyRow
}

func (s *save) check() error {
	base := s.copy.base
	sameColumn := func(a, b schema.Field) bool { return a.Name == b.Name && a.Type.String() == b.Type.String() }
	if s.snap.Identity() != base.Identity() || !slices.EqualFunc(s.snap.Schema(), base.Schema(), sameColumn) {
		return refusal.New(refusal.Fault{Rule: "the table was replaced, or its columns changed, since the copy was made", Remedy: copyAgain})
	}
	if err := s.checkChangeable(); err != nil && len(s.deleted) > 0 {
		return refusal.New(refusal.Fault{Rule: err.Error(), Remedy: "only add rows, or unset the property"})
	}
	return nil
}

func (s *save) attempt(ctx context.Context) (*txlog.Transaction, error) {
	s.discard(ctx) // a row to delete may have gone
	s.old, s.added = batch.New(s.shape.Schema), nil
	r, err := rules.New(ctx, s.table, s.snap)
	if err == nil && len(s.deleted) > 0 {
		err = s.stageDeletes(ctx)
	}
	if err == nil && !s.inserted.IsEmpty() {
		err = s.stage(ctx, []*fileGroup{{}}, func(ctx context.Context, p *fileGroup) error {
			return s.fill(ctx, p, true, func() error { return s.storeInserts(ctx, r, p) })
		})
	}
	if err != nil {
		return nil, err
	}
	tx, sum, err := s.transaction(ctx, "MERGE", true)
	if tx == nil || err != nil {
		return nil, err
	}
	// It depends on no file but those that it removes.
	tx.ID, tx.Metadata, tx.ReadsMatch = s.commitID, r.Metadata(), func(*txlog.Add) bool { return false }
	s.rowsAdded, s.rowsRemoved = int64(len(s.added)), sum.matched
	write.Describe(tx, []input.Source{s.src}, new(input.Notes))
	tx.Parameters["matchedPredicates"], tx.Parameters["notMatchedPredicates"] = `[{"actionType":"delete"}]`, `[{"actionType":"insert"}]`
	measure(tx, map[string]int64{
		"numOutputRows": s.rowsAdded + sum.copied, "numTargetRowsInserted": s.rowsAdded,
		"numTargetRowsUpdated": 0, "numTargetRowsDeleted": sum.matched, "numTargetRowsCopied": sum.copied,
	})
	return tx, nil
}

// stageDeletes takes one row out of the table for each that left the copy.
func (s *save) stageDeletes(ctx context.Context) error {
	wanted, missing := map[storedRow]int{}, len(s.deleted)
	for _, row := range s.deleted {
		wanted[row.stored]++
	}
	var mu sync.Mutex
	find := search{match: func(_ int, b *batch.Batch, _ *scan.Reader, dst []int32) ([]int32, error) {
		var buf []byte
		hashes := make([]storedRow, b.Len)
		for row := range hashes {
			hashes[row] = s.copy.hasher.stored(&buf, b, row)
		}
		mu.Lock()
		defer mu.Unlock()
		dst = dst[:0]
		for row, hash := range hashes {
			if wanted[hash] > 0 {
				wanted[hash]--
				dst = append(dst, int32(row))
			}
		}
		if missing -= len(dst); !s.inserted.IsEmpty() {
			s.old.AppendRows(b, dst)
		}
		if s.old.MemorySize()+keyOverhead*s.old.Len*len(s.old.Columns) > maxKeyBytes {
			return nil, refusal.New(refusal.Fault{
				Rule: fmt.Sprintf("the rows that one save changes may take %d MiB of memory", maxKeyBytes>>20), Remedy: "change fewer rows at a time",
			})
		}
		return dst, nil
	}}
	for column := range s.shape.Schema {
		find.columns = append(find.columns, column)
	}
	matched, err := s.find(ctx, s.candidates(commit.AnyFile), find)
	if err != nil {
		return err
	}
	if missing > 0 {
		return refusal.New(refusal.Fault{
			File: s.src.Name, Remedy: copyAgain,
			Rule: fmt.Sprintf("the table no longer has %d of the rows that this changes or deletes", missing),
		})
	}
	return s.replace(ctx, matched, nil)
}

// storeInserts reads the file again, and writes its new rows.
func (s *save) storeInserts(ctx context.Context, r *rules.Enforcer, p *fileGroup) error {
	o, hasher, old := s.newOutput(), s.copy.hasher, s.oldValues(r)
	var number uint64
	var rows []int32
	var buf []byte
	return s.copy.read(ctx, s.src, func(chunk *input.Chunk, report rules.Reporter) error {
		rows = rows[:0]
		for row := range chunk.Batch.Len {
			if s.inserted.Contains(number + uint64(row)) {
				rows = append(rows, int32(row))
			}
		}
		if number += uint64(chunk.Batch.Len); len(rows) == 0 {
			return nil
		}
		written := chunk.Pick(rows, len(s.shape.Schema)).Batch
		b, err := old.complete(written, func(row int, fault refusal.Fault) {
			if row >= 0 {
				row = int(rows[row])
			}
			report(row, fault)
		})
		if err != nil || chunk.Faults.Total() > 0 {
			return err
		}
		for row := range b.Len {
			s.added = append(s.added, copyRow{hasher.shown(&buf, written, row), hasher.stored(&buf, b, row)})
		}
		if o.rows = b; s.tracking != nil {
			ids := batch.NewColumn(s.tracking[0].Type)
			ids.AppendNulls(b.Len)
			o.rows = s.tracked(b, ids)
		}
		// With no row deleted, readers of the feed take the new files as inserts.
		if o.changes.Reset(); s.feed && len(s.deleted) > 0 {
			o.record(changeInsert, b, 0, b.Len)
		}
		return p.write(o)
	})
}

// oldValues lets the rows that a save inserts keep the values of those that it
// deletes: their identities, and whatever the editor has rounded or respelt.
type oldValues struct {
	*save
	rules      *rules.Enforcer
	rowOf      map[int]map[uint64]int // by column and hash, the old row with a value; -1 if like values differ
	identities map[int]map[int64]int  // by column, how many old rows have a value
}

func (s *save) oldValues(r *rules.Enforcer) oldValues {
	v := oldValues{s, r, map[int]map[uint64]int{}, map[int]map[int64]int{}}
	var buf []byte
	for _, column := range s.copy.hasher.editable {
		c := s.old.Columns[column]
		if isIdentity, _ := r.Identity(column); isIdentity {
			v.identities[column] = map[int64]int{}
			for _, id := range c.Ints {
				v.identities[column][id]++
			}
		}
		rowOf := map[uint64]int{}
		for row := range c.Len {
			hash := s.copy.hasher.value(&buf, c, row, s.loosest)
			if other, seen := rowOf[hash]; !seen {
				rowOf[hash] = row
			} else if other >= 0 && scalar.Compare(c, other, c, row) != 0 {
				rowOf[hash] = -1
			}
		}
		v.rowOf[column] = rowOf
	}
	return v
}

// complete returns rows of the file as the table is to store them.
func (v oldValues) complete(written *batch.Batch, report rules.Reporter) (*batch.Batch, error) {
	b := &batch.Batch{Schema: written.Schema, Columns: make([]*batch.Column, len(written.Columns)), Len: written.Len}
	explicit := &batch.Batch{Schema: b.Schema, Columns: slices.Clone(b.Columns), Len: b.Len}
	var buf []byte
	for column, rowOf := range v.rowOf {
		given := written.Columns[column]
		b.Columns[column] = batch.NewColumn(given.Type)
		for row := range b.Len {
			if old, ok := rowOf[v.copy.hasher.value(&buf, given, row, v.loosest)]; ok && old >= 0 && !isEmpty(given, row) {
				b.Columns[column].AppendRange(v.old.Columns[column], old, old+1)
			} else {
				b.Columns[column].AppendRange(given, row, row+1)
			}
		}
	}
	for column, free := range v.identities {
		ids := b.Columns[column]
		explicit.Columns[column] = batch.NewColumn(ids.Type)
		for row, id := range ids.Ints {
			if !ids.IsNull(row) && free[id] > 0 {
				free[id]--
				explicit.Columns[column].AppendNull()
			} else {
				explicit.Columns[column].AppendRange(ids, row, row+1)
			}
		}
	}
	v.rules.CheckGiven(explicit, report)
	return v.rules.Apply(b, nil, report)
}
