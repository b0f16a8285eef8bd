package parquetio

import (
	"fmt"
	"io"
	"slices"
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
	held       [][]byte // encoded pages, not yet written
	heldBytes  int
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
	size := c.heldBytes + c.page.size()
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
	body, encoding, err := c.encode(e, last)
	if err != nil {
		return err
	}
	header, data, err := c.pages.data(e, body, p.count, encoding)
	c.hold(len(c.held), header, data)
	return err
}

func (c *chunkWriter) encode(e *pageEncoder, last bool) ([]byte, format.Encoding, error) {
	if !c.plainOnly && c.index(e, last) {
		body, err := e.indexedBody(c.leaf, &c.page, e.indexes, len(c.dictionary.keys))
		return body, v1Dictionary, err
	}
	// Some readers expect no dictionary page to follow a plain one.
	if err := c.closeDictionary(e); err != nil {
		return nil, 0, err
	}
	c.stats.observe(c.page.values)
	body, err := e.plainBody(c.leaf, &c.page)
	return body, format.Plain, err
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
	header, data, err := c.pages.dictionary(e, d.values, len(d.keys))
	c.hold(0, header, data)
	return err
}

func (c *chunkWriter) hold(at int, header, data []byte) {
	// Appending to a full slice allocates without clearing the memory first.
	c.held = slices.Insert(c.held, at, append(slices.Clip(header), data...))
	c.heldBytes += len(header) + len(data)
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
func (c *chunkWriter) drain(w io.Writer) error {
	for _, page := range c.held {
		if _, err := w.Write(page); err != nil {
			return err
		}
	}
	clear(c.held)
	c.held, c.heldBytes = c.held[:0], 0
	return nil
}

// describe returns the footer's entry for the finished chunk.
func (c *chunkWriter) describe() outChunk {
	chunk := c.pages.chunk
	chunk.Statistics = c.stats.footer()
	return chunk
}
