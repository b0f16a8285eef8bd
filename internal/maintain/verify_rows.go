package maintain

import (
	"bytes"
	"context"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/expr"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/txlog/schema"
)

// A columnCheck holds one primitive column of a file to its statistics.
type columnCheck struct {
	name   string
	index  []int // of the column, then of each struct field
	bounds expr.Bounds
	nulls  int64
	failed bool // a value outside the bounds has been reported
}

// checkRows decodes a whole file, and looks for rows that its statistics would hide.
func (c *fileCheck) checkRows(ctx context.Context) {
	if c.add.Stats != "" && !json.Valid([]byte(c.add.Stats)) {
		c.reportf("its statistics are not JSON")
	}
	file, err := scan.OpenFile(ctx, c.table, c.snap, c.add, scan.Options{})
	if err != nil {
		c.report(c.add.Path, unwrapOnce(err))
		return
	}
	defer file.Close()
	columns := columnChecks(c.snap.Schema(), nil, nil, scan.Bounds(c.snap, c.add))
	var rows int64
	err = file.ReadAll().Each(ctx, func(b *batch.Batch) error {
		rows += int64(b.Len)
		for _, column := range columns {
			c.checkValues(column, b)
		}
		return nil
	})
	if err != nil {
		c.report(c.add.Path, unwrapOnce(err))
		return
	}
	for _, column := range columns {
		if !column.nullsAgree(rows, c.add.DeletionVector != nil) {
			c.reportf("column %s has %d nulls, but its statistics say %d", column.name, column.nulls, column.bounds.Nulls)
		}
	}
}

func columnChecks(fields schema.Schema, path []string, index []int, boundsOf func([]string) expr.Bounds) (checks []*columnCheck) {
	for i, f := range fields {
		path, index := append(slices.Clip(path), f.Name), append(slices.Clip(index), i)
		if f.Type.Kind == schema.Struct {
			checks = append(checks, columnChecks(f.Type.Fields, path, index, boundsOf)...)
		} else if b := boundsOf(path); !b.Constant && (b.Min != nil || b.Max != nil || b.Nulls >= 0) {
			checks = append(checks, &columnCheck{name: strings.Join(path, "."), index: index, bounds: b})
		}
	}
	return checks
}

func (c *fileCheck) checkValues(check *columnCheck, b *batch.Batch) {
	values := b.Columns[check.index[0]]
	for _, i := range check.index[1:] {
		values = values.Children[i]
	}
	low, high := check.bounds.Min, check.bounds.Max
	for row := range values.Len {
		switch {
		case values.IsNull(row):
			check.nulls++
		case check.failed || values.Layout() == batch.LayoutFloats && math.IsNaN(values.Floats[row]):
		case low != nil && scalar.Compare(values, row, low, 0) < 0:
			check.failed = true
			c.reportf("column %s holds %.100q, below the minimum in its statistics", check.name, scalar.AppendText(nil, values, row))
		case high != nil && exceeds(values, row, high):
			check.failed = true
			c.reportf("column %s holds %.100q, above the maximum in its statistics", check.name, scalar.AppendText(nil, values, row))
		}
	}
}

// exceeds allows, as the protocol does, for a maximum cut to a prefix or to milliseconds.
func exceeds(values *batch.Column, row int, high *batch.Column) bool {
	const microsPerMilli = 1000
	if scalar.Compare(values, row, high, 0) <= 0 {
		return false
	}
	switch values.Type.Kind {
	case schema.String:
		return !bytes.HasPrefix(values.BytesAt(row), high.BytesAt(0))
	case schema.Timestamp, schema.TimestampNTZ:
		return uint64(values.Ints[row]-high.Ints[0]) >= microsPerMilli
	}
	return true
}

// nullsAgree holds a file with a deletion vector only to "none" and "all",
// since its count may date from before rows were deleted.
func (c *columnCheck) nullsAgree(rows int64, hasVector bool) bool {
	switch stated := c.bounds.Nulls; {
	case stated < 0:
		return true
	case !hasVector || stated == 0:
		return c.nulls == stated
	default:
		return stated != c.bounds.Rows || c.nulls == rows
	}
}
