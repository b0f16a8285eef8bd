package input

import (
	"context"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
)

// profileCells adds each cell of every row to its profile, if it has one. Unless skipNothing
// is set, it leaves a column alone once that is known to be text.
func profileCells(ctx context.Context, l *region, wanted []*profile, skipNothing bool) error {
	return l.process(ctx, blockSizeFor(len(wanted)/8), func() worker {
		w := &cellProfiler{
			profiler: profiler{settings: *l.settings, typed: skipNothing}, rowFilter: rowFilter{region: l, fault: ignoreFault},
			wanted: wanted, profiles: make([]profile, len(wanted)), skipNothing: skipNothing,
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
}

func (w *cellProfiler) take(grid *codec.Grid) {
	if w.filter(grid); len(w.starts) == 0 {
		return
	}
	for row, start := range w.starts {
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

func (w *cellProfiler) deliver() error {
	if w.refusal != nil {
		return refusal.New(*w.refusal)
	}
	for i, g := range w.wanted {
		if g != nil {
			g.merge(&w.profiles[i])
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
