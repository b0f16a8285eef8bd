package input

import (
	"slices"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

// columnCells is one column of a grid: row i has the cell cells[starts[i]].
type columnCells struct {
	data   []byte
	cells  []codec.Cell
	starts []int32
}

// text returns the text of the cell that an element of starts names.
func (s *columnCells) text(start int32) []byte {
	cell := s.cells[start]
	return s.data[cell.Start:cell.End]
}

// fastPath appends values for as long as they are in their strict form, and returns how many.
type fastPath func(dst *batch.Column, s *columnCells) int

// pointTrust says which numbers with a point can be taken at face value.
type pointTrust uint8

const (
	trustAll       pointTrust = iota
	trustUngrouped            // all but those that couldBeGrouped
	trustNone
)

func (p pointTrust) covers(digits int64, scale int) bool {
	return p == trustAll || scale == 0 || p == trustUngrouped && !couldBeGrouped(digits, scale)
}

// fastPathFor returns the fast path for a column, or nil.
func fastPathFor(t schema.Type, settings *codec.Settings, trust pointTrust) fastPath {
	if t.Kind == schema.String {
		if settings.View.EscapeFormulas {
			return nil
		}
		return func(dst *batch.Column, s *columnCells) int { return appendStrings(dst, s, settings.Null) }
	}
	if looksTyped([]byte(settings.Null)) {
		return nil
	}
	switch t.Kind {
	case schema.Boolean:
		return appendBools
	case schema.Byte, schema.Short, schema.Integer, schema.Long:
		return appendIntegers
	case schema.Float, schema.Double:
		return func(dst *batch.Column, s *columnCells) int { return appendFloats(dst, s, trust) }
	case schema.Decimal:
		return func(dst *batch.Column, s *columnCells) int { return appendDecimals(dst, s, trust) }
	case schema.Date:
		return appendDates
	case schema.Timestamp, schema.TimestampNTZ:
		zoneless := t.Kind == schema.TimestampNTZ || settings.Zone == nil
		return func(dst *batch.Column, s *columnCells) int { return appendTimestamps(dst, s, zoneless) }
	}
	return nil
}

// looksTyped reports whether a strict scanner might take text.
func looksTyped(text []byte) bool {
	_, isBool := scanBool(text)
	return isBool || len(text) > 0 && (text[0] == '-' || text[0]-'0' <= 9)
}

// addLength counts n values that were added straight to a column's slices.
func addLength(dst *batch.Column, n int) int {
	if len(dst.Nulls) > 0 {
		dst.Nulls = append(dst.Nulls, make([]bool, n)...)
	}
	dst.Len += n
	return n
}

func appendStrings(dst *batch.Column, s *columnCells, null string) int {
	data, offsets := dst.Bytes, slices.Grow(dst.Offsets, len(s.starts))
	for _, start := range s.starts {
		cell := s.cells[start]
		text := s.data[cell.Start:cell.End]
		if cell.Kind != codec.Quoted &&
			(cell.Kind != codec.Bare || len(text) == 0 || text[0] <= ' ' || text[len(text)-1] <= ' ' || string(text) == null) {
			break
		}
		if at := len(data); len(text) <= scalar.ShortText && min(cap(text), cap(data)-at) >= scalar.ShortText {
			scalar.CopyShort(data[at:at+scalar.ShortText], text[:scalar.ShortText])
			data = data[:at+len(text)]
		} else {
			data = append(data, text...)
		}
		offsets = append(offsets, int32(len(data)))
	}
	dst.Bytes, dst.Offsets = data, offsets
	return addLength(dst, len(offsets)-1-dst.Len)
}

func appendBools(dst *batch.Column, s *columnCells) int {
	values := slices.Grow(dst.Bools, len(s.starts))
	for _, start := range s.starts {
		v, ok := scanBool(s.text(start))
		if !ok {
			break
		}
		values = append(values, v)
	}
	dst.Bools = values
	return addLength(dst, len(values)-dst.Len)
}

func appendIntegers(dst *batch.Column, s *columnCells) int {
	values := slices.Grow(dst.Ints, len(s.starts))
	_, most := scalar.IntRange(dst.Type.Kind)
	for _, start := range s.starts {
		v, scale, negative, ok := scanNumber(s.text(start))
		if !ok || scale != 0 || v > most {
			break
		}
		if negative {
			v = -v
		}
		values = append(values, v)
	}
	dst.Ints = values
	return addLength(dst, len(values)-dst.Len)
}

// exactFloat divides two numbers that the type holds exactly, which rounds correctly.
func exactFloat(digits int64, scale int, negative bool, kind schema.Kind) (v float64, ok bool) {
	if kind == schema.Double {
		v, ok = float64(digits)/float64(powersOfTen[scale]), digits < 1e15
	} else {
		v, ok = float64(float32(digits)/float32(powersOfTen[scale])), digits < 1e6 && scale <= 10
	}
	if negative {
		v = -v
	}
	return v, ok
}

func appendFloats(dst *batch.Column, s *columnCells, trust pointTrust) int {
	values, kind := slices.Grow(dst.Floats, len(s.starts)), dst.Type.Kind
	for _, start := range s.starts {
		digits, scale, negative, ok := scanNumber(s.text(start))
		if !ok || !trust.covers(digits, scale) {
			break
		}
		v, ok := exactFloat(digits, scale, negative, kind)
		if !ok {
			break
		}
		values = append(values, v)
	}
	dst.Floats = values
	return addLength(dst, len(values)-dst.Len)
}

func appendDecimals(dst *batch.Column, s *columnCells, trust pointTrust) int {
	precision, wanted := min(dst.Type.Precision, maxPlainDigits), dst.Type.Scale
	values, wide, before := dst.Ints, dst.Layout() == batch.LayoutWides, dst.Len
	for _, start := range s.starts {
		digits, scale, negative, ok := scanNumber(s.text(start))
		shift := wanted - scale
		if !ok || shift < 0 || shift > precision || digits >= powersOfTen[precision-shift] || !trust.covers(digits, scale) {
			break
		}
		if negative {
			digits = -digits
		}
		if digits *= powersOfTen[shift]; wide {
			dst.AppendDecimal(batch.Int128Of(digits))
		} else {
			values = append(values, digits)
		}
	}
	if wide {
		return dst.Len - before
	}
	dst.Ints = values
	return addLength(dst, len(values)-before)
}

func appendDates(dst *batch.Column, s *columnCells) int {
	values := slices.Grow(dst.Ints, len(s.starts))
	for _, start := range s.starts {
		text := s.text(start)
		days, ok := scanDate(text)
		if !ok || len(text) != isoDateLength {
			break
		}
		values = append(values, days)
	}
	dst.Ints = values
	return addLength(dst, len(values)-dst.Len)
}

// appendTimestamps takes times without a zone only if zoneless is set.
func appendTimestamps(dst *batch.Column, s *columnCells, zoneless bool) int {
	values, instants := slices.Grow(dst.Ints, len(s.starts)), dst.Type.Kind == schema.Timestamp
	for _, start := range s.starts {
		micros, zoned, ok := scanTimestamp(s.text(start))
		if !ok || zoned && !instants || !zoned && !zoneless {
			break
		}
		values = append(values, micros)
	}
	dst.Ints = values
	return addLength(dst, len(values)-dst.Len)
}
