package rowview

import (
	"context"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/txlog/schema"
)

// scanPiece is rows that can be read only from start to end. It has no key, so it must be the only piece of its content.
type scanPiece func(context.Context, emitFunc) error

func (p scanPiece) key() string                             { return "" }
func (p scanPiece) weight() int64                           { return 0 }
func (p scanPiece) open(context.Context) (openPiece, error) { return p, nil }
func (p scanPiece) parts() int                              { return 1 }
func (p scanPiece) close()                                  {}

func (p scanPiece) read(ctx context.Context, _ int, emit emitFunc) error { return p(ctx, emit) }

// apply runs a query over the content.
func (c *content) apply(q scan.Query) error {
	if q.Where == "" && q.Limit == 0 && len(q.Columns) == 0 {
		return nil
	}
	selection, err := scan.Select(c.columns, q)
	if err != nil {
		return err
	}
	if c.narrow(q, selection); q.Limit != 0 {
		all := *c
		c.pieces = []piece{scanPiece(func(ctx context.Context, emit emitFunc) error {
			return scan.Limit(q.Limit, emit, func(emit emitFunc) error { return all.each(ctx, emit) })
		})}
	}
	return nil
}

// narrow applies a query's columns and condition to each piece on its own.
func (c *content) narrow(q scan.Query, selection *scan.Selection) {
	s := &selector{q, c.columns, selection}
	for i, p := range c.pieces {
		c.pieces[i] = selectedPiece{p, s}
	}
	c.columns = selection.Output
}

// selector is a query, and its compiled form for batches that have the columns of input.
type selector struct {
	query     scan.Query
	input     schema.Schema
	selection *scan.Selection
}

// selectedPiece is the rows and columns of a piece that a query selects.
type selectedPiece struct {
	piece
	selector *selector
}

func (p selectedPiece) open(ctx context.Context) (openPiece, error) {
	open, err := p.piece.open(ctx)
	return openSelected{open, *p.selector}, err
}

type openSelected struct {
	openPiece
	selector
}

func (p openSelected) read(ctx context.Context, part int, emit emitFunc) error {
	selected, copySelected := batch.New(p.selection.Output), p.selection.Copier()
	return p.openPiece.read(ctx, part, func(b *batch.Batch) error {
		if !p.input.Equal(b.Schema) { // changes keep the types that their version had
			selection, err := scan.Select(b.Schema, p.query)
			if err != nil {
				return err
			}
			p.input, selected, copySelected = b.Schema, batch.New(selection.Output), selection.Copier()
		}
		if err := copySelected(selected, b); err != nil || selected.Len == 0 {
			return err
		}
		return emit(selected)
	})
}
