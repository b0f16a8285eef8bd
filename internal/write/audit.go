package write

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

// audit checks a table's rows against new constraints. It remembers the files
// that passed, so that after a lost race it reads only the new ones.
type audit struct {
	table    *table.Table
	progress func(done, total int64)

	scope  string // the table and schema for which the files passed
	passed map[string]bool
}

func newAudit(t *table.Table, progress func(done, total int64)) *audit {
	if progress == nil {
		progress = func(int64, int64) {}
	}
	return &audit{table: t, progress: progress}
}

// run returns a *refusal.Error if a row of d's base fails one of the checks.
func (a *audit) run(ctx context.Context, d *draft, checks []check) error {
	if scope := d.base.Identity() + withoutWatermarks(d.base.Schema()).JSON(); scope != a.scope {
		a.scope, a.passed = scope, map[string]bool{}
	}
	var (
		faults refusal.Faults
		mu     sync.Mutex
		done   int64
	)
	group, groupCtx := parallel.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for add := range d.base.Files() {
		key := add.Path + "\x00" + add.DeletionVector.UniqueID()
		known := a.passed[key]
		a.passed[key] = true // or else this run fails, and there is no other
		group.Go(func() error {
			if !known {
				if err := a.checkFile(groupCtx, d, add, checks, &faults); err != nil {
					return fmt.Errorf("checking %s: %w", add.Path, err)
				}
			}
			mu.Lock()
			defer mu.Unlock()
			done += add.Size
			a.progress(done, d.base.Size())
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return faults.Err()
}

// checkFile reads only the columns that the checks use.
func (a *audit) checkFile(ctx context.Context, d *draft, add *txlog.Add, checks []check, faults *refusal.Faults) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	used := []int{}
	for _, c := range checks {
		used = append(used, c.condition.Columns()...)
	}
	slices.Sort(used)
	used = slices.Compact(used)
	// Columns that the same change adds are null, and are not read.
	stored, _ := slices.BinarySearch(used, len(d.base.Schema()))
	columns := schema.Schema{}
	for _, i := range used[:stored] {
		columns = append(columns, d.base.Schema()[i])
	}
	file, err := scan.OpenFile(ctx, a.table, d.base, add, scan.Options{Columns: columns})
	if err != nil {
		return err
	}
	defer file.Close()
	reader := file.ReadAll()
	report := func(row int, fault refusal.Fault) {
		fault.File, fault.Line = add.Path, reader.RowIndexes()[row]+1
		faults.Add(fault)
	}
	return reader.Each(ctx, func(b *batch.Batch) error {
		whole := &batch.Batch{Schema: d.schema, Columns: make([]*batch.Column, len(d.schema)), Len: b.Len}
		for n, i := range used {
			if n < stored {
				whole.Columns[i] = b.Columns[n]
			} else {
				whole.Columns[i] = nullColumn(d.schema[i].Type, b.Len)
			}
		}
		for _, c := range checks {
			if err := c.run(whole, report); err != nil {
				return err
			}
		}
		return nil
	})
}
