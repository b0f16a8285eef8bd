package parquetio

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/filestats"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

// FooterStats returns what the footer proves of the leaves outside arrays, maps and
// variants, in the types of Schema. A leaf whose nulls it does not count is left out.
// Floats get no bounds, since a footer hides NaN, which Spark sorts last. The
// bounds of a string may lie outside its values.
func (f *File) FooterStats() (columns []filestats.Column) {
	for _, leaf := range f.leaves {
		if leaf.rep > 0 || leaf.inVariant() || leaf.misfit != "" {
			continue
		}
		if column, ok := f.leafStats(leaf, 0, f.NumRowGroups()); ok {
			columns = append(columns, column)
		}
	}
	return columns
}

// RowGroupStats is FooterStats for one row group and one top-level field, if that is stored in its own type.
func (f *File) RowGroupStats(group int, field schema.Field, mapping schema.Mapping) (filestats.Column, bool) {
	bindings, err := f.bind(schema.Schema{field}, mapping)
	if err != nil { // reading reports it
		return filestats.Column{}, false
	}
	leaf := bindings[0].node
	if leaf == nil || !leaf.isLeaf() || leaf.rep > 0 || leaf.misfit != "" || !leaf.typ.Equal(field.Type) {
		return filestats.Column{}, false
	}
	return f.leafStats(leaf, group, group+1)
}

// leafStats covers the row groups from first up to end.
func (f *File) leafStats(leaf *node, first, end int) (column filestats.Column, ok bool) {
	for n := leaf; n.parent != nil; n = n.parent {
		column.Path = slices.Insert(column.Path, 0, n.name)
	}
	bounded := true
	for group := first; group < end; group++ {
		rows, meta := f.RowGroupRows(group), &f.meta.RowGroups[group].Columns[leaf.column].MetaData
		if rows == 0 {
			continue
		}
		stats := f.trustedStatistics(meta, leaf.column)
		if !stats.Nulls.Valid && leaf.def > 0 || stats.Nulls.V < 0 || stats.Nulls.V > rows {
			return column, false
		}
		if column.Nulls += stats.Nulls.V; stats.Nulls.V == rows {
			continue
		}
		low, high := leaf.bound(stats.Min), leaf.bound(stats.Max)
		// The footer's older pair of bounds is in signed order.
		misordered := leaf.storage == storedUnsigned && (meta.Statistics.MinValue == nil || len(f.meta.ColumnOrders) == 0)
		if bounded = bounded && low != nil && high != nil && !misordered && scalar.Compare(low, 0, high, 0) <= 0; !bounded {
			column.Min, column.Max = nil, nil
			continue
		}
		if column.Min == nil || scalar.Compare(low, 0, column.Min, 0) < 0 {
			column.Min = low
		}
		if column.Max == nil || scalar.Compare(high, 0, column.Max, 0) > 0 {
			column.Max = high
		}
	}
	return column, true
}

// bound decodes a minimum or a maximum, or returns nil if it is of no use.
func (n *node) bound(plain []byte) *batch.Column {
	if plain == nil || n.width() > 0 && len(plain) != n.width() {
		return nil
	}
	c := batch.NewColumn(n.typ)
	switch physical := n.physical(); {
	case n.typ.Kind == schema.Void:
	case physical == format.Boolean && len(plain) == 1:
		c.AppendBool(plain[0] != 0)
	case physical == format.Int32 || physical == format.Int64:
		n.appendIntBound(c, plain)
	case n.typ.Kind == schema.String && n.storage == storedAsIs:
		c.AppendBytes(plain)
	case n.typ.Kind == schema.Decimal && len(plain) > 0 && len(plain) <= 16:
		v := new(big.Int).SetBytes(plain)
		if int8(plain[0]) < 0 {
			v.Sub(v, new(big.Int).Lsh(big.NewInt(1), uint(8*len(plain))))
		}
		if unscaled, ok := batch.Int128FromBig(v); ok {
			c.AppendDecimal(unscaled)
		}
	}
	if c.Len == 0 {
		return nil
	}
	return c
}

func (n *node) appendIntBound(c *batch.Column, plain []byte) {
	const microsPerMilli = 1000
	v := storedInt(plain)
	switch {
	case n.storage == storedNanos, n.storage == storedMillis && (v > math.MaxInt64/microsPerMilli || v < math.MinInt64/microsPerMilli):
		return
	case n.storage == storedMillis:
		v *= microsPerMilli
	case n.storage == storedUnsigned && len(plain) == 8:
		c.AppendDecimal(batch.Int128{Lo: uint64(v)})
		return
	case n.storage == storedUnsigned:
		v = int64(binary.LittleEndian.Uint32(plain))
	}
	switch {
	case n.legacy && (v < firstZoneSafeMicros || n.typ.Kind == schema.Date && v < firstGregorianDay):
	case n.typ.Kind == schema.Decimal:
		c.AppendDecimal(batch.Int128Of(v))
	default:
		c.AppendInt(v)
	}
}

// Unportable returns a column that deltafs reads but Spark cannot, and what it holds, or "".
func (f *File) Unportable() (column, holds string) {
	forms := map[storage]string{storedNanos: "timestamps in nanoseconds", storedFloat16: "16-bit floats", storedUUID: "UUIDs"}
	for _, leaf := range f.leaves {
		if forms[leaf.storage] != "" && !leaf.inVariant() {
			return leaf.path(), forms[leaf.storage]
		}
	}
	return "", ""
}
