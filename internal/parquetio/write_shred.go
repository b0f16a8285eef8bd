package parquetio

import (
	"encoding/binary"
	"errors"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/format"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

var errNullInRequired = errors.New("a null where the schema allows none")

// outPage is a data page before encoding.
type outPage struct {
	count      int     // of levels
	nulls      int     // levels that have no value
	reps, defs []uint8 // empty if the leaf has no such levels
	values     []byte  // plain, but with a byte for each boolean
}

func (p *outPage) reset() {
	*p = outPage{reps: p.reps[:0], defs: p.defs[:0], values: p.values[:0]}
}

func (p *outPage) size() int { return len(p.reps) + len(p.defs) + len(p.values) }

// shred adds to p the leaf's part of rows from up to to of its top-level column.
func (p *outPage) shred(leaf *outLeaf, top *batch.Column, from, to int) error {
	if len(leaf.path) == 1 {
		return p.shredFlat(leaf, top, from, to)
	}
	s := shredder{page: p, leaf: leaf}
	for row := from; row < to; row++ {
		if !s.descend(top, 0, row, 0, 0, 0) {
			return errNullInRequired
		}
	}
	s.flush()
	return nil
}

// shredFlat works by runs of values and of nulls.
func (p *outPage) shredFlat(leaf *outLeaf, c *batch.Column, from, to int) error {
	p.count += to - from
	for from < to {
		end := to
		if len(c.Nulls) > 0 || c.Layout() == batch.LayoutNulls {
			for end = from; end < to && !isOutNull(c, end); end++ {
			}
		}
		p.appendValues(leaf, c, from, end)
		if leaf.optional {
			p.defs = appendRepeated(p.defs, 1, end-from)
		}
		for from = end; from < to && isOutNull(c, from); from++ {
		}
		if from > end && !leaf.optional {
			return errNullInRequired
		}
		p.defs, p.nulls = appendRepeated(p.defs, 0, from-end), p.nulls+from-end
	}
	return nil
}

func isOutNull(c *batch.Column, i int) bool {
	return c.IsNull(i) || c.Type.Kind == schema.Void
}

func appendRepeated(dst []uint8, level uint8, n int) []uint8 {
	if n == 0 {
		return dst
	}
	run := extendBy(&dst, n)
	run[0] = level
	for done := 1; done < n; done *= 2 {
		copy(run[done:], run[:done])
	}
	return dst
}

// shredder finds the levels of a nested leaf, and copies its values by runs.
type shredder struct {
	page     *outPage
	leaf     *outLeaf
	values   *batch.Column
	from, to int // the run of values not yet copied
}

// descend adds value i of c, the column at the given depth of the leaf's path,
// which lies inside so many lists. It reports false for a forbidden null.
func (s *shredder) descend(c *batch.Column, depth, i int, def, rep, lists uint8) bool {
	n := s.leaf.path[depth]
	if isOutNull(c, i) {
		s.level(def, rep)
		return n.optional
	}
	if n.optional {
		def++
	}
	if len(n.children) == 0 {
		s.level(def, rep)
		if i != s.to {
			s.flush()
			s.from = i
		}
		s.values, s.to = c, i+1
		return true
	}
	child := c.Children[s.leaf.path[depth+1].position]
	if !n.repeats() {
		return s.descend(child, depth+1, i, def, rep, lists)
	}
	from, to := c.Span(i)
	if from == to {
		s.level(def, rep)
	}
	for j := from; j < to; j++ {
		if !s.descend(child, depth+1, j, def+1, rep, lists+1) {
			return false
		}
		rep = lists + 1
	}
	return true
}

func (s *shredder) level(def, rep uint8) {
	p := s.page
	p.count++
	if def < s.leaf.maxDef {
		p.nulls++
	}
	if s.leaf.maxDef > 0 {
		p.defs = append(p.defs, def)
	}
	if s.leaf.maxRep > 0 {
		p.reps = append(p.reps, rep)
	}
}

func (s *shredder) flush() { s.page.appendValues(s.leaf, s.values, s.from, s.to) }

// appendValues adds values from up to to of c, none of which is null.
func (p *outPage) appendValues(leaf *outLeaf, c *batch.Column, from, to int) {
	if from == to {
		return
	}
	if leaf.physical == format.ByteArray {
		p.appendByteArrays(c.Bytes, c.Offsets[from:to+1])
		return
	}
	dst := extendBy(&p.values, (to-from)*leaf.valueWidth())
	switch leaf.physical {
	case format.Boolean:
		for i, v := range c.Bools[from:to] {
			var b byte
			if v {
				b = 1
			}
			dst[i] = b
		}
	case format.Int32:
		narrowNumbers(unsafecast.Slice[int32](dst), c.Ints[from:to])
	case format.Int64:
		copy(dst, unsafecast.Slice[byte](c.Ints[from:to]))
	case format.Float:
		narrowNumbers(unsafecast.Slice[float32](dst), c.Floats[from:to])
	case format.Double:
		copy(dst, unsafecast.Slice[byte](c.Floats[from:to]))
	case format.FixedLenByteArray:
		var wide [16]byte
		for i, v := range c.Wides[from:to] {
			binary.BigEndian.PutUint64(wide[:], uint64(v.Hi))
			binary.BigEndian.PutUint64(wide[8:], v.Lo)
			copy(dst[leaf.length*i:], wide[16-leaf.length:])
		}
	}
}

func narrowNumbers[To int32 | float32, From int64 | float64](dst []To, src []From) {
	dst = dst[:len(src)]
	for i, v := range src {
		dst[i] = To(v)
	}
}

func (p *outPage) appendByteArrays(data []byte, offsets []int32) {
	n := len(offsets) - 1
	dst := extendBy(&p.values, 4*n+int(offsets[n]-offsets[0]))
	start := offsets[0]
	for _, end := range offsets[1:] {
		length := int(end - start)
		binary.LittleEndian.PutUint32(dst, uint32(length))
		if src := data[start:]; length <= scalar.ShortText && len(src) >= scalar.ShortText && len(dst) >= 4+scalar.ShortText {
			scalar.CopyShort(dst[4:], src) // the next value overwrites the excess
		} else {
			copy(dst[4:], src[:length])
		}
		dst, start = dst[4+length:], end
	}
}
