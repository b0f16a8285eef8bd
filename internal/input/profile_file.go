package input

import (
	"context"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
)

// profileCells adds each cell of every row to its profile, if it has one. For an
// inference, it leaves a column alone once that is known to be text. Otherwise in is nil.
func profileCells(ctx context.Context, l *region, wanted []*profile, in *inference) error {
	skipNothing := in == nil
	slots := len(wanted)
	if l.delimiter != 0 { // unlike a sheet's, its empty cells take room in the block
		slots /= 8
	}
	return l.process(ctx, blockSizeFor(slots), func() worker {
		w := &cellProfiler{
			profiler: profiler{settings: *l.settings, typed: skipNothing}, rowFilter: rowFilter{region: l, fault: ignoreFault},
			wanted: wanted, profiles: make([]profile, len(wanted)), skipNothing: skipNothing, inference: in,
		}
		for i, g := range wanted {
			if g != nil {
				w.profiles[i].known = g.known
			}
		}
		return w
	})
}

// cellProfiler keeps its profiles from block to block, which is harmless since they only grow.
type cellProfiler struct {
	profiler
	rowFilter
	wanted      []*profile
	profiles    []profile
	skipNothing bool
	inference   *inference
}

func (w *cellProfiler) take(grid *codec.Grid) {
	if w.filter(grid); len(w.starts) == 0 {
		return
	}
	for row, start := range w.starts {
		w.given += w.givenCells(grid.Cells[start:][:len(w.wanted)])
		if w.refusal == nil && !w.skipNothing && w.repeatsHeader(grid, grid.Cells[start:]) {
			w.refusal = &refusal.Fault{
				Line:   w.lines[len(w.lines)-len(w.starts)+row],
				Rule:   "ambiguous row: it repeats the header, as where two files were joined",
				Remedy: "delete it; or, to load it, create the columns as strings",
			}
		}
	}
	for i := range w.profiles {
		g, cells := &w.profiles[i], grid.Cells[i:]
		if w.wanted[i] == nil {
			continue
		}
		for _, start := range w.starts {
			if g.seen&sawText != 0 && !w.skipNothing {
				break
			}
			if cell := cells[start]; g.known == nil {
				w.cell(g, grid.Text(cell), cell.Kind)
			} else {
				w.document(g, grid.Text(cell))
			}
		}
		g.add(sheetText, w.delimiter == 0 && g.seen&hasPlain != 0)
		g.add(commaDelimited, w.delimiter == ',' && w.settings.Decimal == 0)
		g.add(semicolonDelimited, w.delimiter == ';')
	}
}

// givenCells counts the cells that take room in the file. The empty ones of a sheet take none.
func (w *cellProfiler) givenCells(cells []codec.Cell) (given int64) {
	if w.delimiter != 0 {
		return int64(len(cells))
	}
	for _, cell := range cells {
		if cell.End > cell.Start {
			given++
		}
	}
	return given
}

func (w *cellProfiler) deliver() error {
	if w.refusal != nil {
		return refusal.New(*w.refusal)
	}
	for i, g := range w.wanted {
		if g != nil {
			g.merge(&w.profiles[i])
		}
	}
	if in := w.inference; in != nil { // empty cells take time here too, so the check does not wait for the end
		in.rows, in.given, w.given = in.rows+int64(len(w.lines)), in.given+w.given, 0
		if fault := in.checkSparse(in.root.newValues(in.rows)); fault != nil {
			return refusal.New(*fault)
		}
	}
	return nil
}

// jsonProfiler adds objects to a profile of its own, and that to the inference.
type jsonProfiler struct {
	profiler
	inference *inference
	own       profile
	objects   int
	fault     *refusal.Fault // the first line that is not JSON
}

func (w *jsonProfiler) reset() { w.objects = 0 }

func (w *jsonProfiler) take(g *codec.Grid) {
	w.objects += len(g.Rows)
	for _, row := range g.Rows {
		if w.refusal != nil {
			return
		}
		text := g.Text(g.Cells[row.First])
		if w.scanner.start(text); w.scanner.PeekKind() == '{' && w.value(&w.own, 0) {
			continue
		}
		if w.refusal != nil {
			w.refusal.Line = row.Line
		} else if w.fault == nil {
			w.scanner.start(text)
			if w.fault = w.scanner.syntaxFault(w.scanner.SkipValue()); w.fault == nil {
				w.fault = &refusal.Fault{Rule: notAnObject}
			}
			w.fault.Line, w.fault.Value = row.Line, refusal.Shorten(text)
		}
	}
}

// deliver leaves bad lines for loading to list in full, unless they hide every column.
func (w *jsonProfiler) deliver() error {
	in := w.inference
	in.objects += w.objects
	in.rows, in.given, w.given = in.rows+int64(w.objects), in.given+w.given-int64(w.objects), 0 // a row is no value
	switch in.fields += in.root.merge(&w.own); {
	case w.refusal != nil:
		return refusal.New(*w.refusal)
	case in.fields > codec.MaxColumns:
		return codec.TooManyColumns(0)
	case w.fault != nil && len(in.root.fields) == 0:
		return refusal.New(*w.fault)
	}
	return nil
}
