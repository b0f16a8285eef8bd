package parquetio

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math/bits"

	"github.com/parquet-go/parquet-go/format"
)

const (
	// headerLookahead is read past each page, so that the next header costs no read of its own.
	headerLookahead = 512
	// minPageRead spares a column of small pages one read for each.
	minPageRead = 32 << 10
)

// page is a decompressed dictionary or data page. Its levels are in the hybrid
// encoding, with no length before them.
type page struct {
	count    int // levels of a data page, entries of a dictionary
	encoding format.Encoding
	rep, def []byte
	values   []byte
}

// pageReader walks the pages of one column chunk. What its methods return is
// valid until the next call to next.
type pageReader struct {
	r      io.ReaderAt
	leaf   *node
	codec  format.CompressionCodec
	budget *budget
	parser thriftParser
	header format.PageHeader

	start, body, after int64 // where the current page's header starts, and its body starts and ends
	end                int64

	window       []byte // the bytes last read
	windowAt     int64
	stored, open buffer
	lookahead    [headerLookahead]byte // the window after shed
}

// pages returns a reader of a column chunk's pages, which the caller closes.
func (f *File) pages(group, column int) *pageReader {
	p := new(pageReader)
	p.reset(f, group, column)
	return p
}

func (p *pageReader) reset(f *File, group, column int) {
	offset, size := f.chunkRange(group, column)
	if f.RowGroupRows(group) == 0 { // the offsets of an empty chunk mean nothing
		offset, size = 0, 0
	}
	p.r, p.leaf, p.codec = f.r, f.leaves[column], f.meta.RowGroups[group].Columns[column].MetaData.Codec
	p.after, p.end, p.window = offset, offset+size, nil
}

func (p *pageReader) close() {
	p.stored.release(p.budget)
	p.open.release(p.budget)
	p.r, p.leaf, p.window, p.header = nil, nil, nil, format.PageHeader{}
}

// fetch returns the chunk's bytes from offset on: at least n of them, or all that remain.
func (p *pageReader) fetch(offset int64, n int) ([]byte, error) {
	remaining := p.end - offset
	if skip := offset - p.windowAt; skip >= 0 && skip+min(int64(n), remaining) <= int64(len(p.window)) {
		return p.window[skip:], nil
	}
	p.window = nil
	window, err := p.stored.take(int(min(int64(max(n+headerLookahead, minPageRead)), remaining)), p.budget)
	if err != nil {
		return nil, err
	}
	if err := readFullAt(p.r, window, offset); err != nil {
		return nil, err
	}
	p.window, p.windowAt = window, offset
	return window, nil
}

// next moves to the next page and returns its header, or io.EOF after the last.
// It does not read the page's body. The header's statistics refer to memory
// that raw and load may overwrite.
func (p *pageReader) next() (*format.PageHeader, error) {
	if p.after >= p.end {
		return nil, io.EOF
	}
	p.start = p.after
	for want := 1; ; {
		data, err := p.fetch(p.start, want)
		if err != nil {
			return nil, err
		}
		p.header = format.PageHeader{}
		n, err := p.parser.parse(data, &p.header)
		if err == nil {
			p.body = p.start + int64(n)
			p.after = p.body + int64(p.header.CompressedPageSize)
			return &p.header, p.checkHeader()
		}
		if !errors.Is(err, io.ErrUnexpectedEOF) || p.start+int64(len(data)) >= p.end || len(data) >= maxPageHeaderBytes {
			return nil, damaged("the page header at byte %d cannot be parsed: %v", p.start, err)
		}
		want = min(4*len(data), maxPageHeaderBytes)
	}
}

func (p *pageReader) checkHeader() error {
	h := &p.header
	switch {
	case h.CompressedPageSize < 0 || h.UncompressedPageSize < 0 || p.after > p.end:
		return damaged("the page at byte %d runs past its column chunk", p.start)
	case max(h.CompressedPageSize, h.UncompressedPageSize) > maxPageBytes:
		return tooLarge("a page holds more than %d MiB", maxPageBytes>>20)
	case h.Type == format.DataPage && !h.DataPageHeader.Valid,
		h.Type == format.DataPageV2 && !h.DataPageHeaderV2.Valid,
		h.Type == format.DictionaryPage && !h.DictionaryPageHeader.Valid,
		p.count() < 0:
		return damaged("the page header at byte %d is incomplete", p.start)
	}
	return nil
}

// count returns the current page's number of levels or dictionary entries.
func (p *pageReader) count() int {
	switch p.header.Type {
	case format.DataPage:
		return int(p.header.DataPageHeader.V.NumValues)
	case format.DataPageV2:
		return int(p.header.DataPageHeaderV2.V.NumValues)
	case format.DictionaryPage:
		return int(p.header.DictionaryPageHeader.V.NumValues)
	}
	return 0
}

// raw returns the current page's body as it is stored, once its checksum is verified.
func (p *pageReader) raw() ([]byte, error) {
	size := int(p.header.CompressedPageSize)
	data, err := p.fetch(p.body, size)
	if err != nil {
		return nil, err
	}
	data = data[:size]
	if p.header.CRC != 0 && crc32.ChecksumIEEE(data) != uint32(p.header.CRC) {
		return nil, damaged("the page at byte %d fails its checksum", p.start)
	}
	return data, nil
}

// load decompresses the current page and splits it into levels and values.
func (p *pageReader) load() (page, error) {
	data, err := p.raw()
	if err != nil {
		return page{}, err
	}
	if p.header.Type == format.DataPageV2 {
		return p.loadV2(data)
	}
	out := page{count: p.count()}
	if out.values, err = p.decompress(data, int(p.header.UncompressedPageSize)); err != nil {
		return page{}, err
	}
	if p.header.Type != format.DataPage {
		out.encoding = p.header.DictionaryPageHeader.V.Encoding
		return out, nil
	}
	h := &p.header.DataPageHeader.V
	out.encoding = h.Encoding
	if out.rep, err = out.cutLevels(p.leaf.rep, h.RepetitionLevelEncoding); err != nil {
		return page{}, err
	}
	out.def, err = out.cutLevels(p.leaf.def, h.DefinitionLevelEncoding)
	return out, err
}

// shed returns the stored form of a large page to the pool once load has
// decompressed all of it, so that the columns of a reader share that memory.
// It ends the life of what raw returned.
func (p *pageReader) shed() {
	if p.codec == format.Uncompressed || p.header.Type == format.DataPageV2 || p.after-p.body < minPageRead {
		return
	}
	rest := p.window[p.after-p.windowAt:]
	p.window, p.windowAt = p.lookahead[:copy(p.lookahead[:], rest)], p.after
	p.stored.release(p.budget)
}

func (p *pageReader) loadV2(data []byte) (out page, err error) {
	h := &p.header.DataPageHeaderV2.V
	rep, def := int(h.RepetitionLevelsByteLength), int(h.DefinitionLevelsByteLength)
	size := int(p.header.UncompressedPageSize) - rep - def
	if rep < 0 || def < 0 || rep+def > len(data) || size < 0 {
		return page{}, damaged("the levels of the page at byte %d are longer than the page", p.start)
	}
	out = page{count: p.count(), encoding: h.Encoding, rep: data[:rep], def: data[rep : rep+def], values: data[rep+def:]}
	if h.IsCompressed.V || !h.IsCompressed.Valid {
		out.values, err = p.decompress(out.values, size)
	}
	return out, err
}

func (p *pageReader) decompress(data []byte, size int) ([]byte, error) {
	switch {
	case p.codec == format.Uncompressed:
		return data, nil
	case size == 0:
		return data[:0], nil
	case size/maxExpansion(p.codec) > len(data):
		return nil, damaged("the page at byte %d cannot expand to its stated size", p.start)
	}
	out, err := p.open.take(size, p.budget)
	if err != nil {
		return nil, err
	}
	if err := decompressPage(p.codec, out, data); errors.Is(err, errors.ErrUnsupported) {
		return nil, err
	} else if err != nil {
		return nil, damaged("the page at byte %d cannot be decompressed: %v", p.start, err)
	}
	return out, nil
}

// levelWidth returns the number of bits in which levels up to highest are packed.
func levelWidth(highest int32) int { return bits.Len32(uint32(highest)) }

// cutLevels takes one kind of levels off the front of a version 1 page.
func (p *page) cutLevels(highest int32, encoding format.Encoding) (levels []byte, err error) {
	switch {
	case highest == 0:
		return nil, nil
	case encoding == format.RLE:
		levels, p.values, err = cutPrefixed(p.values)
		return levels, err
	case encoding != format.BitPacked:
		return nil, damaged("a page's levels have encoding %d", encoding)
	}
	width := levelWidth(highest)
	size := (p.count*width + 7) / 8
	if size > len(p.values) {
		return nil, errShortPage
	}
	levels, p.values = repackLevels(p.values[:size], p.count, width), p.values[size:]
	return levels, nil
}

var errShortPage = damaged("a page ends before its values do")

// cutPrefixed splits data after a value that follows its own 32-bit length.
func cutPrefixed(data []byte) (value, rest []byte, err error) {
	if len(data) < 4 {
		return nil, nil, errShortPage
	}
	size := int(binary.LittleEndian.Uint32(data))
	if data = data[4:]; size > len(data) {
		return nil, nil, errShortPage
	}
	return data[:size], data[size:], nil
}
