package rowview

import (
	"context"
	"slices"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/txlog/schema"
)

// reshape puts changes under the header of earlier ones. That comes after any net difference,
// so a row shows even if only a column that the header lacks has changed.
func (c *content) reshape(header schema.Schema) {
	if c.columns.JSON() == header.JSON() {
		return
	}
	from, _ := matchColumns(header, c.columns)
	for i, p := range c.pieces {
		c.pieces[i] = reshapedPiece{p, shape{header, from}}
	}
	c.key, c.columns = digest(c.key, header.JSON()), header
}

// matchColumns returns, for each column of a header, its position among columns or -1, and the
// names of the columns left over. Both end with changeFields. It matches as changeColumns does.
func matchColumns(header, columns schema.Schema) (from []int, left []string) {
	own := columns[:len(columns)-len(changeFields)]
	from = slices.Repeat([]int{-1}, len(header)-len(changeFields))
	placed := make([]bool, len(own))
	for _, same := range []func(schema.Field) func(schema.Field) bool{sameStoredName, sameName} {
		for k, field := range own {
			if i := slices.IndexFunc(header[:len(from)], same(field)); !placed[k] && i >= 0 && from[i] < 0 {
				from[i], placed[k] = k, true
			}
		}
	}
	for k, field := range columns {
		if k >= len(own) {
			from = append(from, k)
		} else if !placed[k] {
			left = append(left, field.Name)
		}
	}
	return from, left
}

// shape is a header, with the position in a batch of each of its columns, or -1.
type shape struct {
	header schema.Schema
	from   []int
}

// reshapedPiece is a piece under another header. Its values keep their types.
type reshapedPiece struct {
	piece
	shape
}

func (p reshapedPiece) open(ctx context.Context) (openPiece, error) {
	open, err := p.piece.open(ctx)
	return openReshaped{open, p.shape}, err
}

type openReshaped struct {
	openPiece
	shape
}

func (p openReshaped) read(ctx context.Context, part int, emit emitFunc) error {
	nulls := batch.New(p.header)
	return p.openPiece.read(ctx, part, func(b *batch.Batch) error {
		nulls.Reset()
		out := &batch.Batch{Schema: slices.Clone(p.header), Columns: slices.Clone(nulls.Columns), Len: b.Len}
		for i, k := range p.from {
			if k >= 0 {
				out.Schema[i].Type, out.Columns[i] = b.Schema[k].Type, b.Columns[k]
			} else {
				out.Columns[i].AppendNulls(b.Len)
			}
		}
		return emit(out)
	})
}
