package parquetio

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/parquet-go/parquet-go/format"
)

const (
	// filterSlab is how many levels are decoded at a time.
	filterSlab = 2048
	// maxFilteredLevels splits a page that claims more levels than writers put in one.
	maxFilteredLevels = 4 << 20
)

// chunkFilter copies a chunk without its deleted rows. It moves levels, plain
// values and dictionary indexes, and so never builds a value or a dictionary.
type chunkFilter struct {
	leaf    *outLeaf
	rows    *deletedRows
	keeping bool // the row that the last level belongs to
	w       io.Writer
	pages   outPages
	stats   outStats
	encoder *pageEncoder

	*filterScratch
	hasDictionary bool

	// The page being read.
	reps, defs hybrid
	coded      hybrid // its dictionary indexes or booleans
	plain      []byte // its other values
	indexed    bool
	lostRows   bool
}

type filterScratch struct {
	out               outPage
	indexes           []int32 // kept from the page
	dictionary        []byte
	used              []bool // for each entry, whether a kept row has it
	rep, def, decoded [filterSlab]int32
}

var filterScratches = sync.Pool{New: func() any { return new(filterScratch) }}

// filterChunk writes the kept rows of the stored column in as Snappy version 1 pages.
func filterChunk(ctx context.Context, f *File, group int, in *node, leaf *outLeaf, rows *deletedRows, w io.Writer) (outChunk, error) {
	c := &chunkFilter{
		leaf: leaf, rows: rows, w: w, pages: newOutPages(leaf, format.Snappy), stats: outStats{leaf: leaf},
		encoder: pageEncoders.Get().(*pageEncoder), filterScratch: filterScratches.Get().(*filterScratch),
	}
	defer pageEncoders.Put(c.encoder)
	defer filterScratches.Put(c.filterScratch)
	c.used = c.used[:0]
	pages := f.pages(group, in.column)
	defer pages.close()
	var plain transcoder
	defer plain.close()
	for levels := f.meta.RowGroups[group].Columns[in.column].MetaData.NumValues; levels > 0; {
		header, err := pages.next()
		switch {
		case errors.Is(err, io.EOF):
			err = damaged("a chunk has fewer values than the footer states")
		case err != nil:
		case header.Type == format.DictionaryPage:
			err = c.copyDictionary(pages)
		case header.Type == format.DataPage || header.Type == format.DataPageV2:
			levels -= int64(pages.count())
			err = c.filterPage(pages, &plain)
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return outChunk{}, err
		}
	}
	if got := rows.row - f.starts[group]; got != f.RowGroupRows(group) {
		return outChunk{}, damaged("a chunk has %d rows, and its row group %d", got, f.RowGroupRows(group))
	}
	c.observeDictionary()
	c.pages.chunk.Statistics = c.stats.footer()
	return c.pages.chunk, nil
}

func (c *chunkFilter) copyDictionary(pages *pageReader) error {
	p, err := pages.load()
	if err != nil {
		return err
	}
	if c.hasDictionary || c.pages.chunk.NumValues > 0 || c.leaf.physical == format.Boolean ||
		p.encoding != format.Plain && p.encoding != v1Dictionary {
		return damaged("a chunk has a dictionary page that it may not have")
	}
	size, err := c.measure(p.values, p.count)
	if err != nil {
		return err
	}
	c.hasDictionary, c.dictionary = true, append(c.dictionary[:0], p.values[:size]...)
	c.used = slices.Grow(c.used, p.count)[:p.count]
	clear(c.used)
	if pages.codec != format.Snappy || size == 0 || size < len(p.values) {
		return c.emit(c.pages.dictionary(c.encoder, c.dictionary, p.count))
	}
	data, err := pages.raw()
	if err != nil {
		return err
	}
	header, err := c.pages.dictionaryHeader(c.encoder, size, len(data), p.count)
	return c.emit(header, data, err)
}

// observeDictionary takes the entries that kept rows use into the statistics.
func (c *chunkFilter) observeDictionary() {
	rest, kept := c.dictionary, c.dictionary[:0]
	for used := c.used; len(used) > 0; {
		run := slices.Index(used, !used[0])
		if run < 0 {
			run = len(used)
		}
		size, _ := c.measure(rest, run) // copyDictionary has checked it
		if used[0] {
			kept = append(kept, rest[:size]...)
		}
		rest, used = rest[size:], used[run:]
	}
	c.stats.observe(kept)
}

// measure returns the size of the first n plain values.
func (c *chunkFilter) measure(values []byte, n int) (size int, err error) {
	if c.leaf.physical != format.ByteArray {
		size = n * c.leaf.valueWidth()
	} else {
		for ; n > 0; n-- {
			if size+4 > len(values) {
				return 0, errShortPage
			}
			size += 4 + int(binary.LittleEndian.Uint32(values[size:]))
		}
	}
	if size > len(values) {
		return 0, errShortPage
	}
	return size, nil
}

func (c *chunkFilter) emit(header, data []byte, err error) error {
	if err == nil {
		_, err = c.w.Write(header)
	}
	if err == nil {
		_, err = c.w.Write(data)
	}
	return err
}

func (c *chunkFilter) filterPage(pages *pageReader, plain *transcoder) error {
	p, err := pages.load()
	if err == nil && p.count > 0 {
		err = c.startPage(pages.leaf, p, plain)
	}
	c.out.reset()
	c.indexes, c.lostRows = c.indexes[:0], false
	for left := p.count; left > 0 && err == nil; left -= filterSlab {
		if err = c.filterSlab(min(left, filterSlab)); err == nil && c.out.count >= maxFilteredLevels {
			c.lostRows = true
			err = c.endPage(pages)
		}
	}
	if err != nil {
		return err
	}
	return c.endPage(pages)
}

func (c *chunkFilter) startPage(in *node, p page, plain *transcoder) (err error) {
	c.reps.reset(p.rep, levelWidth(in.rep))
	c.defs.reset(p.def, levelWidth(in.def))
	c.indexed = usesDictionary(p.encoding)
	c.coded.reset(nil, 0)
	c.plain = nil
	boolean := c.leaf.physical == format.Boolean
	switch {
	case len(p.values) == 0: // only nulls, or else the first value fails
		c.indexed = c.indexed && c.hasDictionary
	case c.indexed && (!c.hasDictionary || p.values[0] > 32):
		err = damaged("a page has bad dictionary indexes")
	case c.indexed:
		c.coded.reset(p.values[1:], int(p.values[0]))
	case boolean && p.encoding == format.Plain:
		c.coded = hybrid{data: p.values, width: 1, groups: len(p.values)}
	case boolean && p.encoding == format.RLE:
		p.values, _, err = cutPrefixed(p.values)
		c.coded.reset(p.values, 1)
	case p.encoding == format.Plain:
		c.plain = p.values
	default:
		c.plain, err = plain.toPlain(in, p)
	}
	return err
}

// filterSlab moves the kept ones of the next n levels, and their values, to c.out.
func (c *chunkFilter) filterSlab(n int) error {
	reps, defs, present, err := c.readLevels(n)
	if err != nil {
		return err
	}
	coded := c.indexed || c.leaf.physical == format.Boolean
	decoded := c.decoded[:present]
	if coded {
		if err := c.coded.read(decoded); err != nil {
			return err
		}
	}
	for from := 0; from < n; {
		to := c.endOfRun(reps, from, n)
		values := to - from
		if present < n {
			values = countLevel(defs[from:to], c.leaf.maxDef)
		}
		if c.keeping {
			c.keepLevels(reps, defs, from, to, values)
		} else {
			c.lostRows = true
		}
		if coded {
			err = c.moveCoded(decoded[:values])
			decoded = decoded[values:]
		} else {
			err = c.movePlain(values)
		}
		if err != nil {
			return err
		}
		from = to
	}
	return nil
}

// readLevels decodes n levels, and counts the values. It returns no definition
// levels if none is null.
func (c *chunkFilter) readLevels(n int) (reps, defs []int32, present int, err error) {
	if c.leaf.maxRep > 0 {
		reps = c.rep[:n]
		if err := c.reps.read(reps); err != nil {
			return nil, nil, 0, err
		}
	}
	defined := n
	if c.leaf.maxDef > 0 {
		defined = c.defs.skipRepeats(int32(c.leaf.maxDef), n)
	}
	if defined < n {
		defs = c.def[:n]
		fillWith(defs[:defined], int32(c.leaf.maxDef))
		if err := c.defs.read(defs[defined:]); err != nil {
			return nil, nil, 0, err
		}
		defined = countLevel(defs, c.leaf.maxDef)
	}
	if reps != nil && slices.Max(reps) > int32(c.leaf.maxRep) || defs != nil && slices.Max(defs) > int32(c.leaf.maxDef) {
		return nil, nil, 0, damaged("a page has a level that its column cannot have")
	}
	return reps, defs, defined, nil
}

func countLevel(levels []int32, level uint8) (n int) {
	for _, l := range levels {
		if l == int32(level) {
			n++
		}
	}
	return n
}

// endOfRun returns where the levels stop sharing the fate of the one at from,
// and sets c.keeping to that fate.
func (c *chunkFilter) endOfRun(reps []int32, from, n int) (to int) {
	if reps == nil {
		to, c.keeping = c.rows.run(n - from)
		return from + to
	}
	if reps[from] == 0 {
		_, c.keeping = c.rows.run(1)
	}
	for to = from + 1; to < n; to++ {
		if reps[to] != 0 {
			continue
		}
		if !c.keeping || c.rows.row == c.rows.next {
			break
		}
		c.rows.row++
	}
	return to
}

func (c *chunkFilter) keepLevels(reps, defs []int32, from, to, values int) {
	out := &c.out
	out.count += to - from
	out.nulls += to - from - values
	if reps != nil {
		out.reps = appendNarrowed(out.reps, reps[from:to])
	}
	if defs != nil {
		c.fillDefs(out.count - (to - from))
		out.defs = appendNarrowed(out.defs, defs[from:to])
	}
}

// fillDefs spells out the definition levels up to count. Those of values are
// left out until a null needs them, since most pages have none.
func (c *chunkFilter) fillDefs(count int) {
	c.out.defs = appendRepeated(c.out.defs, c.leaf.maxDef, count-len(c.out.defs))
}

func appendNarrowed(dst []uint8, src []int32) []uint8 {
	for _, v := range src {
		dst = append(dst, uint8(v))
	}
	return dst
}

func (c *chunkFilter) moveCoded(decoded []int32) error {
	switch {
	case !c.keeping:
	case !c.indexed:
		for _, v := range decoded {
			c.out.values = append(c.out.values, uint8(v&1))
		}
	default:
		for _, index := range decoded {
			if uint(index) >= uint(len(c.used)) {
				return damaged("a dictionary index is out of range")
			}
			c.used[index] = true
		}
		c.indexes = append(c.indexes, decoded...)
	}
	return nil
}

func (c *chunkFilter) movePlain(n int) error {
	size, err := c.measure(c.plain, n)
	if c.keeping {
		c.out.values = append(c.out.values, c.plain[:size]...)
	}
	c.plain = c.plain[size:]
	return err
}

// endPage writes what was kept of the current page.
func (c *chunkFilter) endPage(pages *pageReader) (err error) {
	out, in := &c.out, &pages.header
	if out.count == 0 {
		return nil
	}
	defer func() { out.reset(); c.indexes = c.indexes[:0] }()
	c.stats.nulls += int64(out.nulls)
	c.stats.observe(out.values)
	encoding := format.Plain
	if c.indexed {
		encoding = v1Dictionary
	}
	if !c.lostRows && pages.codec == format.Snappy && isStoredForm(in, pages.leaf) && in.UncompressedPageSize > 0 {
		data, err := pages.raw()
		if err != nil {
			return err
		}
		return c.emit(c.pages.compressed(c.encoder, data, int(in.UncompressedPageSize), out.count, encoding))
	}
	if out.nulls > 0 {
		c.fillDefs(out.count)
	}
	// Readers wait for this, and only a cache keeps it: compress only what shrank well before.
	if c.pages.literal = 0; in.CompressedPageSize > in.UncompressedPageSize/3*2 {
		c.pages.literal = 1
	}
	if c.pages.literal > 0 && c.leaf.physical != format.Boolean && len(out.values) > 0 && out.size() < maxPageBytes/2 {
		return c.emitLiteral()
	}
	var body []byte
	if c.indexed {
		body, err = c.encoder.indexedBody(c.leaf, out, c.indexes, len(c.used))
	} else {
		body, err = c.encoder.plainBody(c.leaf, out)
	}
	if err != nil {
		return err
	}
	return c.emit(c.pages.data(c.encoder, body, out.count, encoding))
}

// emitLiteral writes the kept plain values uncompressed, from where they lie.
func (c *chunkFilter) emitLiteral() error {
	e, out := c.encoder, &c.out
	if err := e.levels(c.leaf, out); err != nil {
		return err
	}
	size := len(e.body) + len(out.values)
	e.page = append(appendLiteralStart(e.page[:0], size), e.body...)
	header, err := c.pages.dataHeader(e, size, len(e.page)+len(out.values), out.count, format.Plain)
	if err = c.emit(header, e.page, err); err == nil {
		_, err = c.w.Write(out.values)
	}
	return err
}

// isStoredForm reports whether a page is a version 1 data page with encodings
// that every reader knows.
func isStoredForm(h *format.PageHeader, leaf *node) bool {
	data := &h.DataPageHeader.V
	return h.Type == format.DataPage &&
		(data.Encoding == format.Plain || usesDictionary(data.Encoding)) &&
		(leaf.def == 0 || data.DefinitionLevelEncoding == format.RLE) &&
		(leaf.rep == 0 || data.RepetitionLevelEncoding == format.RLE)
}
