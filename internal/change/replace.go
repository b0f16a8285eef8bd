package change

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/expr"
	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/txlog"
)

// replacedRows finds the rows that the input replaces, once it has been read.
func (l *load) replacedRows() search {
	if l.input.condition != nil {
		return l.searchFor(l.input.condition)
	}
	return l.searchForKeys(l.input.keys)
}

// storeReplacements writes the input as a group of its own, which outlasts a conflict.
func (l *load) storeReplacements(ctx context.Context) error {
	// Readers of the feed take whole files that come and go as inserts and deletes.
	l.feed = hasFeed(l.snap) && l.replacedRows().whole == nil
	return l.stage(ctx, []*fileGroup{{}}, func(ctx context.Context, p *fileGroup) error {
		o := l.newOutput()
		return l.fill(ctx, p, true, func() error {
			return l.input.readReplacements(ctx, l.progress, func(b *batch.Batch) error {
				if o.rows = b; l.tracking != nil {
					ids := batch.NewColumn(l.tracking[0].Type)
					ids.AppendNulls(b.Len)
					o.rows = l.tracked(b, ids)
				}
				if o.changes.Reset(); l.feed {
					o.record(changeInsert, b, 0, b.Len)
				}
				return p.write(o)
			})
		})
	})
}

func (l *load) removeReplaced(ctx context.Context) (*txlog.Transaction, error) {
	tx, sum, err := l.replaceMatches(ctx, "WRITE", l.replacedRows(), nil)
	if err != nil {
		return nil, err
	}
	l.rowsAdded, l.rowsRemoved = l.input.total, sum.matched
	tx.Parameters["mode"] = "Overwrite"
	tx.Parameters["partitionBy"] = commit.Parameter(append([]string{}, l.shape.PartitionBy...))
	if l.opts.Mode == ReplaceValues {
		tx.Parameters["deltafs.replace"] = parameter(l.input.keys.values.Schema.Names()...)
	}
	measure(tx, map[string]int64{"numOutputRows": l.rowsAdded, "numDeletedRows": sum.matched})
	return tx, nil
}

// readReplacements checks the rows as an append does, and learns what they
// replace. It passes them to store, which may be nil, until there is a fault.
func (in *loadInput) readReplacements(ctx context.Context, p *progress, store func(*batch.Batch) error) error {
	err := in.read(ctx, p, func(source int, chunk *input.Chunk, report rules.Reporter) error {
		// A column that is left out would stand for all the rows in which it is null.
		if !in.checkColumns(source, chunk, func(column int) bool { return in.isKey(column) && !in.rules.Generated(column) }, refusal.Fault{
			Rule: "the column is missing, and its values say which rows to replace", Remedy: "give it in every row",
		}, report) {
			return nil
		}
		in.rules.CheckGiven(chunk.Batch, report)
		b, err := in.rules.Apply(chunk.Batch, chunk.Missing, report)
		if err != nil || slices.Contains(b.Columns, nil) { // a value could not be computed, which is a fault
			return err
		}
		if in.condition != nil {
			err = in.checkCondition(b, report)
		} else {
			err = in.addValues(b)
		}
		if err != nil || store == nil || chunk.Faults.Total() > 0 {
			return err
		}
		return store(b)
	})
	if in.condition != nil || in.opts.BeforeReplace == nil {
		return err
	}
	for key := 0; key < in.keys.values.Len && err == nil; key++ {
		_, value := in.keys.show(key)
		err = in.opts.BeforeReplace(value)
	}
	return err
}

// checkCondition reports the rows that lie outside what is replaced.
func (in *loadInput) checkCondition(b *batch.Batch, report rules.Reporter) error {
	matches, err := in.condition.Matches(b, nil)
	if failure, ok := errors.AsType[*expr.RowError](err); ok {
		report(failure.Row, refusal.Fault{Rule: fmt.Sprintf("%s fails: %v", in.condition, failure.Err)})
		return nil
	}
	for row := 0; row < b.Len && err == nil; row++ {
		if len(matches) > 0 && int(matches[0]) == row {
			matches = matches[1:]
			continue
		}
		report(row, refusal.Fault{
			Rule:   fmt.Sprintf("the row does not match %s, the condition of the rows that it replaces", in.condition),
			Remedy: "leave it out, or widen the condition",
		})
	}
	return err
}

func (in *loadInput) addValues(b *batch.Batch) error {
	b, err := in.keys.padded(b)
	if err != nil {
		return err
	}
	var hash uint32
	var buf []byte
	for row := range b.Len {
		hash, buf = in.keys.hash(buf, b, row)
		in.keys.insert(hash, b, row)
	}
	return in.keys.checkSize(0)
}
