package engine

import (
	"context"

	"github.com/deltafs/deltafs/internal/change"
)

// DeleteOptions choose the rows that [Table.Delete] removes.
type DeleteOptions struct {
	// Where is a SQL condition, and is required. To delete every row, use "true".
	Where string
	// Progress, if set, is told how many bytes of data files have been dealt
	// with. It starts over if a conflict makes the operation run again.
	Progress func(done, total int64)
}

// UpdateOptions say what [Table.Update] changes.
type UpdateOptions struct {
	// Set holds assignments such as "price = price * 2" or "address.zip = NULL".
	// Every value is computed from the row as it was. "column = DEFAULT" gives a
	// column its default.
	Set []string
	// Where is a SQL condition. If it is empty, every row is updated.
	Where string
	// Progress is as for [DeleteOptions].
	Progress func(done, total int64)
}

// OptimizeOptions choose what [Table.Optimize] rewrites.
type OptimizeOptions struct {
	// Where, if set, is a SQL condition. Files whose partition values or
	// statistics rule it out are left alone.
	Where string
	// ZOrderBy names up to 8 columns. If it is set, every file is rewritten so
	// that rows which are close in these columns share files.
	ZOrderBy []string
	// Progress is as for [DeleteOptions].
	Progress func(done, total int64)
}

// Delete removes, in one commit, the rows for which a condition is true. If
// there is none it commits nothing.
//
// If another writer's commit conflicts, Delete runs again on the new version,
// and fails with [ErrConflict] only if that keeps happening. Any error but
// [ErrOutcomeUnknown], the end of ctx included, leaves the table as it was.
func (t *Table) Delete(ctx context.Context, opts DeleteOptions) (Result, error) {
	result, err := change.Delete(ctx, t.table, change.DeleteOptions(opts))
	return Result(result), err
}

// Update sets columns in the rows for which a condition is true, and computes
// their generated columns again. A row that would break one of the table's rules
// gives a [*RejectedError]. Each updated row counts as one removed and one added.
// Conflicts and errors are as for [Table.Delete].
func (t *Table) Update(ctx context.Context, opts UpdateOptions) (Result, error) {
	result, err := change.Update(ctx, t.table, change.UpdateOptions(opts))
	return Result(result), publicError(err)
}

// Optimize packs the small files of each partition, and rewrites those that
// have deletion vectors without their deleted rows. It changes no row, and
// appends do not conflict with it.
func (t *Table) Optimize(ctx context.Context, opts OptimizeOptions) (Result, error) {
	result, err := change.Optimize(ctx, t.table, change.OptimizeOptions(opts))
	return Result(result), err
}

// AutoCompact packs the partitions that have 50 or more small files, if the
// table has the property delta.autoOptimize.autoCompact. Call it after appends.
func (t *Table) AutoCompact(ctx context.Context) (Result, error) {
	result, err := change.AutoCompact(ctx, t.table)
	return Result(result), err
}
