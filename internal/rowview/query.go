package rowview

import (
	"context"
	"errors"
	"fmt"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/expr"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/txlog/schema"
)

var errEnoughRows = errors.New("the limit is reached")

// filters reports whether q may leave out rows.
func filters(q scan.Query) bool { return q.Where != "" || q.Limit != 0 }

// scanPiece is rows that can be read only from start to end. It has no key, so only a stream may list it as a piece.
type scanPiece func(context.Context, emitFunc) error

func (p scanPiece) key() string                             { return "" }
func (p scanPiece) weight() int64                           { return 0 }
func (p scanPiece) open(context.Context) (openPiece, error) { return p, nil }
func (p scanPiece) parts() int                              { return 1 }
func (p scanPiece) close()                                  {}

func (p scanPiece) read(ctx context.Context, _ int, emit emitFunc) error { return p(ctx, emit) }

// applyQuery narrows content that is not a plain snapshot, for which scan does this better.
func applyQuery(c *content, q scan.Query) (*content, error) {
	if !filters(q) && len(q.Columns) == 0 {
		return c, nil
	}
	if q.Limit < 0 {
		return nil, fmt.Errorf("the limit %d is negative", q.Limit)
	}
	selected, err := scan.Select(c.columns, q)
	if err != nil {
		return nil, err
	}
	columns := selected.Output
	s := &selection{query: q}
	for _, f := range columns {
		s.positions = append(s.positions, c.columns.Index(f.Name))
	}
	if err := s.compile(c.columns); err != nil {
		return nil, err
	}
	return &content{columns: columns, pieces: []piece{scanPiece(func(ctx context.Context, emit emitFunc) error {
		err := c.each(ctx, func(b *batch.Batch) error { return s.pass(b, emit) })
		if errors.Is(err, errEnoughRows) {
			return nil
		}
		return err
	})}}, nil
}

// selection filters one stream of batches, whose types may change on the way.
type selection struct {
	query     scan.Query
	positions []int

	input  schema.Schema
	where  *expr.Expr
	output *batch.Batch
	rows   []int32
	passed int64
}

func (s *selection) compile(input schema.Schema) (err error) {
	var output schema.Schema
	for _, i := range s.positions {
		output = append(output, input[i])
	}
	s.input, s.output = input, batch.New(output)
	if s.query.Where != "" {
		s.where, err = expr.CompileCondition(s.query.Where, input)
	}
	return err
}

func (s *selection) pass(b *batch.Batch, emit emitFunc) (err error) {
	if !s.input.Equal(b.Schema) {
		if err := s.compile(b.Schema); err != nil {
			return err
		}
	}
	if s.rows = s.rows[:0]; s.where == nil {
		for row := range b.Len {
			s.rows = append(s.rows, int32(row))
		}
	} else if s.rows, err = s.where.Matches(b, s.rows); err != nil {
		return err
	}
	if s.query.Limit > 0 {
		s.rows = s.rows[:min(int64(len(s.rows)), s.query.Limit-s.passed)]
	}
	s.output.Reset()
	for k, i := range s.positions {
		s.output.Columns[k].AppendRows(b.Columns[i], s.rows)
	}
	s.output.Len = len(s.rows)
	if err := emit(s.output); err != nil {
		return err
	}
	if s.passed += int64(len(s.rows)); s.query.Limit > 0 && s.passed == s.query.Limit {
		return errEnoughRows
	}
	return nil
}
