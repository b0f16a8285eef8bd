package viewdef

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec/jsonl"
	"github.com/deltafs/deltafs/internal/expr"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

// zonedISO writes timestamps for a view that has a time zone but no pattern.
var zonedISO, _ = expr.NewTimePattern("yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX")

// Output is a view's columns, compiled against a table's. It is safe for concurrent use.
type Output struct {
	*View
	// Needed names the table's columns that are read.
	Needed []string
	// Schema has the view's columns. Those that it spells itself are strings, and are marked in
	// Spelled. Numeric marks the numbers.
	Schema           schema.Schema
	Spelled, Numeric []bool

	table  schema.Schema
	needed []int
	exprs  []*expr.Expr
}

// Bind compiles the view for a table.
func (v *View) Bind(table schema.Schema) (*Output, error) {
	o := &Output{View: v, table: table}
	for _, c := range v.columnsOf(table) {
		if err := o.add(c); err != nil {
			return nil, fmt.Errorf("view %s, column %q: %w", v.Name, c.Name, err)
		}
	}
	if v.Where != "" {
		where, err := expr.CompileCondition(v.Where, table)
		if err == nil && where.UsesNow() {
			err = expr.ErrUsesNow
		}
		if err != nil {
			return nil, fmt.Errorf("view %s, where: %w", v.Name, err)
		}
	}
	if slices.Sort(o.needed); len(o.needed) == 0 && len(table) > 0 {
		o.needed = []int{0} // constants still need the rows to be counted
	}
	o.needed = slices.Compact(o.needed)
	for _, at := range o.needed {
		o.Needed = append(o.Needed, table[at].Name)
	}
	return o, nil
}

func (v *View) columnsOf(table schema.Schema) []Column {
	columns := v.Columns
	if len(columns) == 0 {
		for _, f := range table {
			columns = append(columns, Column{Name: f.Name, Source: f.Name})
		}
	}
	return columns
}

func (o *Output) add(c Column) error {
	e, err := c.compile(o.table)
	if err != nil {
		return err
	}
	t := e.Type()
	if err := o.checkType(t); err != nil {
		return err
	}
	spelled, numeric := o.Fixed != nil || o.respells(t.Kind) || t.Kind == schema.Timestamp && o.zone != nil, isNumeric(t.Kind)
	if spelled {
		t = schema.Type{Kind: schema.String}
	}
	o.Schema = append(o.Schema, schema.Field{Name: c.Name, Type: t, Nullable: true})
	o.Spelled, o.Numeric = append(o.Spelled, spelled), append(o.Numeric, numeric)
	o.exprs, o.needed = append(o.exprs, e), append(o.needed, e.Columns()...)
	return nil
}

func (v *View) checkType(t schema.Type) error {
	if v.decimal == "implied" && isFloat(t.Kind) {
		return fmt.Errorf("a %s has no fixed number of decimals to imply; give the view types, with one such as decimal(9,2)", t)
	}
	return nil
}

// respells reports whether the view has its own spelling for values of this kind.
func (v *View) respells(kind schema.Kind) bool {
	return v.patternFor(kind) != nil || kind == schema.Boolean && v.booleans != nil ||
		(kind == schema.Decimal || isFloat(kind)) && (v.decimal == "comma" || v.decimal == "implied")
}

// Converter returns a function, for one goroutine, that turns a batch of the needed columns
// into one of Schema. Its result is valid until the next call.
func (o *Output) Converter() func(*batch.Batch) (*batch.Batch, error) {
	wide := &batch.Batch{Schema: o.table, Columns: make([]*batch.Column, len(o.table))}
	out := batch.New(o.Schema)
	texts := slices.Clone(out.Columns)
	var text []byte
	return func(b *batch.Batch) (*batch.Batch, error) {
		for i, at := range o.needed {
			wide.Columns[at] = b.Columns[i]
		}
		wide.Len, out.Len = b.Len, b.Len
		for i, e := range o.exprs {
			values, err := e.Eval(wide)
			if out.Columns[i] = values; err == nil && o.Spelled[i] && values.Type.Kind != schema.String {
				out.Columns[i] = texts[i]
				texts[i].Reset()
				for row := 0; row < b.Len && err == nil; row++ {
					if values.IsNull(row) {
						texts[i].AppendNull()
					} else if text, err = o.spell(text[:0], values, row); err == nil {
						texts[i].AppendBytes(text)
					}
				}
			}
			if err != nil {
				return nil, fmt.Errorf("column %q: %w", o.Schema[i].Name, err)
			}
		}
		return out, nil
	}
}

// spell writes a value into dst, which is empty.
func (v *View) spell(dst []byte, c *batch.Column, row int) ([]byte, error) {
	switch kind := c.Type.Kind; {
	case kind == schema.Date && v.dates != nil:
		return v.dates.Append(dst, time.Unix(c.Ints[row]*(scalar.MicrosPerDay/1e6), 0).UTC()), nil
	case kind == schema.TimestampNTZ && v.timestamps != nil:
		return v.timestamps.Append(dst, time.UnixMicro(c.Ints[row]).UTC()), nil
	case kind == schema.Timestamp && (v.timestamps != nil || v.zone != nil):
		return cmp.Or(v.timestamps, zonedISO).Append(dst, time.UnixMicro(c.Ints[row]).In(cmp.Or(v.zone, time.UTC))), nil
	case kind == schema.Boolean && v.booleans != nil && c.Bools[row]:
		return append(dst, v.booleans[0]...), nil
	case kind == schema.Boolean && v.booleans != nil:
		return append(dst, v.booleans[1]...), nil
	case kind == schema.Decimal && v.decimal == "implied":
		return scalar.AppendDecimal(dst, c.DecimalAt(row), 0), nil
	case isFloat(kind) && v.Fixed != nil: // which has no room for an exponent
		dst = strconv.AppendFloat(dst, c.Floats[row], 'f', -1, scalar.BitSize(kind))
	case isNumeric(kind):
		dst = scalar.AppendText(dst, c, row)
	default:
		return jsonl.AppendText(dst, c, row)
	}
	if point := bytes.IndexByte(dst, '.'); point >= 0 && v.decimal == "comma" {
		dst[point] = ','
	}
	return dst, nil
}
