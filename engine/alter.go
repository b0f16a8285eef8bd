package engine

import (
	"context"

	"github.com/deltafs/deltafs/internal/change"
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
	// RenameColumns gives new names by old ones. It and DropColumns need column
	// mapping, which Set may switch on. There and in SetTypes, a name is as the table
	// had it before the change, and may be a path such as a.b or list.element.
	RenameColumns map[string]string
	DropColumns   []string
	// SetTypes gives SQL types by name. Unless the table's type widening covers
	// the change, every data file is rewritten.
	SetTypes map[string]string
	// AddConstraints gives SQL conditions by name. Each must be true of every row.
	AddConstraints  map[string]string
	DropConstraints []string
	// Progress, if set, is told how many bytes of data have been checked
	// against new constraints, or rewritten.
	Progress func(done, total int64)
}

// Alter makes the whole change in one commit, and raises the protocol as far
// as that needs. Existing rows that break a new constraint, or whose values a
// new type would change, give a [*RejectedError].
func (t *Table) Alter(ctx context.Context, alteration Alteration) (Result, error) {
	result, err := change.Alter(ctx, t.table, definition.Alteration(alteration))
	return Result(result), publicError(err)
}
