package input

import (
	"context"
	"errors"
	"fmt"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
)

// boundColumn joins a column of the table to a cell of each row.
type boundColumn struct {
	*target
	cell, column int
	fastPath     fastPath
}

// process runs all the rows through workers, and then refuses a footer among them.
func (l *region) process(ctx context.Context, blockSize int, newWorker func() worker) error {
	stream, done, err := l.open(l.headerLine + 1)
	if err != nil {
		return err
	}
	defer done()
	rows := &regionStream{Stream: stream, region: l}
	if err := process(ctx, rows, blockSize, newWorker); err != nil {
		return err
	}
	return rows.checkFooter()
}

// cellFormat is a format of untyped cells: delimited text or a workbook.
type cellFormat interface {
	hasRows(table fieldIndex) (bool, error)
	// region returns nil for a file that holds nothing.
	region(table fieldIndex) (*region, error)
}

// cellFile makes a format of a cellFormat.
type cellFile struct{ cellFormat }

func (c cellFile) read(l *load) error {
	table, settings := indexFields(l.Schema), l.file.settings
	region, err := c.layoutFor(l, table)
	if region == nil || err != nil {
		return err
	}
	if d, ok := c.cellFormat.(*delimited); ok {
		region.emptyRowsUntil = d.emptyRowsUntil(l.ctx, region, table)
	}
	l.report.SkippedLines = region.skipped
	for _, note := range append(region.notes, region.note) {
		if note != "" {
			l.note("%s", note)
		}
	}
	columns := make([]boundColumn, 0, region.needed)
	conventions := &conventions{ctx: l.ctx, size: l.file.size, region: region}
	widest := 1
	for cell, name := range region.names {
		i := table.find(name)
		switch {
		case name == "":
		case i < 0:
			l.fault(region.headerLine, unknownColumn(name, name, l.Schema))
		default:
			f := l.Schema[i]
			column := boundColumn{target: newTarget(f, f.Name), cell: cell, column: i, fastPath: fastPathFor(f.Type, settings, conventions.trust())}
			columns, widest = append(columns, column), max(widest, column.slots)
		}
	}
	if l.unknown.Load() {
		return nil
	}
	conventions.columns = columns
	if region.delimiter == 0 { // a sheet's row takes no window for its empty cells
		widest = max(widest*len(columns), slotsOf(l.Schema))
	} else { // a cell also stands for its share of the columns that the file lacks
		widest = max(widest, slotsOf(l.Schema)/max(len(columns), 1))
	}
	var end tableEnd
	err = region.process(l.ctx, blockSizeFor(widest), func() worker {
		w := &cellLoader{load: l, columns: columns, end: &end, bad: map[int]bool{}, rowFilter: rowFilter{region: region, fault: l.fault}}
		w.reader.load = l
		w.reader.settings, w.reader.region, w.reader.conventions = settings, region, conventions
		return w
	})
	if end.emptyRows > 0 {
		l.report.SkippedLines = append(l.report.SkippedLines, fmt.Sprintf("rows of bare separators: %d", end.emptyRows))
	}
	if err == nil && end.total != nil && l.Faults.Total() == 0 {
		return end.total.check(l.ctx, region)
	}
	return err
}

// tableEnd is what is known once every block has been delivered.
type tableEnd struct {
	emptyRows int64
	total     *totalRow // the last row, if it is labelled as a total
}

// cellLoader turns a block of cells into a chunk.
type cellLoader struct {
	rowFilter
	load        *load
	end         *tableEnd
	columns     []boundColumn
	reader      cellReader
	values      []*batch.Column // for each of columns
	bad         map[int]bool    // rows with a fault
	total       *totalRow
	columnCells columnCells
	out         batch.Batch
}

func (w *cellLoader) reset() {
	w.rowFilter.reset()
	clear(w.bad)
	w.reader.padded = 0
	for _, values := range w.values {
		values.Reset()
	}
	for _, column := range w.columns[len(w.values):] {
		w.values = append(w.values, batch.NewColumn(column.Type))
	}
}

func (w *cellLoader) take(g *codec.Grid) {
	if w.filter(g); len(w.starts) == 0 {
		return
	}
	last := w.starts[len(w.starts)-1]
	w.total = asTotalRow(g, g.Cells[last:][:w.needed], w.lines[len(w.lines)-1])
	for i := range w.columns {
		column, dst, s := &w.columns[i], w.values[i], &w.columnCells
		*s = columnCells{data: g.Data, cells: g.Cells[column.cell:], starts: w.starts}
		for ; len(s.starts) > 0; s.starts = s.starts[1:] {
			if column.fastPath != nil {
				if s.starts = s.starts[column.fastPath(dst, s):]; len(s.starts) == 0 {
					break
				}
			}
			cell := s.cells[s.starts[0]]
			if fault := w.reader.cell(dst, column, g.Text(cell), cell.Kind); fault != nil {
				w.reject(dst, column, g.Text(cell), cell.Kind, fault)
			}
		}
	}
}

// reject records a fault, and keeps the row's place with a null.
func (w *cellLoader) reject(dst *batch.Column, column *boundColumn, text []byte, kind codec.CellKind, fault *refusal.Fault) {
	if fault.Column == "" {
		fault.Column = column.path
	}
	if fault.Value == "" && kind != codec.Broken {
		fault.Value = refusal.Shorten(text)
	}
	w.load.fault(w.lines[dst.Len], fault)
	w.bad[dst.Len] = true
	dst.AppendNull()
}

func (w *cellLoader) deliver() error {
	if w.end.emptyRows += w.emptyRows; len(w.lines) > 0 {
		w.end.total = w.total
	}
	fields := w.load.Schema
	w.out = batch.Batch{Schema: fields, Columns: append(w.out.Columns[:0], make([]*batch.Column, len(fields))...), Len: len(w.lines)}
	for i, column := range w.columns {
		w.out.Columns[column.column] = w.values[i]
	}
	chunk := &Chunk{Batch: &w.out, lines: w.lines}
	if len(w.bad) > 0 {
		chunk = chunk.Without(func(row int) bool { return w.bad[row] })
	}
	return w.load.emit(chunk)
}

// rowVisitor is a worker that only looks at each data row.
type rowVisitor struct {
	rowFilter
	look func(g *codec.Grid, cells []codec.Cell, line int64)
	done func() error
}

func newRowVisitor(l *region, look func(*codec.Grid, []codec.Cell, int64), done func() error) worker {
	return &rowVisitor{rowFilter: rowFilter{region: l, fault: ignoreFault}, look: look, done: done}
}

func ignoreFault(int64, *refusal.Fault) {}

func (v *rowVisitor) take(g *codec.Grid) {
	v.filter(g)
	for i, start := range v.starts {
		v.look(g, g.Cells[start:][:v.needed], v.lines[len(v.lines)-len(v.starts)+i])
	}
}

func (v *rowVisitor) deliver() error { return v.done() }

// hasDataRow reads until it finds a row.
func hasDataRow(l *region) (bool, error) {
	errFound := errors.New("found a row")
	err := l.process(context.Background(), sampleBytes, func() worker {
		var result error
		return newRowVisitor(l, func(*codec.Grid, []codec.Cell, int64) { result = errFound }, func() error { return result })
	})
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}
