package engine

import (
	"context"

	"github.com/deltafs/deltafs/internal/definition"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Definition describes a new table.
type Definition struct {
	// Schema may declare defaults, generated columns and identity columns, as
	// [schema.ParseDDL] does.
	Schema      schema.Schema
	PartitionBy []string
	// Properties may define CHECK constraints, as delta.constraints.NAME.
	Properties map[string]string
}

// Create makes an empty table at a path or a store's URL, with the lowest
// protocol that its definition needs. If a table is there, the error is
// fs.ErrExist.
func Create(ctx context.Context, location string, def Definition, opts Options) (*Table, error) {
	source, err := OpenSource(ctx, location, opts)
	if err != nil {
		return nil, err
	}
	t := &Table{table: source.source.Table(""), owned: source}
	if _, err := t.Create(ctx, def); err != nil {
		return nil, err
	}
	return t, nil
}

// Create is the function [Create] for a table that [Source.Table] returned.
func (t *Table) Create(ctx context.Context, def Definition) (Result, error) {
	err := definition.Create(ctx, t.table, definition.Table(def))
	return Result{Committed: err == nil}, err
}
