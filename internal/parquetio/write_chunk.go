package parquetio

import (
	"fmt"
	"io"
	"strings"

	"github.com/parquet-go/parquet-go/format"

	"github.com/deltafs/deltafs/engine/batch"
)

// A page ends at the first row boundary after it reaches either size.
const (
	outPageBytes  = 256 << 10
	outPageLevels = 64 << 10
)

// chunkWriter encodes the column chunks of one leaf, one after another.
type chunkWriter struct {
	leaf  *outLeaf
	codec format.CompressionCodec
	// measureOnly gathers statistics and encodes nothing.
	measureOnly bool

	levels     int64 // in the ended pages
	page       outPage
	dictionary *outDictionary
	plainOnly  bool // the chunk's dictionary is closed, or was given up
	pages      outPages
	stats      outStats
	held       heldBytes // encoded pages
}

func newChunkWriter(leaf *outLeaf, codec format.CompressionCodec) *chunkWriter {
	c := &chunkWriter{leaf: leaf, codec: codec}
	c.start()
	return c
}

func (c *chunkWriter) start() {
	c.pages, c.stats = newOutPages(c.leaf, c.codec), outStats{leaf: c.leaf}
	c.plainOnly = c.leaf.physical == format.Boolean || c.leaf.physical == format.FixedLenByteArray
	c.measureOnly, c.levels = false, 0
}

func (c *chunkWriter) buffered() int {
	size := c.held.size + c.page.size()
	if c.dictionary != nil {
		size += len(c.dictionary.values)
	}
	return size
}

// write adds rows from up to to of the leaf's top-level column.
func (c *chunkWriter) write(top *batch.Column, from, to int) error {
	step := c.step(top, to-from)
	for ; from < to; from += step {
		err := c.page.shred(c.leaf, top, from, min(from+step, to))
		if err == nil && (len(c.page.values) >= outPageBytes || c.page.count >= outPageLevels) {
			err = c.endPage(false)
		}
		if err != nil {
			return fmt.Errorf("column %q: %w", strings.Join(c.leaf.logicalPath(), "."), err)
		}
	}
	return nil
}

// step returns how many rows to add between looks at the page's size.
func (c *chunkWriter) step(top *batch.Column, rows int) int {
	if rows <= 1 {
		return 1
	}
	values := top
	for _, n := range c.leaf.path[1:] {
		values = values.Children[n.position]
	}
	return min(max(1, outPageBytes/4*top.Len/(values.MemorySize()+1)), outPageLevels/4)
}

func (c *chunkWriter) endPage(last bool) error {
	p := &c.page
	if p.count == 0 {
		return nil
	}
	defer p.reset()
	c.levels += int64(p.count)
	c.stats.nulls += int64(p.nulls)
	if c.measureOnly {
		c.stats.observe(p.values)
		return nil
	}
	e := pageEncoders.Get().(*pageEncoder)
	defer pageEncoders.Put(e)
	if !c.plainOnly && c.index(e, last) {
		body, err := e.indexedBody(c.leaf, p, e.indexes, len(c.dictionary.keys))
		if err != nil {
			return err
		}
		return c.hold(c.pages.data(e, body, p.count, v1Dictionary))
	}
	// Some readers expect no dictionary page to follow a plain one.
	if err := c.closeDictionary(e); err != nil {
		return err
	}
	c.stats.observe(p.values)
	if c.leaf.physical != format.Boolean && c.pages.staysLiteral(e, p.values) {
		return c.holdLiteral(e)
	}
	body, err := e.plainBody(c.leaf, p)
	if err != nil {
		return err
	}
	return c.hold(c.pages.data(e, body, p.count, format.Plain))
}

// holdLiteral holds the page uncompressed, with a single copy of its values.
func (c *chunkWriter) holdLiteral(e *pageEncoder) error {
	p := &c.page
	if err := e.levels(c.leaf, p); err != nil {
		return err
	}
	size := len(e.body) + len(p.values)
	e.page = appendLiteralStart(e.page[:0], size)
	header, err := c.pages.dataHeader(e, size, len(e.page)+size, p.count, format.Plain)
	c.held.add(header, e.page, e.body, p.values)
	return err
}

// index puts the page's dictionary indexes in e, and reports whether they are worth using.
func (c *chunkWriter) index(e *pageEncoder, last bool) (ok bool) {
	first, values := c.dictionary == nil, c.page.values
	if first {
		if len(values) == 0 {
			return false
		}
		c.dictionary = newOutDictionary(c.leaf.valueWidth())
	}
	d := c.dictionary
	e.indexes, ok = d.index(e.indexes[:0], values)
	const headerCost = 16
	if ok && first && last && headerCost+len(d.values)+len(e.indexes)*indexWidth(len(d.keys))/8 >= len(values) {
		d.keys, ok = d.keys[:0], false
	}
	return ok
}

// closeDictionary puts the dictionary page, if any page needs it, before the others.
func (c *chunkWriter) closeDictionary(e *pageEncoder) error {
	d := c.dictionary
	c.dictionary, c.plainOnly = nil, true
	if d == nil {
		return nil
	}
	defer outDictionaries.Put(d)
	if len(d.keys) == 0 {
		return nil
	}
	c.stats.observe(d.values)
	later := c.held
	c.held = heldBytes{}
	err := c.hold(c.pages.dictionary(e, d.values, len(d.keys)))
	c.held.take(&later)
	return err
}

func (c *chunkWriter) hold(header, data []byte, err error) error {
	c.held.add(header, data)
	return err
}

// finish encodes what is left of the chunk.
func (c *chunkWriter) finish() error {
	if err := c.endPage(true); err != nil {
		return err
	}
	return c.seal()
}

// seal makes the held pages ready to write, by closing the dictionary.
func (c *chunkWriter) seal() error {
	e := pageEncoders.Get().(*pageEncoder)
	defer pageEncoders.Put(e)
	return c.closeDictionary(e)
}

// drain writes the held pages. It follows seal or finish.
func (c *chunkWriter) drain(w io.Writer) error { return c.held.drain(w, 0) }

// describe returns the footer's entry for the finished chunk.
func (c *chunkWriter) describe() outChunk {
	chunk := c.pages.chunk
	chunk.Statistics = c.stats.footer()
	return chunk
}
