package input

import (
	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
)

// BadRows remembers which rows of a source had faults, by their lines, so that
// later reads can leave them out.
type BadRows struct {
	limit          *int64
	found, omitted roaring64.Bitmap
	faults         refusal.Faults
	// Of the latest read.
	options  Options
	allowed  int64
	goodRows int64
}

// TrackBadRows makes reads of the source remember its bad rows. A limit, if there is
// one, takes the place of deltafs.csv.maxErrors.
func (s *Source) TrackBadRows(limit *int64) {
	s.Data = new(Cache).Wrap(s.Data)
	s.Data.(*cachedData).bad = &BadRows{limit: limit}
}

// BadRows returns nil unless they are tracked.
func (s Source) BadRows() *BadRows {
	if cached, ok := s.Data.(*cachedData); ok {
		return cached.bad
	}
	return nil
}

// Count returns how many rows are left out. b may be nil.
func (b *BadRows) Count() int64 {
	if b == nil {
		return 0
	}
	return int64(b.omitted.GetCardinality())
}

// Allowed returns how many bad rows the latest read would let a load have: any number, if negative.
func (b *BadRows) Allowed() int64 { return b.allowed }

// GoodRows returns how many rows the latest read gave.
func (b *BadRows) GoodRows() int64 { return b.goodRows }

// Faults returns why the rows are bad, as a *refusal.Error.
func (b *BadRows) Faults() error { return b.faults.Err() }

// OmitFound makes later reads leave out the rows that have had faults so far.
func (b *BadRows) OmitFound() { b.omitted.Or(&b.found) }

func (b *BadRows) omits(line int64) bool { return b != nil && b.omitted.Contains(uint64(line)) }

// watchBadRows records in b, which may be nil, the faults of the load until done is called.
func (l *load) watchBadRows(b *BadRows) (done func()) {
	if b != nil {
		b.options, b.allowed = Options{Schema: l.Schema, Properties: l.Properties}, l.file.settings.MaxErrors
		if b.limit != nil {
			b.allowed = *b.limit
		}
	}
	if b == nil || b.allowed == 0 && b.Count() == 0 {
		return func() {}
	}
	l.bad = b
	l.Faults.Watch(func(fault refusal.Fault) {
		if fault.Line > 0 {
			b.found.Add(uint64(fault.Line))
			b.faults.Add(fault)
		}
	})
	return func() {
		l.Faults.Watch(nil)
		b.goodRows = l.report.Rows
	}
}

// Without returns the chunk less the rows for which drop is true.
func (c *Chunk) Without(drop func(row int) bool) *Chunk {
	var rows []int32
	for row := range c.Batch.Len {
		if !drop(row) {
			rows = append(rows, int32(row))
		}
	}
	if len(rows) == c.Batch.Len {
		return c
	}
	return c.Pick(rows, len(c.Batch.Columns))
}

// Pick returns some rows of the chunk, with as many of its columns as width says.
func (c *Chunk) Pick(rows []int32, width int) *Chunk {
	out := &Chunk{Batch: &batch.Batch{Schema: c.Batch.Schema[:width], Columns: make([]*batch.Column, width), Len: len(rows)}, Faults: c.Faults}
	for i, column := range c.Batch.Columns[:width] {
		if column != nil {
			out.Batch.Columns[i] = batch.NewColumn(column.Type)
			out.Batch.Columns[i].AppendRows(column, rows)
		}
	}
	if c.Missing != nil {
		out.Missing = make([][]bool, width)
	}
	for _, row := range rows {
		out.lines = append(out.lines, c.Line(int(row)))
		for i := range out.Missing {
			if len(c.Missing[i]) > 0 {
				out.Missing[i] = append(out.Missing[i], c.Missing[i][row])
			}
		}
	}
	return out
}

// distinctLines is a stream in which no two records have one line: one that shares
// the line of another, as in a JSON array, counts as being on the next.
type distinctLines struct {
	codec.Stream
	last int64
}

func (s *distinctLines) Next(b *codec.Block, size int) error {
	if err := s.Stream.Next(b, size); err != nil {
		return err
	}
	var rows []codec.Row
	var cells []codec.Cell
	err := s.Stream.Split(b, func(g *codec.Grid) {
		for _, row := range g.Rows {
			s.last = max(s.last+1, row.Line)
			rows = append(rows, codec.Row{Line: s.last, First: int32(len(cells)), Count: row.Count})
			cells = append(cells, g.CellsOf(row)...)
		}
	})
	b.Rows, b.Cells = rows, cells
	return err
}

func (*distinctLines) Split(b *codec.Block, visit func(*codec.Grid)) error {
	visit(&b.Grid)
	return nil
}
