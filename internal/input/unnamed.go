package input

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
)

// positionalName is the name of a column that has none in the file.
func positionalName(cell int) string { return "column" + strconv.Itoa(cell+1) }

// renameRepeats gives the second and later uses of a name the endings _2, _3 and so on.
func (l *region) renameRepeats() {
	taken, uses := make(map[string]bool, len(l.names)), make(map[string]int, len(l.names))
	for _, name := range l.names {
		taken[foldName(name)] = true
	}
	for i, name := range l.names {
		key := foldName(name)
		if uses[key]++; name == "" || uses[key] == 1 {
			continue
		}
		for taken[key+"_"+strconv.Itoa(uses[key])] {
			uses[key]++
		}
		l.names[i] = name + "_" + strconv.Itoa(uses[key])
		taken[foldName(l.names[i])] = true
		l.notes = append(l.notes, fmt.Sprintf("column %d repeats the name %q, and is read as %q", i+1, name, l.names[i]))
	}
}

// nameColumn gives an unnamed column its positional name, unless the header uses that.
func (l *region) nameColumn(cell int) bool {
	name := positionalName(cell)
	if slices.ContainsFunc(l.names, func(other string) bool { return strings.EqualFold(other, name) }) {
		return false
	}
	l.names[cell], l.needed = name, max(l.needed, cell+1)
	l.notes = append(l.notes, fmt.Sprintf("column %d has no name, and is read as %q", cell+1, name))
	return true
}

// settleUnnamed skips an index. Other unnamed columns that hold values get names, if the table may
// gain columns, and are otherwise refused.
func (l *region) settleUnnamed(ctx context.Context, mayAdd bool) error {
	if !slices.Contains(l.names, "") {
		return nil
	}
	for i, name := range l.names {
		if name == "" && l.table.find(positionalName(i)) >= 0 {
			l.nameColumn(i)
		}
	}
	if err := l.skipIndex(ctx); err != nil {
		return err
	}
	filled, err := l.filledUnnamed(ctx, mayAdd)
	if len(filled) == 0 || err != nil {
		return err
	}
	named := len(slices.DeleteFunc(slices.Clone(l.names), func(name string) bool { return name == "" }))
	fault := refusal.Fault{
		Line: l.headerLine, Rule: fmt.Sprintf("column %d holds values but has no name in the header", filled[0]+1),
		Remedy: "name the column, or delete it",
	}
	switch {
	case !mayAdd:
		if filled[0] == 0 {
			fault.Remedy += " (index=False in pandas, row.names=FALSE in R)"
		}
		fault.Remedy += fmt.Sprintf("; to add it as %q, %s", positionalName(filled[0]), mergeSchemaRemedy)
	case len(filled) >= named && filled[len(filled)-1] > 0 && !l.settings.HeaderSet:
		fault.Rule = fmt.Sprintf("ambiguous header: %d of its columns have no name, so it may be a title or the first of two rows of names", len(filled))
		fault.Remedy = "leave one row of names, or " + codec.SetProperty("header", "true to take this one")
	case !l.settings.HeaderSet && slices.ContainsFunc(l.sample, func(r sampleRow) bool {
		return r.line == l.headerLine-1 && r.filled > 1 && filled[0] < len(r.cells) && r.cells[filled[0]] != ""
	}):
		fault.Rule = fmt.Sprintf("ambiguous header: column %d is named only on the line above, so there may be two rows of names", filled[0]+1)
		fault.Remedy = "leave one row of names, or " + codec.SetProperty("header", "true to take this one")
	case !slices.ContainsFunc(filled, func(cell int) bool { return !l.nameColumn(cell) }):
		return nil
	}
	return refusal.New(fault)
}

// filledUnnamed returns the unnamed columns that hold values: in the sample, or in the whole file.
func (l *region) filledUnnamed(ctx context.Context, wholeFile bool) (filled []int, err error) {
	var empty []int
	for i := l.firstCell; i < len(l.names); i++ {
		if l.names[i] == "" {
			empty = append(empty, i)
		}
	}
	look := func(width int, holdsValue func(cell int) bool) {
		empty = slices.DeleteFunc(empty, func(i int) bool {
			found := i < width && l.allows(width) && holdsValue(i)
			if found {
				filled = append(filled, i)
			}
			return found
		})
	}
	for _, row := range l.sample {
		if row.line > l.headerLine {
			look(len(row.cells), func(i int) bool { return row.cells[i] != "" })
		}
	}
	if wholeFile && !l.whole && len(empty) > 0 {
		err = l.eachGrid(ctx, func(g *codec.Grid, rows []codec.Row) bool {
			for _, row := range rows {
				look(int(row.Count), func(i int) bool { return len(trimPadding(g.Text(g.CellsOf(row)[i]))) > 0 })
			}
			return len(empty) > 0
		})
	}
	slices.Sort(filled)
	return filled, err
}

// skipIndex leaves out an unnamed first column that counts the rows from 0 or 1, as pandas and R write it.
func (l *region) skipIndex(ctx context.Context) error {
	if l.names[0] != "" || l.needed == 0 {
		return nil
	}
	if l.countedBelow != l.headerLine {
		next, counts, labelled := int64(-1), true, false
		err := l.eachGrid(ctx, func(g *codec.Grid, rows []codec.Row) bool {
			for _, row := range rows {
				first := trimPadding(g.Text(g.Cells[row.First]))
				n, scale, negative, ok := scanNumber(first)
				switch {
				case ok && scale == 0 && !negative && (n == next || next < 0 && n <= 1):
					next, counts = n+1, counts && !labelled
				case !l.allows(int(row.Count)):
				case !l.couldBeFooter(g, row), len(first) > 0 && l.settings.FooterSet:
					counts = false
				case len(first) > 0: // which is refused as a footer, unless more rows follow
					labelled = true
				}
			}
			return counts
		})
		if err != nil || !counts || next < 0 {
			return err
		}
		l.countedBelow = l.headerLine
	}
	l.firstCell, l.notes = 1, append(l.notes, "skipped the first column, which has no name and counts the rows")
	return nil
}

// lacksIndexName reports whether each row has a quoted row number that the header has no cell
// for, as R's write.table leaves it.
func (h header) lacksIndexName() bool {
	below := h.sample[h.at+1:]
	for i, row := range below {
		if len(row.cells) != len(h.row().cells)+1 || !row.startsQuoted || row.cells[0] != strconv.Itoa(i+1) {
			return false
		}
	}
	return h.row().startsQuoted && slices.ContainsFunc(below, func(r sampleRow) bool { return r.cells[len(r.cells)-1] != "" })
}

// numbersColumns reports whether the header is that of a pandas frame without names: ,0,1,2.
func (h header) numbersColumns() bool {
	cells := h.row().cells
	for i, cell := range cells[1:] {
		if cell != strconv.Itoa(i) {
			return false
		}
	}
	return cells[0] == "" && len(h.sample) > h.at+1 && h.sample[h.at+1].cells[0] != ""
}
