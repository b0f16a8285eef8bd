package change

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/expr"
	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/txlog"
)

// newValues holds what the input gives one column, by the numbers of the keys.
type newValues struct {
	values *batch.Column
	given  []bool
}

// over returns old, whose rows have these keys, with the given values in place of its own.
func (v *newValues) over(old *batch.Column, keys []int) *batch.Column {
	c := batch.NewColumn(v.values.Type)
	for row, key := range keys {
		if key < len(v.given) && v.given[key] {
			c.AppendRange(v.values, key, key+1)
		} else {
			c.AppendRange(old, row, row+1)
		}
	}
	return c
}

// keepValues takes what a row gives the columns other than its key, which is the newest.
func (in *loadInput) keepValues(chunk *input.Chunk, row int) {
	key := in.keys.values.Len - 1
	for i, c := range chunk.Batch.Columns {
		if in.isKey(i) || lacks(chunk, i, row) {
			continue
		}
		v := in.updates[i]
		if v == nil {
			v = &newValues{values: batch.NewColumn(c.Type)}
			in.updates[i] = v
		}
		if gap := key - len(v.given); gap > 0 {
			v.values.AppendNulls(gap)
			v.given = append(v.given, make([]bool, gap)...)
		}
		v.values.AppendRange(c, row, row+1)
		v.given = append(v.given, true)
	}
}

// updateKeys stages the update of the rows that have the input's keys.
func (l *load) updateKeys(ctx context.Context) (*txlog.Transaction, error) {
	in := l.input
	if !slices.ContainsFunc(in.updates, func(v *newValues) bool { return v != nil }) {
		return nil, refusal.New(refusal.Fault{File: in.Sources[0].Name, Rule: "the input has only the keys", Remedy: "add the columns to set"})
	}
	found := make([]atomic.Bool, in.keys.values.Len)
	s := l.searchForKeys(in.keys)
	s.whole = nil
	s.match = func(_ int, b *batch.Batch, _ *scan.Reader, dst []int32) ([]int32, error) {
		dst, keys, err := in.keys.lookUp(b, dst)
		for _, key := range keys {
			found[key].Store(true)
		}
		return dst, err
	}
	files := l.candidates(s.mayMatch)
	l.progress.start(files, 0)
	matched, err := l.find(ctx, files, s)
	if err != nil {
		return nil, err
	}
	var unknown refusal.Faults
	for key := range found {
		if !found[key].Load() {
			fault := refusal.Fault{Rule: "the table has no row with this key", Remedy: "leave it out, or upsert the whole row"}
			fault.Column, fault.Value = in.keys.show(key)
			unknown.Add(in.locate(key, fault))
		}
	}
	if err := unknown.Err(); err != nil {
		return nil, err
	}
	err = l.replace(ctx, matched, func(*matchedFile) (editor, error) {
		enforcer, err := rules.ForShape(ctx, l.table, l.snap, l.shape)
		return func(old *batch.Batch, _ []int64) (*batch.Batch, error) { return l.setValues(enforcer, old) }, err
	})
	if err != nil {
		return nil, err
	}
	tx, sum, err := l.transaction(ctx, "MERGE", true)
	if err != nil {
		return nil, err
	}
	tx.ReadsMatch, l.rowsAdded, l.rowsRemoved = s.mayMatch, sum.matched, sum.matched
	tx.Parameters["predicate"] = parameter(in.keys.joinCondition())
	tx.Parameters["matchedPredicates"] = `[{"actionType":"update"}]`
	measure(tx, map[string]int64{
		"numSourceRows": in.total, "numOutputRows": sum.matched + sum.copied,
		"numTargetRowsUpdated": sum.matched, "numTargetRowsCopied": sum.copied,
	})
	return tx, nil
}

// setValues returns the old rows, which all have keys of the input, with the input's values.
func (l *load) setValues(enforcer *rules.Enforcer, old *batch.Batch) (*batch.Batch, error) {
	in := l.input
	_, keys, err := in.keys.lookUp(old, nil)
	if err != nil {
		return nil, err
	}
	b := &batch.Batch{Schema: l.shape.Schema, Columns: slices.Clone(old.Columns[:len(l.shape.Schema)]), Len: old.Len}
	var assigned, derived []int
	for i, v := range in.updates {
		if v == nil {
			continue
		}
		if isIdentity, _ := enforcer.Identity(i); isIdentity || enforcer.Generated(i) {
			derived = append(derived, i)
			continue
		}
		assigned, b.Columns[i] = append(assigned, i), v.over(old.Columns[i], keys)
	}
	edited, err := l.completeUpdate(enforcer, b, old, assigned, func(row int, fault refusal.Fault) refusal.Fault { return in.locate(keys[row], fault) })
	if err != nil {
		return nil, err
	}
	for _, column := range derived {
		if err := in.checkDerived(edited, column, keys); err != nil {
			return nil, err
		}
	}
	return edited, nil
}

// checkDerived refuses values for a generated or identity column that are not those of the updated rows.
func (in *loadInput) checkDerived(b *batch.Batch, column int, keys []int) error {
	field := b.Schema[column]
	padding := expr.PaddingOf(field)
	given, err := padding.Apply(in.updates[column].over(b.Columns[column], keys))
	if err != nil {
		return err
	}
	stored, err := padding.Apply(b.Columns[column])
	if err != nil {
		return err
	}
	var faults refusal.Faults
	for row, key := range keys {
		if scalar.Compare(given, row, stored, row) != 0 {
			faults.Add(in.locate(key, refusal.Fault{
				Column: field.Name, Value: showValue(given, row),
				Rule: "the table gives this column its values, and this row's is " + showValue(stored, row), Remedy: "leave the column out",
			}))
		}
	}
	return faults.Err()
}
