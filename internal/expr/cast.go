package expr

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

var castFunctions = catalog{
	"boolean": castTo(booleanType), "tinyint": castTo(byteType), "smallint": castTo(shortType),
	"int": castTo(intType), "bigint": castTo(longType), "float": castTo(floatType), "double": castTo(doubleType),
	"decimal": castTo(schema.DecimalOf(10, 0)), "string": castTo(stringType), "binary": castTo(binaryType),
	"date": castTo(dateType), "timestamp": castTo(timestampType),
}

func castTo(t schema.Type) function {
	return function{1, 1, false, func(args []*node) (*node, error) { return cast(args[0], t, false) }}
}

// cast converts n to a type. A value that does not convert is an error, or
// null if lenient.
func cast(n *node, to schema.Type, lenient bool) (*node, error) {
	if n.unit != noUnit {
		return nil, errIntervalValue
	}
	if n.typ.Equal(to) {
		return n, nil
	}
	k := castKernel(n.typ, to, lenient)
	if k == nil {
		return nil, fmt.Errorf("type %s cannot be cast to %s", n.typ, to)
	}
	from := n.typ.Kind
	ordered := !lenient && (isExact(from) && isNumber(to.Kind) || isFloat(from) && isFloat(to.Kind) || isTime(from) && isTime(to.Kind))
	return apply(node{typ: to, args: []*node{n}, ordered: ordered, safe: sameValues(n.typ, to)}, k), nil
}

// sameValues reports whether a column becomes one of the other type by relabelling.
func sameValues(from, to schema.Type) bool {
	switch {
	case from.Kind.IsInteger() && to.Kind.IsInteger():
		return from.Kind <= to.Kind
	case from.Kind == schema.Decimal && to.Kind == schema.Decimal:
		return from.Scale == to.Scale && from.Precision <= to.Precision && batch.LayoutOf(from) == batch.LayoutOf(to)
	}
	return from.Equal(to) || isTimestamp(from.Kind) && isTimestamp(to.Kind) ||
		from.Kind == schema.Float && to.Kind == schema.Double || from.Kind == schema.String && to.Kind == schema.Binary
}

// castKernel returns nil if there is no such cast.
func castKernel(from, to schema.Type, lenient bool) kernel {
	switch {
	case sameValues(from, to):
		return func(args []*batch.Column) (*batch.Column, error) {
			relabelled := *args[0]
			relabelled.Type = to
			return &relabelled, nil
		}
	case from.Kind == schema.Void:
		return eachRow(to, (*row).putNull)
	case from.Kind.IsNested() && from.Kind == to.Kind:
		return castNested(from, to, lenient)
	}
	fn := castValue(from, to)
	if fn == nil {
		return nil
	}
	return eachRow(to, strict(func(r *row) error {
		if fn(r) == nil {
			return nil
		}
		if lenient {
			return r.putNull()
		}
		c, i := r.at(0)
		return fmt.Errorf("the %s %s cannot be cast to %s", from, quote(appendText(nil, c, i)), to)
	}))
}

func castNested(from, to schema.Type, lenient bool) kernel {
	if len(from.Fields) != len(to.Fields) {
		return nil
	}
	children := make([]kernel, len(to.Fields))
	for i := range children {
		isKey := to.Kind == schema.Map && i == 0
		if children[i] = castKernel(from.Fields[i].Type, to.Fields[i].Type, lenient && !isKey); children[i] == nil {
			return nil
		}
	}
	return func(args []*batch.Column) (*batch.Column, error) {
		out := *args[0]
		out.Type, out.Children = to, batch.NewColumn(to).Children
		for i, child := range args[0].Children {
			if child.Len == 0 {
				continue
			}
			converted, err := children[i]([]*batch.Column{child})
			if e, ok := errors.AsType[*RowError](err); ok && to.Kind != schema.Struct {
				after, _ := slices.BinarySearch(out.Offsets, int32(e.Row+1))
				e.Row = after - 1
			}
			if err != nil {
				return nil, err
			}
			out.Children[i] = converted
		}
		return &out, nil
	}
}

var errCast = errors.New("invalid value")

func castValue(from, to schema.Type) rowFunc {
	switch f, t := from.Kind, to.Kind; {
	case t == schema.String && !from.Contains(schema.Variant):
		return castToString
	case f == schema.String:
		return castFromString(t)
	case isExact(f):
		return castFromExact(f, t)
	case isFloat(f):
		return castFromFloat(t)
	case f == schema.Boolean && isNumber(t):
		return func(r *row) error {
			if r.bool(0) {
				return r.putNumber(1, 0)
			}
			return r.putNumber(0, 0)
		}
	case f == schema.Date && isTimestamp(t):
		return func(r *row) error { return r.putChecked(mulChecked(r.int(0), microsPerDay)) }
	case isTimestamp(f) && t == schema.Date:
		return func(r *row) error { return r.putInt(floorDiv(r.int(0), microsPerDay)) }
	case f == schema.Timestamp && t.IsInteger():
		return func(r *row) error { return r.putInt(floorDiv(r.int(0), microsPerSecond)) }
	case f == schema.Timestamp && isNumber(t):
		return func(r *row) error { return r.putNumber(r.int(0), 6) }
	}
	return nil
}

// putNumber appends n/10^scale to a column of any kind of number.
func (r *row) putNumber(n int64, scale int) error {
	switch kind := r.out.Type.Kind; {
	case isFloat(kind):
		return r.putFloat(float64(n) / math.Pow10(scale))
	case kind == schema.Decimal:
		return r.putSmall(n, scale)
	}
	return r.putInt(n / smallPower(scale))
}

func castToString(r *row) error {
	c, i := r.at(0)
	if r.buf = appendText(r.buf[:0], c, i); !utf8.Valid(r.buf) {
		return errCast
	}
	return r.putBytes(r.buf)
}

func castFromExact(from, to schema.Kind) rowFunc {
	switch {
	case from.IsInteger() && isNumber(to):
		return func(r *row) error { return r.putNumber(r.int(0), 0) }
	case to == schema.Boolean:
		return func(r *row) error { return r.putBool(!isZero(r.at(0))) }
	case isFloat(to):
		return func(r *row) error { return r.putFloat(r.decimalFloat(0, scalar.BitSize(to))) }
	case to == schema.Decimal:
		return func(r *row) error {
			if v, ok := r.small(0, r.scale(0)); ok {
				return r.putSmall(v, r.scale(0))
			}
			return r.putLarge(r.large(&r.x, 0, r.scale(0)), r.scale(0))
		}
	case to.IsInteger(), to == schema.Timestamp:
		kept := 0
		if to == schema.Timestamp {
			kept = 6
		}
		return func(r *row) error {
			return r.putLarge(r.divide(r.large(&r.x, 0, r.scale(0)+kept), powersOfTen[r.scale(0)], towardZero), 0)
		}
	}
	return nil
}

func castFromFloat(to schema.Kind) rowFunc {
	switch {
	case to == schema.Boolean:
		return func(r *row) error { return r.putBool(r.float(0) != 0) }
	case isFloat(to):
		return func(r *row) error { return r.putFloat(r.float(0)) }
	case to.IsInteger():
		return func(r *row) error { return r.putChecked(truncate(r.float(0))) }
	case to == schema.Timestamp:
		return func(r *row) error { return r.putChecked(truncate(r.float(0) * microsPerSecond)) }
	case to == schema.Decimal:
		return func(r *row) error {
			if d, ok := r.floatText(r.float(0)); ok {
				return r.putDecimalText(d)
			}
			return errCast
		}
	}
	return nil
}

// floatText returns the shortest decimal that reads back as v, if v is finite. It uses r.buf.
func (r *row) floatText(v float64) (decimalText, bool) {
	r.buf = strconv.AppendFloat(r.buf[:0], v, 'e', -1, 64)
	return scanDecimal(r.buf)
}

// truncate drops the fraction, and reports whether the rest fits.
func truncate(v float64) (int64, bool) { return int64(v), v >= math.MinInt64 && v < math.MaxInt64 }

// trimmed returns an argument without the spaces and control characters around it.
func (r *row) trimmed(arg int) []byte {
	return bytes.TrimFunc(r.bytes(arg), func(c rune) bool { return c <= ' ' })
}

func castFromString(to schema.Kind) rowFunc {
	switch {
	case to == schema.Boolean:
		return parseBoolean
	case to.IsInteger():
		return func(r *row) error {
			v, err := strconv.ParseInt(string(r.trimmed(0)), 10, 64)
			return r.putChecked(v, err == nil)
		}
	case isFloat(to):
		return parseFloat
	case to == schema.Decimal:
		return func(r *row) error {
			if d, ok := scanDecimal(r.trimmed(0)); ok {
				return r.putDecimalText(d)
			}
			return errCast
		}
	case isTime(to):
		return func(r *row) error { return r.putChecked(parseTime(r.trimmed(0), to)) }
	}
	return nil
}

var booleanWords = map[string]bool{
	"t": true, "true": true, "y": true, "yes": true, "1": true,
	"f": false, "false": false, "n": false, "no": false, "0": false,
}

func parseBoolean(r *row) error {
	r.buf = appendLower(r.buf[:0], r.trimmed(0))
	if v, ok := booleanWords[string(r.buf)]; ok {
		return r.putBool(v)
	}
	return errCast
}

func parseFloat(r *row) error {
	text := r.trimmed(0)
	if n := len(text) - 1; n > 0 && (text[n]|0x20 == 'd' || text[n]|0x20 == 'f') && (isDigit(text[n-1]) || text[n-1] == '.') {
		text = text[:n]
	}
	v, err := strconv.ParseFloat(string(text), scalar.BitSize(r.out.Type.Kind))
	if err != nil && !errors.Is(err, strconv.ErrRange) || bytes.IndexByte(text, '_') >= 0 {
		return errCast
	}
	return r.putFloat(v)
}
