package input

import (
	"errors"
	"fmt"
	"strings"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
)

// The header must lie within the sample, which ends at whichever of these comes first.
const (
	sampleRows  = 100
	sampleLines = 10_000
	sampleBytes = 32 << 10
)

// maxNameBytes bounds a name in a header, and so what a sample keeps of any cell.
const maxNameBytes = 4096

// candidate is one way to split a file into cells (one delimiter, or one sheet), with its first rows.
type candidate struct {
	// open is told the line on which data starts, or 0 if that is not yet known.
	open      func(dataLine int64) (stream codec.Stream, done func(), err error)
	settings  *codec.Settings
	delimiter rune   // 0 for a sheet
	sheet     string // its name

	sample   []sampleRow // the first rows that are not blank
	size     int         // of the sample in memory
	lastLine int64       // of any row seen, blank or not
	whole    bool        // the sample reaches the end of the file
	damage   error       // what ended the sample early

	note string // about how it is split
	// What passes over the file have found.
	lastRows     []sampleRow // the footer, and the row above it
	countedBelow int64       // the line of a header, below which the first column counts the rows
}

type sampleRow struct {
	line   int64
	cells  []string // trimmed unless quoted
	filled int      // cells that are not empty
	broken string   // why one of the cells has no value

	startsQuoted bool
}

func (r sampleRow) String() string {
	var cells []string
	for _, cell := range r.cells {
		if cell != "" {
			cells = append(cells, cell)
		}
	}
	return refusal.Shorten(strings.Join(cells, ", "))
}

// takeSample reads the first rows. Damage in them is kept for later, as it may
// only show that the delimiter is the wrong one.
func (c *candidate) takeSample() error {
	stream, done, err := c.open(0)
	if err != nil {
		return err
	}
	defer done()
	block := newBlock()
	defer freeBlock(block)
	const enough = 5 // rows, when each is so long that a block holds few
	for len(c.sample) < enough && c.lastLine < sampleLines && !c.whole && err == nil {
		if err = stream.Next(block, sampleBytes); err == nil {
			c.whole = block.Last
			err = stream.Split(block, c.addSample)
		}
		if len(block.Data) > hugeBlockBytes && len(c.sample) > 1 {
			break
		}
	}
	if _, ok := errors.AsType[*refusal.Error](err); ok {
		c.damage, c.whole, err = err, false, nil
	}
	if c.whole && len(c.sample) > 0 {
		c.sample = c.sample[:max(1, len(c.sample)-c.settings.Footer)]
	}
	return err
}

func (c *candidate) addSample(g *codec.Grid) {
	for _, row := range g.Rows {
		if len(c.sample) == sampleRows {
			c.whole = false
			return
		}
		c.lastLine = row.Line
		if isBlank(g, row) {
			continue
		}
		r := newSampleRow(g, row)
		for _, cell := range r.cells {
			c.size += len(cell)
		}
		const cellOverhead = 16
		c.sample, c.size = append(c.sample, r), c.size+cellOverhead*len(r.cells)
	}
}

func newSampleRow(g *codec.Grid, row codec.Row) sampleRow {
	r := sampleRow{line: row.Line, cells: make([]string, row.Count), startsQuoted: g.Cells[row.First].Kind == codec.Quoted}
	for i, cell := range g.CellsOf(row) {
		text := g.Text(cell)
		if cell.Kind == codec.Bare {
			text = trimPadding(text)
		}
		switch {
		case len(text) == 0:
			continue
		case cell.Kind == codec.Broken:
			r.cells[i], r.broken = "?", string(text)
		case len(text) > maxNameBytes:
			r.cells[i], r.broken = refusal.Shorten(text), fmt.Sprintf("a name is longer than the limit of %d bytes", maxNameBytes)
		default:
			r.cells[i] = string(text)
		}
		r.filled++
	}
	return r
}

// isBlank reports whether a row holds nothing but separators and padding.
func isBlank(g *codec.Grid, row codec.Row) bool {
	for _, cell := range g.CellsOf(row) {
		if cell.Kind != codec.Bare || len(trimPadding(g.Text(cell))) > 0 {
			return false
		}
	}
	return true
}

// usualWidth returns the commonest number of cells in a row; among equals, the latest.
func usualWidth(rows []sampleRow) (width int) {
	counts, best := map[int]int{}, 0
	for _, row := range rows {
		n := len(row.cells)
		if counts[n]++; counts[n] >= best {
			width, best = n, counts[n]
		}
	}
	return width
}

func tooManyBlankLines() error {
	return refusal.New(refusal.Fault{Rule: fmt.Sprintf("the first %d lines are blank", sampleLines)})
}
