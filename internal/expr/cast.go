package expr

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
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
	return function{1, 1, true, func(args []*node) (*node, error) { return cast(args[0], t, false) }}
}

// cast converts n to a type. A value that does not convert is an error, or
// null if lenient.
func cast(n *node, to schema.Type, lenient bool) (*node, error) {
	switch {
	case n.unit != unitOf(to): // Equal overlooks the fields of intervals
	case n.typ.Equal(to) && n.literal:
		return constant(n.value), nil
	case n.typ.Equal(to):
		return n, nil
	case n.value != nil && n.typ.Kind == schema.String && isTime(to.Kind) && !n.isNull():
		switch word := strings.ToLower(strings.TrimSpace(string(n.value.BytesAt(0)))); word {
		case "epoch":
			return intOf(to, 0), nil
		case "now", "today", "tomorrow", "yesterday":
			return nil, fmt.Errorf("the time %q is not supported: use current_date or current_timestamp", word)
		}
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
	case from.Kind.IsInterval():
		return from.Kind == to.Kind && unitOf(from).last() <= unitOf(to).last()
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
		err := fn(r)
		if err == nil {
			return nil
		}
		if lenient && !errors.Is(err, errors.ErrUnsupported) {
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
	case f.IsInterval() || t.IsInterval():
		return castInterval(from, to)
	case f == schema.String:
		return castFromString(t)
	case isExact(f):
		return castFromExact(f, t)
	case isFloat(f):
		return castFromFloat(t)
	case f == schema.Boolean && isNumber(t):
		return func(r *row) error { return r.putNumber(int64(toInt(r.bool(0))), 0) }
	case f == schema.Date && isTimestamp(t):
		return func(r *row) error { return r.putChecked(mulChecked(r.int(0), microsPerDay)) }
	case isTimestamp(f) && t == schema.Date:
		return func(r *row) error { return r.putInt(scalar.FloorDiv(r.int(0), microsPerDay)) }
	case f == schema.Timestamp && t.IsInteger():
		return func(r *row) error { return r.putInt(scalar.FloorDiv(r.int(0), microsPerSecond)) }
	case f == schema.Timestamp && t == schema.Decimal: // through a double, as in Spark
		return func(r *row) error {
			d, _ := r.floatText(float64(r.int(0)) / microsPerSecond)
			return r.putDecimalText(d)
		}
	case f == schema.Timestamp && isFloat(t):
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
		return errors.ErrUnsupported // Spark's strings may hold any bytes
	}
	return r.putBytes(r.buf)
}

func castFromExact(from, to schema.Kind) rowFunc {
	switch {
	case from.IsInteger() && isNumber(to):
		return func(r *row) error { return r.putNumber(r.int(0), 0) }
	case from.IsInteger() && to == schema.Timestamp:
		return func(r *row) error {
			micros, ok := mulChecked(r.int(0), microsPerSecond)
			if !ok { // Spark takes the first or the last timestamp
				micros = math.MaxInt64 ^ r.int(0)>>63
			}
			return r.putInt(micros)
		}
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
			if to < schema.Long && r.args[0].Type.Precision > maxSmallPower { // Spark goes through a double
				return r.putChecked(truncate(r.decimalFloat(0, 64)))
			}
			scaled := r.large(&r.x, 0, r.scale(0)+kept)
			if to == schema.Timestamp && r.args[0].Type.Precision > decimal128Digits {
				excess := powersOfTen[max(len(strings.TrimPrefix(scaled.String(), "-"))-decimal128Digits, 0)]
				scaled.Mul(r.divide(scaled, excess, halfEven), excess)
			}
			return r.putLarge(r.divide(scaled, powersOfTen[r.scale(0)], towardZero), 0)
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
			if d, finite := r.floatText(r.float(0)); finite {
				return r.putDecimalText(d)
			}
			return r.putNull()
		}
	}
	return nil
}

// floatText returns the shortest decimal that reads back as v, if v is finite. It uses r.buf.
func (r *row) floatText(v float64) (decimalText, bool) {
	r.buf = strconv.AppendFloat(r.buf[:0], v, 'e', -1, 64)
	return scanDecimal(r.buf)
}

// truncate drops the fraction, and reports whether the rest fits. As in Spark,
// the double that is nearest to the greatest long does.
func truncate(v float64) (int64, bool) {
	if v == 1<<63 {
		return math.MaxInt64, true
	}
	return int64(v), v >= -1<<63 && v < 1<<63
}

// trimmed returns an argument without the spaces and control characters around it.
func (r *row) trimmed(arg int) []byte {
	kind := r.out.Type.Kind
	keepsDelete := isFloat(kind) || kind == schema.Decimal
	return bytes.TrimFunc(r.bytes(arg), func(c rune) bool { return c <= ' ' || c == 0x7f && !keepsDelete })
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
		return parseDecimal
	case isTime(to):
		return parseTimeText
	}
	return nil
}

func parseTimeText(r *row) error {
	text, kind := r.trimmed(0), r.out.Type.Kind
	v, ok := parseTime(text, kind)
	if !ok && kind == schema.Timestamp && digitsLength(text) < len(text) {
		if _, isTimeOfDay := parseTime(append([]byte("1970-01-01T"), bytes.TrimPrefix(text, []byte("T"))...), kind); isTimeOfDay {
			return errors.ErrUnsupported // Spark puts today's date before it
		}
	}
	return r.putChecked(v, ok)
}

func parseDecimal(r *row) error {
	d, ok := scanDecimal(r.trimmed(0))
	switch {
	case ok && d.exponent-len(d.fraction) < schema.MaxPrecision:
		return r.putDecimalText(d)
	case bytes.ContainsFunc(r.bytes(0), func(c rune) bool { return c > unicode.MaxASCII && unicode.IsDigit(c) }):
		return errors.ErrUnsupported // Java reads the digits of every script
	}
	return errCast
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
	if string(text) == "-NaN" || string(text) == "+NaN" {
		text = text[1:]
	}
	v, err := strconv.ParseFloat(string(text), scalar.BitSize(r.out.Type.Kind))
	if err != nil && !errors.Is(err, strconv.ErrRange) || bytes.IndexByte(text, '_') >= 0 {
		return errCast
	}
	return r.putFloat(v)
}
