package input

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

// A row of bare separators is how programs write a row of nulls, and how spreadsheets write
// a blank one. So a region says down to which line such rows are data.

func keepAllEmptyRows() int64 { return math.MaxInt64 }

// emptyRowsUntil returns nil if all empty rows are blank, as they are in a file with a
// spreadsheet's habits. In a view of the table they are all data, and in any other file they
// are data unless they trail it.
func (d *delimited) emptyRowsUntil(ctx context.Context, l *region, table fieldIndex) func() int64 {
	view := d.settings.View
	switch {
	case d.settings.EmptyRows == codec.KeepEmptyRows:
		return keepAllEmptyRows
	case d.settings.EmptyRows == codec.SkipEmptyRows,
		!d.likeView, l.delimiter != view.Delimiter && l.delimiter != '\t', view.Null != "",
		l.headerLine > 1, l.padded != 0, slices.Contains(l.names, ""),
		slices.ContainsFunc(table.fields, func(f schema.Field) bool { return !f.Nullable && slices.Contains(l.names, f.Name) }):
		return nil
	}
	plain := *l
	return sync.OnceValue(func() int64 {
		if spelledAsView(&plain, table) {
			return math.MaxInt64
		}
		return lastDataLine(ctx, &plain)
	})
}

// spelledAsView reports whether the sample writes its numbers and times just as a view does.
func spelledAsView(l *region, table fieldIndex) bool {
	reader := cellReader{region: l}
	reader.settings = &codec.Settings{View: l.settings.View, Decimal: '.'}
	for i, name := range l.names {
		at := table.find(name)
		if at < 0 || !isNumeric(table.fields[at].Type.Kind) && !isTemporal(table.fields[at].Type.Kind) {
			continue
		}
		column := &boundColumn{target: newTarget(table.fields[at], "")}
		values := batch.NewColumn(column.Type)
		for _, row := range l.sample {
			if row.line <= l.headerLine || i >= len(row.cells) || row.cells[i] == "" {
				continue
			}
			fault := reader.cell(values, column, []byte(row.cells[i]), codec.Bare)
			if fault != nil || values.IsNull(values.Len-1) || string(scalar.AppendText(nil, values, values.Len-1)) != row.cells[i] {
				return false
			}
		}
	}
	return true
}

// lastDataLine ignores a failure, which the pass that loads the rows will meet as well.
func lastDataLine(ctx context.Context, l *region) (last int64) {
	_ = l.process(ctx, blockBytes, func() worker {
		var line int64
		return newRowVisitor(l, func(_ *codec.Grid, _ []codec.Cell, at int64) { line = at }, func() error {
			last = max(last, line)
			return nil
		})
	})
	return last
}
