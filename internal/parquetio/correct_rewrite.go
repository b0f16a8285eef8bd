package parquetio

import (
	"context"
	"io"
	"slices"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/txlog/schema"
)

// maxRewriteHeld is how many bytes of pages may wait for their dictionary.
const maxRewriteHeld = 4 << 20

// chunkRewrite encodes one chunk from values, and streams out its pages.
type chunkRewrite struct {
	writer *chunkWriter
	w      io.Writer
}

// repeat writes rows copies of a top-level value, or of null if that is nil.
func (r chunkRewrite) repeat(ctx context.Context, value *batch.Column, rows int64) (outChunk, error) {
	c := batch.NewColumn(r.writer.leaf.path[0].field.Type)
	if value == nil {
		c.AppendNulls(int(min(rows, 4096)))
	} else {
		c.AppendRepeat(value, 0, int(min(rows, int64(outPageBytes/(value.MemorySize()+16)+1))))
	}
	for ; rows > 0; rows -= int64(c.Len) {
		if err := r.writer.write(c, 0, int(min(rows, int64(c.Len)))); err != nil {
			return outChunk{}, err
		}
		if err := r.release(ctx); err != nil {
			return outChunk{}, err
		}
	}
	return r.finish()
}

// convert writes the kept rows of a row group, as a Reader gives them.
func (r chunkRewrite) convert(ctx context.Context, f *File, group int, mapping schema.Mapping, rows *deletedRows) (outChunk, error) {
	r.writer.leaf = isolatedLeaf(r.writer.leaf)
	opts := ReadOptions{Schema: schema.Schema{r.writer.leaf.path[0].field}, Mapping: mapping, RowGroups: []int{group}}
	err := f.Each(ctx, opts, func(b *batch.Batch, _ int64) error {
		for from := 0; from < b.Len; {
			n, kept := rows.run(b.Len - from)
			if kept {
				if err := r.writer.write(b.Columns[0], from, from+n); err != nil {
					return err
				}
			}
			from += n
		}
		return r.release(ctx)
	})
	if err != nil {
		return outChunk{}, err
	}
	return r.finish()
}

// isolatedLeaf returns the leaf with a path whose structs have no other fields,
// so that reading its top-level field decodes little else.
func isolatedLeaf(leaf *outLeaf) *outLeaf {
	isolated := *leaf
	isolated.path = make([]*outNode, len(leaf.path))
	for i, n := range leaf.path {
		isolated.path[i] = new(*n)
	}
	for i := len(leaf.path) - 1; i > 0; i-- {
		parent, child := &isolated.path[i-1].field.Type, isolated.path[i]
		switch parent.Kind {
		case schema.Struct:
			parent.Fields, child.position = schema.Schema{child.field}, 0
		case schema.Array, schema.Map:
			parent.Fields = slices.Clone(parent.Fields)
			parent.Fields[child.position] = child.field
		}
	}
	return &isolated
}

// release writes out the pages that need wait no longer.
func (r chunkRewrite) release(ctx context.Context) error {
	if err := ctx.Err(); err != nil || !r.writer.plainOnly && r.writer.held.size < maxRewriteHeld {
		return err
	}
	if err := r.writer.seal(); err != nil {
		return err
	}
	return r.writer.drain(r.w)
}

func (r chunkRewrite) finish() (outChunk, error) {
	if err := r.writer.finish(); err != nil {
		return outChunk{}, err
	}
	return r.writer.describe(), r.writer.drain(r.w)
}
