package change

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/expr"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/txlog/schema"
)

const (
	// maxZOrderColumns leaves each column at least 8 bits of a position on the curve.
	maxZOrderColumns = 8
	// maxSortedBytes is the most stored bytes that are sorted together.
	maxSortedBytes = 8 << 30
	// sortBytes is the most bytes of rows that are sorted in memory at once.
	sortBytes = 32 << 20

	sampleRows = 1 << 15
	// samplePrefix is how many bytes of a string a sample keeps.
	samplePrefix = 128
	batchRows    = 8192
)

// curve sorts rows along a Z-order curve, in bounded memory. A sample of the
// rows turns each column's values into ranks, whose bits are interleaved. It
// also cuts the curve into ranges, which wait on disk to be sorted one by one.
type curve struct {
	*work
	axes    []*expr.Expr
	columns []int // that the axes read
	memory  int
}

func newCurve(w *work, names []string) (*curve, error) {
	if w.snap.Supports("clustering") {
		return nil, errors.New("a clustered table keeps its own order, and cannot be z-ordered")
	}
	if len(names) > maxZOrderColumns {
		return nil, fmt.Errorf("a z-order takes at most %d columns", maxZOrderColumns)
	}
	c := &curve{work: w, memory: sortBytes}
	for _, name := range names {
		axis, err := expr.Column(name, w.snap.Schema())
		if err != nil {
			return nil, fmt.Errorf("z-order: %w", err)
		}
		column := axis.Columns()[0]
		if kind := axis.Type().Kind; kind.IsNested() || kind == schema.Variant || kind == schema.Void {
			return nil, fmt.Errorf("z-order: the column %q is of type %s, which has no statistics to skip by", name, axis.Type())
		}
		if w.isPartition(column) {
			return nil, fmt.Errorf("z-order: %q is a partition column, so each file has one value of it already", name)
		}
		if c.axes = append(c.axes, axis); !slices.Contains(c.columns, column) {
			c.columns = append(c.columns, column)
		}
	}
	return c, nil
}

// coordinates returns the values of each axis for the rows of b.
func (c *curve) coordinates(b *batch.Batch) ([]*batch.Column, error) {
	values := make([]*batch.Column, len(c.axes))
	for i, axis := range c.axes {
		var err error
		if values[i], err = axis.Eval(b); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// sample is rows of the axes, each of a group's rows being as likely as another.
type sample struct {
	values []*batch.Column
	rows   int64   // seen
	chance float64 // of being kept
	random *rand.Rand
}

func (s *sample) add(values []*batch.Column) {
	for row := range values[0].Len {
		if s.random.Float64() >= s.chance {
			continue
		}
		for i, c := range values {
			if c.Layout() == batch.LayoutBytes && len(c.BytesAt(row)) > samplePrefix {
				s.values[i].AppendBytes(c.BytesAt(row)[:samplePrefix])
			} else {
				s.values[i].AppendRange(c, row, row+1)
			}
		}
		if s.values[0].Len == 2*sampleRows {
			s.halve()
		}
	}
	s.rows += int64(values[0].Len)
}

func (s *sample) halve() {
	kept := make([]int32, sampleRows)
	for i := range kept {
		kept[i] = int32(2*i + s.random.IntN(2))
	}
	for i, c := range s.values {
		s.values[i] = batch.NewColumn(c.Type)
		s.values[i].AppendRows(c, kept)
	}
	s.chance /= 2
}

func (c *curve) sample(ctx context.Context, p *fileGroup) (*sample, error) {
	s := &sample{chance: 1, random: rand.New(rand.NewPCG(0, 0))} // the same rows give the same order
	for _, axis := range c.axes {
		s.values = append(s.values, batch.NewColumn(axis.Type()))
	}
	for _, h := range p.matched {
		file, err := scan.OpenFile(ctx, c.table, c.snap, h.add, scan.Options{Columns: c.project(c.columns)})
		if err != nil {
			return nil, err
		}
		err = file.ReadAll().Each(ctx, func(b *batch.Batch) error {
			values, err := c.coordinates(c.spread(b, c.columns))
			if err == nil {
				s.add(values)
			}
			return err
		})
		if err = cmp.Or(err, file.Close()); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// ranks holds, for each axis, its sampled values in order.
type ranks []*batch.Column

func ranksOf(s *sample) ranks {
	sorted := make(ranks, len(s.values))
	for i, c := range s.values {
		order := rowNumbers(c.Len)
		slices.SortFunc(order, func(a, b int32) int { return scalar.Compare(c, int(a), c, int(b)) })
		sorted[i] = batch.NewColumn(c.Type)
		sorted[i].AppendRows(c, order)
	}
	return sorted
}

func rowNumbers(n int) []int32 {
	rows := make([]int32, n)
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}

// positions returns where each row lies on the curve.
func (r ranks) positions(values []*batch.Column) []int64 {
	bits := min(64/len(r), 16)
	positions := make([]int64, values[0].Len)
	for axis, c := range values {
		sorted := r[axis]
		plain := c.Layout() == batch.LayoutInts && !sorted.HasNulls()
		for row := range positions {
			var below int
			if plain && !c.IsNull(row) {
				below, _ = slices.BinarySearch(sorted.Ints, c.Ints[row])
			} else {
				below = sort.Search(sorted.Len, func(i int) bool { return scalar.Compare(sorted, i, c, row) >= 0 })
			}
			rank := int64(below) << bits / int64(sorted.Len+1)
			for bit := range bits {
				positions[row] ^= rank >> bit & 1 << (bit*len(r) + len(r) - 1 - axis)
			}
		}
	}
	if bits*len(r) == 64 {
		for row := range positions {
			positions[row] ^= -1 << 63 // so that signed order is the curve's
		}
	}
	return positions
}
