package filestats

import (
	"bytes"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

const (
	// maxBoundLength is how many characters of a string a bound keeps.
	maxBoundLength = 32

	// Readers disagree on how to spell a date outside 0001-01-01 to 9999-12-31.
	firstDay, lastDay = -719_162, 2_932_896
)

func appendMinimum(dst []byte, column *Column) ([]byte, bool) {
	if !hasBounds(column) {
		return dst, false
	}
	return appendBound(dst, column.Min, false)
}

func appendMaximum(dst []byte, column *Column) ([]byte, bool) {
	if !hasBounds(column) {
		return dst, false
	}
	return appendBound(dst, column.Max, true)
}

// hasBounds is false for a column without values, or with one that JSON has no number for.
func hasBounds(column *Column) bool {
	if column.Min == nil || column.Max == nil || column.HasNaN {
		return false
	}
	return column.Min.Layout() != batch.LayoutFloats ||
		!math.IsInf(column.Min.Floats[0], 0) && !math.IsInf(column.Max.Floats[0], 0)
}

// appendBound appends the one value of c as JSON. Where the log cannot hold it
// exactly it moves outward, up for an upper bound, or is left out.
func appendBound(dst []byte, c *batch.Column, upper bool) ([]byte, bool) {
	switch c.Type.Kind {
	case schema.Boolean, schema.Byte, schema.Short, schema.Integer, schema.Long, schema.Decimal:
		return scalar.AppendText(dst, c, 0), true
	case schema.Float, schema.Double:
		// A float gets all the digits of its double, so that the bound stays true if the
		// column is widened. A zero keeps its sign, since Spark answers min and max from here.
		return scalar.AppendFloat(dst, c.Floats[0], 64), true
	case schema.String:
		return appendStringBound(dst, c.BytesAt(0), upper)
	case schema.Date:
		days := c.Ints[0]
		return append(scalar.AppendDate(append(dst, '"'), days), '"'), days >= firstDay && days <= lastDay
	case schema.Timestamp, schema.TimestampNTZ:
		return appendTimeBound(dst, c.Ints[0], c.Type.Kind == schema.Timestamp, upper)
	}
	return dst, false
}

func appendTimeBound(dst []byte, micros int64, zoned, upper bool) ([]byte, bool) {
	days, rest := scalar.SplitDay(micros)
	if days < firstDay || days > lastDay {
		return dst, false
	}
	if micros -= rest % 1000; upper && rest%1000 != 0 {
		micros += 1000
	}
	at := time.UnixMicro(micros).UTC()
	pattern := "2006-01-02T15:04:05.000"
	if zoned {
		pattern += "Z"
	}
	return strconv.AppendQuote(dst, at.Format(pattern)), at.Year() <= 9999
}

func appendStringBound(dst, value []byte, upper bool) ([]byte, bool) {
	end := 0
	for n := 0; n < maxBoundLength && end < len(value); n++ {
		_, size := utf8.DecodeRune(value[end:])
		end += size
	}
	bound := value[:end]
	if !utf8.Valid(bound) {
		return dst, false
	}
	if upper && end < len(value) {
		if bound = successor(bound); bound == nil {
			return dst, false
		}
	}
	dst, err := jsontext.AppendQuote(dst, bound)
	return dst, err == nil
}

// successor returns a string that sorts after every string that starts with
// prefix, or nil if there is none.
func successor(prefix []byte) []byte {
	for len(prefix) > 0 {
		last, size := utf8.DecodeLastRune(prefix)
		prefix = prefix[:len(prefix)-size]
		if utf8.ValidRune(last + 1) {
			return utf8.AppendRune(bytes.Clone(prefix), last+1)
		}
	}
	return nil
}
