package rules

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// sequence hands out the values of an identity column: start + k*step for
// k = 0, 1, 2 and so on. It counts in k, so that both directions are alike.
type sequence struct {
	start, step    int64
	allowsExplicit bool

	next  uint64 // the k of the next value
	first uint64 // the k of the first value handed out, or noValue
	moved bool   // rows hold values past the table's watermark
}

const noValue = math.MaxUint64

// sequenceOf returns nil for a field that is not an identity column.
func sequenceOf(f schema.Field) (*sequence, error) {
	if f.Metadata[deltakey.IdentityStart] == nil && f.Metadata[deltakey.IdentityStep] == nil {
		return nil, nil
	}
	start, hasStart := f.Int(deltakey.IdentityStart)
	step, hasStep := f.Int(deltakey.IdentityStep)
	switch {
	case f.Type.Kind != schema.Long:
		return nil, fmt.Errorf("an identity column must be long, not %s", f.Type)
	case !hasStart || !hasStep || step == 0:
		return nil, errors.New("an identity column needs an integer start, and a step that is not 0")
	}
	s := &sequence{start: start, step: step, first: noValue}
	s.allowsExplicit = string(f.Metadata[deltakey.IdentityExplicit]) == "true"
	if watermark, ok := f.Int(deltakey.IdentityWatermark); ok {
		s.next = s.after(watermark)
	} else if f.Metadata[deltakey.IdentityWatermark] != nil {
		return nil, fmt.Errorf("the identity watermark %s is not an integer", f.Metadata[deltakey.IdentityWatermark])
	}
	return s, nil
}

// after returns the k of the first value that lies beyond v.
func (s *sequence) after(v int64) uint64 {
	distance, stride := uint64(v)-uint64(s.start), uint64(s.step)
	if s.step < 0 {
		distance, stride = -distance, -stride
	}
	if v != s.start && (v > s.start) != (s.step > 0) {
		return 0
	}
	return min(distance/stride, noValue-1) + 1
}

// end returns the k of the first value that a long cannot hold.
func (s *sequence) end() uint64 {
	if s.step < 0 {
		return s.after(math.MinInt64)
	}
	return s.after(math.MaxInt64)
}

func (s *sequence) value(k uint64) int64 { return s.start + int64(k)*s.step }

// fill returns n values: those given, and new ones for the nulls. New values
// come after every explicit one so far.
func (s *sequence) fill(given *batch.Column, n int) (*batch.Column, error) {
	out := &batch.Column{Type: schema.Type{Kind: schema.Long}, Len: n, Ints: make([]int64, n)}
	for row := range n {
		if given != nil && !given.IsNull(row) {
			out.Ints[row] = given.Ints[row]
			if k := s.after(given.Ints[row]); k > s.next {
				s.next, s.moved = k, true
			}
		}
	}
	end := s.end()
	for row := range n {
		if given != nil && !given.IsNull(row) {
			continue
		}
		if s.next >= end {
			return nil, &noValueError{row: row, rule: "the identity column has run out of values: the next would overflow a long"}
		}
		out.Ints[row] = s.value(s.next)
		s.first, s.moved = min(s.first, s.next), true
		s.next++
	}
	return out, nil
}

// CheckGiven reports the values in b of identity columns that accept none.
// Apply allows them, since rows that are copied keep theirs.
func (r *Enforcer) CheckGiven(b *batch.Batch, report Reporter) {
	for i, c := range r.columns {
		if c.identity == nil || c.identity.allowsExplicit || b.Columns[i] == nil {
			continue
		}
		for row := range b.Len {
			if !b.Columns[i].IsNull(row) {
				report(row, refusal.Fault{
					Column: c.field.Name,
					Value:  showValue(b.Columns[i], row),
					Rule:   "the column is GENERATED ALWAYS AS IDENTITY",
					Remedy: "leave it out or empty, and it is numbered",
				})
			}
		}
	}
}

// Metadata returns the metadata that the commit must carry because identity
// watermarks have moved, or nil if none has.
func (r *Enforcer) Metadata() *txlog.Metadata {
	raised, moved := r.RaiseWatermarks(r.Shape.Schema)
	if !moved {
		return nil
	}
	metadata := r.base.Metadata().Clone()
	metadata.SchemaString = raised.JSONInPlaceOf(metadata.SchemaString)
	return metadata
}

// RaiseWatermarks returns s, a version of the rules' schema, with watermarks
// that cover the rows seen so far.
func (r *Enforcer) RaiseWatermarks(s schema.Schema) (raised schema.Schema, moved bool) {
	raised = slices.Clone(s)
	for i, c := range r.columns {
		if c.identity == nil || !c.identity.moved {
			continue
		}
		if watermark, ok := s[i].Int(deltakey.IdentityWatermark); !ok || c.identity.after(watermark) < c.identity.next {
			raised[i], moved = s[i].With(deltakey.IdentityWatermark, c.identity.value(c.identity.next-1)), true
		}
	}
	return raised, moved
}

// IdentitiesTaken reports whether the watermarks in s, a later version of the rules'
// schema, have reached values that were handed out.
func (r *Enforcer) IdentitiesTaken(s schema.Schema) bool {
	for i, c := range r.columns {
		if c.identity == nil {
			continue
		}
		if watermark, ok := s[i].Int(deltakey.IdentityWatermark); ok && c.identity.after(watermark) > c.identity.first {
			return true
		}
	}
	return false
}

// SkipIdentities leaves the next n values of each identity column to other writers.
func (r *Enforcer) SkipIdentities(n uint64) {
	for _, c := range r.columns {
		if s := c.identity; s != nil && s.next < s.end() && n < (s.end()-s.next)/2 {
			s.next += n
		}
	}
}

// HasIdentity reports whether s has an identity column.
func HasIdentity(s schema.Schema) bool {
	return slices.ContainsFunc(s, func(f schema.Field) bool { return f.Metadata[deltakey.IdentityStep] != nil })
}
