package input

import (
	"bytes"
	"math"
	"math/big"
	"slices"
	"sort"
	"unicode/utf8"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

// CanCast reports whether a Caster converts between two primitive types.
func CanCast(from, to schema.Type) bool {
	counts := func(t schema.Type) bool { return isNumeric(t.Kind) || t.Kind == schema.Boolean }
	plain := func(t schema.Type) bool {
		return !t.IsUserDefined() && (counts(t) || isTemporal(t.Kind) || t.Kind == schema.String || t.String() == "binary")
	}
	return plain(to) && (from.Kind == schema.Void || plain(from) &&
		(from.Kind == schema.String || to.Kind == schema.String || counts(from) && counts(to) || isTemporal(from.Kind) && isTemporal(to.Kind)))
}

// Caster gives stored values another type, if they stay the same in it. Text is
// read by the table's settings, as in a load. It is for one goroutine.
type Caster struct {
	converter
	// Nulled counts the texts, such as NA, that stood for no value.
	Nulled int64
	text   []byte
}

// NewCaster returns a Caster for a table with these settings.
func NewCaster(settings *codec.Settings) *Caster {
	return &Caster{converter: converter{settings: settings}}
}

// Cast returns the values of src in a type that is nested as its own is, and
// reports those that would change. The result may share memory with src.
func (c *Caster) Cast(src *batch.Column, to schema.Type, path string, report func(row int, fault refusal.Fault)) *batch.Column {
	if src.Type.Equal(to) {
		return src
	}
	if src.Type.Kind.IsNested() {
		out, inner := *src, report
		if out.Type, out.Children = to, slices.Clone(src.Children); src.Layout() == batch.LayoutList {
			inner = func(element int, fault refusal.Fault) {
				report(sort.Search(src.Len, func(i int) bool { return int(src.Offsets[i+1]) > element }), fault)
			}
		}
		for i, f := range to.Fields {
			out.Children[i] = c.Cast(src.Children[i], f.Type, joinPath(path, f.Name), inner)
		}
		return &out
	}
	dst := batch.NewColumn(to)
	for row := range src.Len {
		if src.IsNull(row) || src.Type.Kind == schema.Void {
			dst.AppendNull()
		} else if fault := c.cast(dst, src, row); fault != nil {
			fault.Column, fault.Value = path, refusal.Shorten(scalar.AppendText(nil, src, row))
			report(row, *fault)
			dst.Truncate(row)
			dst.AppendNull()
		}
	}
	return dst
}

func (c *Caster) cast(dst, src *batch.Column, row int) *refusal.Fault {
	from, to := src.Type.Kind, dst.Type.Kind
	switch {
	case src.Layout() == batch.LayoutBytes && dst.Layout() == batch.LayoutBytes:
		if dst.AppendBytes(src.BytesAt(row)); to == schema.String && !utf8.Valid(src.BytesAt(row)) {
			return &refusal.Fault{Rule: "the bytes are not UTF-8"}
		}
		return nil
	case from == schema.String:
		return c.parse(dst, bytes.TrimSpace(src.BytesAt(row)))
	case isTemporal(from) && isTemporal(to):
		return castTime(dst, src, row)
	case isFloat(from) && isFloat(to):
		v := src.Floats[row]
		if to == schema.Float && float64(float32(v)) != v && !math.IsNaN(v) {
			return losesDigits(dst.Type)
		}
		dst.AppendFloat(v)
		return nil
	case from.IsInteger() && isFloat(to):
		v := float64(src.Ints[row])
		if to == schema.Float {
			v = float64(float32(v))
		}
		if v >= 1<<63 || int64(v) != src.Ints[row] {
			return losesDigits(dst.Type)
		}
		dst.AppendFloat(v)
		return nil
	}
	switch c.text = scalar.AppendText(c.text[:0], src, row); {
	case to == schema.String:
		dst.AppendBytes(c.text)
		return nil
	case to == schema.Boolean:
		if bytes.IndexByte(c.text, '.') > 0 {
			c.text = bytes.TrimSuffix(bytes.TrimRight(c.text, "0"), []byte("."))
		}
		return c.boolean(dst, c.text)
	case from == schema.Boolean:
		if c.text = append(c.text[:0], '0'); src.Bools[row] {
			c.text[0] = '1'
		}
	case isFloat(from) && (math.IsNaN(src.Floats[row]) || math.IsInf(src.Floats[row], 0)):
		return notA(dst.Type)
	case isFloat(from) && math.Abs(src.Floats[row]) >= 1<<24 && src.Floats[row] == math.Trunc(src.Floats[row]):
		c.text = big.NewFloat(src.Floats[row]).Append(c.text[:0], 'f', 0) // the shortest digits may be another integer's
	}
	return c.number(dst, c.text, true)
}

// castTime keeps the clock's reading, in UTC.
func castTime(dst, src *batch.Column, row int) *refusal.Fault {
	const microsPerDay = 24 * 60 * 60 * 1e6
	v := src.Ints[row]
	switch days, rest := scalar.SplitDay(v); {
	case src.Type.Kind == schema.Date:
		if most := math.MaxInt64 / int64(microsPerDay); v > most || v < -most {
			return outOfRange(dst.Type)
		}
		v *= microsPerDay
	case dst.Type.Kind != schema.Date:
	case rest != 0:
		return &refusal.Fault{Rule: "the time of day would be lost in a date"}
	default:
		v = days
	}
	dst.AppendInt(v)
	return nil
}

// parse appends the number, boolean or time that text spells, or a null for a marker of none.
func (c *Caster) parse(dst *batch.Column, text []byte) (fault *refusal.Fault) {
	switch kind := dst.Type.Kind; {
	case len(text) == 0 || string(text) == c.settings.Null || nullMarker(text) != "":
		c.Nulled++
		dst.AppendNull()
	case kind == schema.Boolean:
		fault = c.boolean(dst, text)
	case isTemporal(kind):
		fault = c.dateTime(dst, text, c.settings.DateFormat, nil)
	default:
		fault = c.parseNumber(dst, text)
	}
	if fault != nil && fault.Remedy == "" {
		fault.Remedy = "correct it, or set it to null, with deltafs update"
	}
	return fault
}

func (c *Caster) parseNumber(dst *batch.Column, text []byte) *refusal.Fault {
	if v, ok := nonFinite(text); ok && isFloat(dst.Type.Kind) {
		dst.AppendFloat(v)
		return nil
	}
	if digits := bytes.TrimLeft(text, "+-"); len(digits) > 1 && digits[0] == '0' && digits[1] >= '0' && digits[1] <= '9' {
		return &refusal.Fault{Rule: "the leading zeros would be lost in the column's type, " + dst.Type.String()}
	}
	withPoint, withComma, shown := readBothWays(&c.scratch, text)
	switch mark := c.settings.Decimal; {
	case shown == 0, shown == showsPoint && mark == ',', shown == showsComma && mark == '.':
		return notA(dst.Type)
	case mark == ',':
		c.text = append(c.text[:0], withComma...)
	case mark == 0 && (shown == showsComma || shown == eitherComma):
		return &refusal.Fault{Kind: refusal.AmbiguousValue, Rule: "ambiguous number: it has a comma", Remedy: codec.SetProperty("decimal", "point or comma")}
	default:
		c.text = append(c.text[:0], withPoint...)
	}
	return c.number(dst, c.text, true)
}
