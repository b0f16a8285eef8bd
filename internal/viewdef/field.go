package viewdef

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/codec/fixed"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Field is a column of a file that is read in a view's layout.
type Field struct {
	// Name is what a header calls it. Target is the table's column for it, or empty for a constant that has none.
	Name, Target string
	// Type is that of its values, or void if neither the view nor the table tells.
	Type schema.Type

	view    *View
	fixed   fixed.Field
	notNull bool
}

// Fields returns the fields of a file for a table, which may have no columns yet. A column that
// the view only renames goes back to its source. Any other goes, as it is, to the column of its name.
func (v *View) Fields(table schema.Schema) []Field {
	var fields []Field
	for i, c := range v.columnsOf(table) {
		f := v.Field(c.Name)
		if v.Fixed != nil {
			f.fixed = v.Fixed.Fields[i]
		}
		source := table.Index(unquote(c.Source))
		if source >= 0 && !slices.ContainsFunc(fields, func(f Field) bool { return f.Target == table[source].Name }) {
			f.Target = table[source].Name
		}
		if at := table.Index(f.Target); at >= 0 {
			f.Target, f.Type, f.notNull = table[at].Name, table[at].Type, !table[at].Nullable
		} else if c.isSQL && len(c.needs) == 0 && c.Name != c.Source {
			f.Target = ""
		}
		if c.Type != nil {
			f.Type = *c.Type
		} else if e, err := c.compile(table); err == nil {
			f.Type = e.Type()
		}
		fields = append(fields, f)
	}
	return fields
}

// Field returns a field of unknown type, for the column of its name.
func (v *View) Field(name string) Field {
	return Field{Name: name, Target: name, Type: schema.Type{Kind: schema.Void}, view: v}
}

// Respells reports whether Respell can change any cell.
func (f *Field) Respells() bool {
	return f.Target == "" || f.Type.Kind != schema.Void && (f.view.Fixed != nil || f.view.respells(f.Type.Kind))
}

// Respell turns a cell into one that any CSV could have, or a broken one. It may append to the grid's data.
func (f *Field) Respell(g *codec.Grid, cell *codec.Cell) {
	v, text := f.view, g.Text(*cell)
	trimmed := bytes.Trim(text, " ")
	switch kind := f.Type.Kind; {
	case cell.Kind == codec.Broken:
	case f.Target == "", len(trimmed) == 0 && (kind != schema.String || !f.notNull), cell.Kind == codec.Bare && string(trimmed) == v.Dialect.Null:
		*cell = codec.Cell{}
	case !v.respells(kind) && !isNumeric(kind):
		cell.End = cell.Start + uint32(len(bytes.TrimRight(text, " ")))
	default:
		start := len(g.Data)
		data, want := f.read(g.Data, text)
		if cell.Kind = codec.Quoted; want != "" {
			data, cell.Kind = fmt.Appendf(data[:start], "%q is not %s", refusal.Shorten(text), want), codec.Broken
		}
		g.Data, cell.Start, cell.End = data, uint32(start), uint32(len(data))
	}
}

// read appends the usual spelling of a value, or says what the text should have been.
func (f *Field) read(dst, text []byte) (_ []byte, want string) {
	v, kind := f.view, f.Type.Kind
	if isNumeric(kind) {
		return f.readNumber(dst, text)
	}
	if text = bytes.Trim(text, " "); kind == schema.Boolean {
		if at := slices.Index(v.booleans, string(text)); at >= 0 {
			return strconv.AppendBool(dst, at == 0), ""
		}
		return dst, v.booleans[0] + " or " + v.booleans[1]
	}
	pattern := v.patternFor(kind)
	micros, ok := pattern.Parse(text)
	switch days, _ := scalar.SplitDay(micros); {
	case !ok && kind == schema.Date:
		return dst, "a date in the view's dateFormat, " + pattern.String()
	case !ok:
		return dst, "a time in the view's timestampFormat, " + pattern.String()
	case kind == schema.Date:
		return scalar.AppendDate(dst, days), ""
	}
	// A timestamp_ntz is written as if in UTC.
	isClock := kind == schema.TimestampNTZ && bytes.Equal(text, pattern.Append(nil, time.UnixMicro(micros).UTC()))
	return scalar.AppendTimestamp(dst, micros, pattern.Zoned() && !isClock), ""
}

func (f *Field) readNumber(dst, text []byte) (_ []byte, want string) {
	v, start := f.view, len(dst)
	if v.Fixed == nil {
		if text = bytes.Trim(text, " "); v.decimal != "implied" {
			return append(dst, text...), "" // any CSV may have a decimal comma
		}
	}
	dst, ok := f.fixed.ReadNumber(dst, text)
	switch marks := bytes.Count(dst[start:], []byte(".")) + bytes.Count(dst[start:], []byte(",")); {
	case !ok:
		return dst, "a number that ends with its field, and has the view's sign"
	case v.decimal != "implied":
		if mark := bytes.IndexAny(dst[start:], ".,"); marks > 1 || marks == 1 && (dst[start+mark] == ',') != (v.decimal == "comma") {
			return dst, "a number with the view's decimal mark"
		}
	case marks > 0:
		return dst, "a number with implied decimals"
	case v.checkType(f.Type) != nil:
		return dst, "a number that can be read: " + v.checkType(f.Type).Error()
	case f.Type.Scale > 0:
		n, err := scalar.ParseDecimal(dst[start:], schema.MaxPrecision, 0)
		if err != nil {
			return dst, "a number of at most 38 digits"
		}
		dst = scalar.AppendDecimal(dst[:start], n, f.Type.Scale)
	}
	return dst, ""
}
