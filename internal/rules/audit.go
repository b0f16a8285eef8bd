package rules

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Audit checks a table's rows against new constraints. It remembers the files
// that passed, so that after a lost race it reads only the new ones.
type Audit struct {
	Table    *table.Table
	Progress func(done, total int64) // may be nil

	scope  string // the table and schema for which the files passed
	passed map[string]bool
}

// Run returns a *refusal.Error if a row of snap fails one of the checks.
// They were compiled for s, which is yet to follow snap.
func (a *Audit) Run(ctx context.Context, snap *txlog.Snapshot, s Shape, checks []Check) error {
	if scope := snap.Identity() + WithoutWatermarks(snap.Schema()).JSON(); scope != a.scope {
		a.scope, a.passed = scope, map[string]bool{}
	}
	var (
		faults refusal.Faults
		mu     sync.Mutex
		done   int64
	)
	group, groupCtx := parallel.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for add := range snap.Files() {
		key := add.Path + "\x00" + add.DeletionVector.UniqueID()
		known := a.passed[key]
		a.passed[key] = true // or else this run fails, and there is no other
		group.Go(func() error {
			if !known {
				if err := a.checkFile(groupCtx, snap, s, add, checks, &faults); err != nil {
					return fmt.Errorf("checking %s: %w", add.Path, err)
				}
			}
			mu.Lock()
			defer mu.Unlock()
			if done += add.Size; a.Progress != nil {
				a.Progress(done, snap.Size())
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return faults.Err()
}

// checkFile reads only the columns that the checks use.
func (a *Audit) checkFile(ctx context.Context, snap *txlog.Snapshot, s Shape, add *txlog.Add, checks []Check, faults *refusal.Faults) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	var used []int
	for _, c := range checks {
		used = append(used, c.condition.Columns()...)
	}
	return readColumns(ctx, a.Table, snap, add, s, used, func(b *batch.Batch, rowIndexes func() []int64) error {
		for _, c := range checks {
			err := c.run(b, func(row int, fault refusal.Fault) {
				fault.File, fault.Line = add.Path, rowIndexes()[row]+1
				faults.Add(fault)
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// readColumns visits a file's rows in batches of the schema of s, in which only
// the used columns are set. Those that snap does not have yet are null.
func readColumns(ctx context.Context, t *table.Table, snap *txlog.Snapshot, add *txlog.Add, s Shape, used []int,
	visit func(b *batch.Batch, rowIndexes func() []int64) error,
) error {
	used = slices.Compact(slices.Sorted(slices.Values(used)))
	columns := schema.Schema{}
	for _, i := range used {
		columns = append(columns, s.AsStoredIn(snap, i))
	}
	file, err := scan.OpenFile(ctx, t, snap, add, scan.Options{Columns: columns})
	if err != nil {
		return err
	}
	defer file.Close()
	reader := file.ReadAll()
	return reader.Each(ctx, func(b *batch.Batch) error {
		whole := &batch.Batch{Schema: s.Schema, Columns: make([]*batch.Column, len(s.Schema)), Len: b.Len}
		for n, i := range used {
			if whole.Columns[i] = b.Columns[n]; columns[n].Type.Kind == schema.Void {
				whole.Columns[i] = nullColumn(s.Schema[i].Type, b.Len)
			}
		}
		return visit(whole, reader.RowIndexes)
	})
}
