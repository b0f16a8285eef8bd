package change

import (
	"cmp"
	"context"
	"slices"
	"sort"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/internal/spill"
	"github.com/deltafs/deltafs/txlog/schema"
)

// sorting is the sort of one group. Its batches have the work's fields, and last each row's position.
type sorting struct {
	*curve
	ranks   ranks
	sample  *sample
	fields  schema.Schema
	cuts    []int64 // the first position of each range but the first
	buckets []spill.Bucket
	rows    [][]int32 // for each range, scratch space
	store   *spill.Store
}

// sort writes the rows of a group in the curve's order.
func (c *curve) sort(ctx context.Context, r *rewriter, p *fileGroup) error {
	sample, err := c.sample(ctx, p)
	if err != nil {
		return err
	}
	s := &sorting{curve: c, ranks: ranksOf(sample), sample: sample, store: spill.New(c.table.Cache, spill.DefaultLimit)}
	defer s.store.Close()
	s.fields = slices.Concat(c.fields, schema.Schema{{Name: "position", Type: schema.Type{Kind: schema.Long}}})
	if err := r.stream(ctx, p, func(o *output) error { return s.distribute(o.rows) }); err != nil {
		return err
	}
	held := batch.New(s.fields)
	for i := range s.buckets {
		err := s.store.Replay(&s.buckets[i], func(b *batch.Batch) error {
			// A range is too large only if its rows are much alike, so it may be sorted in parts.
			if held.AppendRange(b, 0, b.Len); held.MemorySize() > c.memory {
				return s.flush(held, p)
			}
			return nil
		})
		if err = cmp.Or(err, s.flush(held, p)); err != nil {
			return err
		}
	}
	return nil
}

// cut divides the curve into ranges that fill about half of the memory, going by the rows of b.
func (s *sorting) cut(b *batch.Batch) {
	sampled := s.ranks.positions(s.sample.values)
	slices.Sort(sampled)
	bytes := s.sample.rows * int64(b.MemorySize()/b.Len+8)
	ranges := int(min(2*bytes/int64(s.memory)+1, int64(len(sampled))))
	for i := 1; i < ranges; i++ {
		s.cuts = append(s.cuts, sampled[i*len(sampled)/ranges])
	}
	s.buckets, s.rows = make([]spill.Bucket, len(s.cuts)+1), make([][]int32, len(s.cuts)+1)
}

func (s *sorting) distribute(b *batch.Batch) error {
	values, err := s.coordinates(b)
	if err != nil {
		return err
	}
	if s.buckets == nil {
		s.cut(b)
	}
	positions := &batch.Column{Type: schema.Type{Kind: schema.Long}, Len: b.Len, Ints: s.ranks.positions(values)}
	placed := &batch.Batch{Schema: s.fields, Columns: append(slices.Clip(b.Columns), positions), Len: b.Len}
	for row, position := range positions.Ints {
		i := sort.Search(len(s.cuts), func(i int) bool { return s.cuts[i] > position })
		s.rows[i] = append(s.rows[i], int32(row))
	}
	for i, rows := range s.rows {
		if len(rows) == 0 {
			continue
		}
		if err := s.store.Add(&s.buckets[i], placed, rows); err != nil {
			return err
		}
		s.rows[i] = rows[:0]
	}
	return nil
}

// flush sorts and writes the held rows. The first axis orders those at one position.
func (s *sorting) flush(held *batch.Batch, p *fileGroup) error {
	defer held.Reset()
	first, err := s.axes[0].Eval(held)
	if err != nil {
		return err
	}
	positions, order := held.Columns[len(held.Columns)-1].Ints, rowNumbers(held.Len)
	slices.SortFunc(order, func(a, b int32) int {
		if positions[a] != positions[b] {
			return cmp.Compare(positions[a], positions[b])
		}
		return cmp.Or(scalar.Compare(first, int(a), first, int(b)), cmp.Compare(a, b))
	})
	out := batch.New(s.work.fields)
	for rows := range slices.Chunk(order, batchRows) {
		out.Reset()
		out.AppendRows(held, rows)
		if err := p.data.Write(out); err != nil {
			return err
		}
	}
	return nil
}
