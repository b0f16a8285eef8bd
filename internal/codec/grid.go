package codec

import (
	"fmt"

	"github.com/deltafs/deltafs/internal/refusal"
)

// Limits on a file that is read.
const (
	// MaxRecordBytes bounds a CSV record, a JSON object and a row of a sheet.
	MaxRecordBytes = 32 << 20
	// MaxColumns bounds the columns of a file, and the fields that are inferred from one.
	MaxColumns = 16384
	// A compressed file may expand to maxExpansion times its size, or to
	// minExpandedBytes if that is more.
	maxExpansion     = 250
	minExpandedBytes = 256 << 20
)

// ExpansionLimit returns how many bytes a compressed file of the given size may hold.
func ExpansionLimit(size int64) int64 { return max(minExpandedBytes, maxExpansion*size) }

// CellKind says how a cell was written.
type CellKind uint8

// The kinds of cells.
const (
	Bare   CellKind = iota // text that may be padded, or stand for null
	Quoted                 // text to be taken as it is
	Number                 // a spreadsheet's number, in plain notation
	Broken                 // a cell that has no value; its text says why
)

// Cell is a span of a Grid's data.
type Cell struct {
	Start, End uint32
	Kind       CellKind
}

// Row is a span of a Grid's cells.
type Row struct {
	Line         int64
	First, Count int32
}

// Grid holds some records of a file, split into cells but not yet typed. A
// JSON object is a row of one cell.
type Grid struct {
	Data  []byte
	Cells []Cell
	Rows  []Row
}

// GridCells is about how many cells a Grid holds at once: few enough to stay
// in the processor's cache while each column is converted in turn.
const GridCells = 2048

// Text returns the text of a cell.
func (g *Grid) Text(c Cell) []byte { return g.Data[c.Start:c.End] }

// CellsOf returns the cells of a row.
func (g *Grid) CellsOf(r Row) []Cell { return g.Cells[r.First : r.First+r.Count] }

// Clear drops the rows and keeps the data.
func (g *Grid) Clear() { g.Cells, g.Rows = g.Cells[:0], g.Rows[:0] }

// AddCell copies text to the end of the data, as one more cell.
func (g *Grid) AddCell(text []byte, kind CellKind) {
	start := len(g.Data)
	g.Data = append(g.Data, text...)
	g.Cells = append(g.Cells, Cell{Start: uint32(start), End: uint32(len(g.Data)), Kind: kind})
}

// Block is a run of whole records, and the memory to split it.
type Block struct {
	Grid
	Line        int64 // of the first byte
	First, Last bool  // the last block may be empty
	Marks       []uint64
}

// Stream cuts a file into blocks that can be split independently.
type Stream interface {
	// Next fills b with about size bytes of records. It is not called again
	// after an error, or after the last block.
	Next(b *Block, size int) error
	// Split passes the records of b to visit, a grid at a time; visit may add
	// cells. Calls for different blocks may run at once, and beside Next.
	Split(b *Block, visit func(*Grid)) error
}

// TooManyColumns refuses a record that is wider than MaxColumns.
func TooManyColumns(line int64) *refusal.Error {
	return refusal.New(refusal.Fault{Line: line, Rule: fmt.Sprintf("more than the limit of %d columns", MaxColumns)})
}

// TooLong refuses a record that is longer than MaxRecordBytes.
func TooLong(line int64) *refusal.Error {
	return refusal.New(refusal.Fault{
		Line:   line,
		Rule:   fmt.Sprintf("the record is longer than the limit of %d MiB", MaxRecordBytes>>20),
		Remedy: "look for a quote or a bracket that is never closed",
	})
}

// ExpandsTooFar refuses a compressed file that holds more than its ExpansionLimit.
func ExpandsTooFar(limit int64) *refusal.Error {
	return refusal.New(refusal.Fault{
		Rule:   fmt.Sprintf("the file decompresses to more than the limit for its size, %d MiB", limit>>20),
		Remedy: "if that much is meant, load it uncompressed",
	})
}
