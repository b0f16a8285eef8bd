package engine

import (
	"context"

	"github.com/deltafs/deltafs/internal/definition"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Alteration is a change to a table's definition. What it removes goes before
// what it adds, so one change can replace a constraint.
type Alteration struct {
	// Set and Unset change table properties.
	Set   map[string]string
	Unset []string
	// AddColumns go after the table's own, and are null in existing rows.
	AddColumns schema.Schema
	// AddConstraints gives SQL conditions by name. Each must be true of every row.
	AddConstraints  map[string]string
	DropConstraints []string
	// Progress, if set, is told how many bytes of data have been checked
	// against new constraints.
	Progress func(done, total int64)
}

// Alter makes the whole change in one commit, and raises the protocol as far
// as that needs. Existing rows that break a new constraint give a [*RejectedError].
func (t *Table) Alter(ctx context.Context, change Alteration) (Result, error) {
	result, err := definition.Alter(ctx, t.table, definition.Alteration(change))
	return Result(result), publicError(err)
}
