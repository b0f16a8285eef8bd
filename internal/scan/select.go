package scan

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/expr"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Query selects rows and columns.
type Query struct {
	Columns []string  // none means all
	Where   string    // a SQL condition; empty means all rows
	Limit   int64     // zero means all rows
	Now     time.Time // the current time for Where; zero means when it is compiled
}

// ErrBadQuery matches the errors of a query that does not compile, or that fails on a row.
var ErrBadQuery = errors.New("bad selection")

type queryError struct{ error }

func (e queryError) Is(target error) bool { return target == ErrBadQuery }
func (e queryError) Unwrap() error        { return e.error }

// Selection is a query's columns and condition, compiled against a schema. It is safe for concurrent use.
type Selection struct {
	// Output is the selected columns. Needed is those and the condition's, in the schema's order.
	Output, Needed schema.Schema

	all            schema.Schema
	output, needed []int      // positions in all
	where          *expr.Expr // nil if every row matches
}

// Select compiles a query against a schema.
func Select(all schema.Schema, q Query) (*Selection, error) {
	s, err := compile(all, q)
	if err != nil {
		return nil, queryError{err}
	}
	return s, nil
}

func compile(all schema.Schema, q Query) (s *Selection, err error) {
	if q.Limit < 0 {
		return nil, fmt.Errorf("the limit %d is negative", q.Limit)
	}
	s = &Selection{all: all}
	for _, name := range q.Columns {
		at := all.Index(name)
		if at < 0 {
			return nil, fmt.Errorf("there is no column %q; the columns are %s", name, strings.Join(all.Names(), ", "))
		}
		s.output = append(s.output, at)
	}
	if len(q.Columns) == 0 {
		for at := range all {
			s.output = append(s.output, at)
		}
	}
	s.needed = slices.Clone(s.output)
	if q.Where != "" {
		if s.where, err = expr.CompileAt(q.Where, all, q.Now); err == nil {
			s.where, err = s.where.AsCondition()
		}
		if err != nil {
			return nil, err
		}
		s.needed = append(s.needed, s.where.Columns()...)
	}
	slices.Sort(s.needed)
	s.needed = slices.Compact(s.needed)
	s.Output, s.Needed = fieldsAt(all, s.output), fieldsAt(all, s.needed)
	return s, nil
}

func fieldsAt(all schema.Schema, positions []int) schema.Schema {
	fields := make(schema.Schema, len(positions))
	for i, at := range positions {
		fields[i] = all[at]
	}
	return fields
}

// Now returns the current time as far as the condition reads it, or zero.
func (s *Selection) Now() time.Time {
	if s.where == nil {
		return time.Time{}
	}
	return s.where.Now()
}

// Filter returns the condition, for skipping files of the snapshot that has the selection's schema.
func (s *Selection) Filter(snap *txlog.Snapshot) *Filter { return &Filter{Expr: s.where, snap: snap} }

// Copier returns a function, for one goroutine, that sets dst to the selected rows and
// columns of b. That batch has either all the schema's columns or just the needed ones.
func (s *Selection) Copier() func(dst, b *batch.Batch) error {
	wide := &batch.Batch{Schema: s.all, Columns: make([]*batch.Column, len(s.all))}
	var matches []int32
	return func(dst, b *batch.Batch) (err error) {
		if len(b.Columns) < len(s.all) {
			for i, at := range s.needed {
				wide.Columns[at] = b.Columns[i]
			}
			wide.Len, b = b.Len, wide
		}
		dst.Reset()
		if dst.Len = b.Len; s.where != nil {
			if matches, err = s.where.Matches(b, matches); err != nil {
				return queryError{err}
			}
			dst.Len = len(matches)
		}
		for i, at := range s.output {
			if dst.Len == b.Len {
				dst.Columns[i].AppendRange(b.Columns[at], 0, b.Len)
			} else {
				dst.Columns[i].AppendRows(b.Columns[at], matches)
			}
		}
		return nil
	}
}

// Limit passes the first rows that produce emits to yield, and then stops it by an error.
// It truncates the last batch in place. A limit of zero means all rows.
func Limit(limit int64, yield func(*batch.Batch) error, produce func(emit func(*batch.Batch) error) error) error {
	if limit == 0 {
		return produce(yield)
	}
	reached := errors.New("the limit is reached")
	err := produce(func(b *batch.Batch) error {
		b.Len = int(min(int64(b.Len), limit))
		for _, column := range b.Columns {
			column.Truncate(b.Len)
		}
		limit -= int64(b.Len)
		if err := yield(b); err != nil || limit > 0 {
			return err
		}
		return reached
	})
	if errors.Is(err, reached) {
		return nil
	}
	return err
}
