package parquetio

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/format"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/txlog/schema"
)

// A page of INT96 timestamps becomes one uncompressed page of microseconds, with
// the same levels and dictionary indexes. The size of that follows from the
// stored page's first bytes, so the conversion can wait until someone reads it.

const (
	// maxEagerFile is the size up to which a file's INT96 is rewritten at once, which costs little.
	maxEagerFile = 64 << 10
	// maxDeferredPages bounds the list of one chunk's pages.
	maxDeferredPages = 1 << 16
	// MaxDeferredPage bounds a converted page, all of which a read of any part converts.
	MaxDeferredPage = 4 << 20

	microsBytes = 8
)

// deferredPage is a page that ConvertPage makes.
type deferredPage struct {
	offset int64 // of the stored page
	size   int64 // once converted, with its header
}

// deferChunk describes an INT96 chunk as it will be once converted. It returns
// no pages if the chunk is of an unusual form, and must be rewritten.
func deferChunk(ctx context.Context, f *File, group int, in *node, leaf *outLeaf) (chunk outChunk, deferred []deferredPage, err error) {
	meta := &f.meta.RowGroups[group].Columns[in.column].MetaData
	pages, out := f.pages(group, in.column), newOutPages(leaf, format.Uncompressed)
	defer pages.close()
	e := pageEncoders.Get().(*pageEncoder)
	defer pageEncoders.Put(e)
	for out.chunk.NumValues < meta.NumValues && ctx.Err() == nil {
		if _, err = pages.next(); errors.Is(err, io.EOF) {
			return outChunk{}, nil, nil
		} else if err != nil {
			return outChunk{}, nil, err
		}
		if len(deferred) == maxDeferredPages || !isConvertible(pages, len(deferred) == 0, out.chunk.DataOffset > 0) {
			return outChunk{}, nil, nil
		}
		size, err := convertedSize(pages)
		if err != nil {
			return outChunk{}, nil, err
		}
		header, err := convertedHeader(&out, e, pages, size)
		if err != nil || len(header)+size > MaxDeferredPage {
			return outChunk{}, nil, err
		}
		deferred = append(deferred, deferredPage{pages.start, int64(len(header) + size)})
	}
	if out.chunk.NumValues != meta.NumValues {
		return outChunk{}, nil, ctx.Err()
	}
	out.chunk.Statistics = f.trustedStatistics(meta, in.column)
	return out.chunk, deferred, nil
}

// isConvertible reports whether ConvertPage can make the current page, in its place in the chunk.
func isConvertible(p *pageReader, first, hasDictionary bool) bool {
	encoding := valueEncoding(&p.header)
	switch {
	case p.count() == 0:
		return false
	case p.header.Type == format.DictionaryPage:
		return first && (encoding == format.Plain || encoding == v1Dictionary)
	}
	return encoding == format.Plain || usesDictionary(encoding) && hasDictionary
}

func valueEncoding(h *format.PageHeader) format.Encoding {
	switch h.Type {
	case format.DictionaryPage:
		return h.DictionaryPageHeader.V.Encoding
	case format.DataPageV2:
		return h.DataPageHeaderV2.V.Encoding
	}
	return h.DataPageHeader.V.Encoding
}

func holdsIndexes(h *format.PageHeader) bool {
	return h.Type != format.DictionaryPage && usesDictionary(valueEncoding(h))
}

// convertedSize returns the size of the current page's converted body. It
// decompresses the page only if nothing else tells.
func convertedSize(p *pageReader) (int, error) {
	h := &p.header
	if h.Type == format.DictionaryPage {
		return p.count() * microsBytes, nil
	}
	size := int(h.UncompressedPageSize)
	if p.codec == format.Uncompressed {
		size = int(h.CompressedPageSize)
	}
	if isStoredForm(h, p.leaf) {
		if holdsIndexes(h) {
			return size, nil
		}
		if levels, ok := peekLevels(p); ok && levels <= size {
			return levels + (size-levels)/int96Bytes*microsBytes, nil
		}
	}
	loaded, err := p.load()
	return loadedSize(p, loaded), err
}

// loadedSize is convertedSize for a page that is decompressed.
func loadedSize(p *pageReader, loaded page) (size int) {
	if p.header.Type == format.DictionaryPage {
		return loaded.count * microsBytes
	}
	if p.leaf.rep > 0 {
		size += 4 + len(loaded.rep)
	}
	if p.leaf.def > 0 {
		size += 4 + len(loaded.def)
	}
	if holdsIndexes(&p.header) {
		return size + len(loaded.values)
	}
	return size + len(loaded.values)/int96Bytes*microsBytes
}

// peekLevels returns how many bytes precede the values of a version 1 page, if
// that can be seen without decompressing it. Snappy starts with a literal.
func peekLevels(p *pageReader) (size int, ok bool) {
	if p.leaf.def == 0 || p.leaf.rep > 0 {
		return 0, p.leaf.def == 0
	}
	const enough = 16                  // for Snappy's length, a literal's, and that of the levels
	data, _ := p.fetch(p.body, enough) // load reports a failure
	data = data[:min(len(data), int(p.header.CompressedPageSize))]
	switch p.codec {
	case format.Uncompressed:
	case format.Snappy:
		data = firstLiteral(data)
	default:
		return 0, false
	}
	if len(data) < 4 {
		return 0, false
	}
	return 4 + int(binary.LittleEndian.Uint32(data)), true
}

// firstLiteral returns the first bytes that a Snappy block stands for, as far as its start shows them.
func firstLiteral(block []byte) []byte {
	_, n := binary.Uvarint(block)
	if n <= 0 || n == len(block) || block[n]&3 != 0 {
		return nil
	}
	// The tag holds the length less one or, from 60 on, how many bytes hold that.
	last, rest := uint32(block[n]>>2), block[n+1:]
	if width := int(last) - 59; width > 0 {
		var length [4]byte
		rest = rest[copy(length[:width], rest):]
		last = binary.LittleEndian.Uint32(length[:])
	}
	return rest[:min(int64(len(rest)), int64(last)+1)]
}

// convertedHeader adds the current page to out, with a body of the given size, and returns its header.
func convertedHeader(out *outPages, e *pageEncoder, p *pageReader, size int) ([]byte, error) {
	if p.header.Type == format.DictionaryPage {
		return out.dictionaryHeader(e, size, size, p.count())
	}
	encoding := format.Plain
	if holdsIndexes(&p.header) {
		encoding = v1Dictionary
	}
	return out.dataHeader(e, size, size, p.count(), encoding)
}

// ConvertPage fills dst with a page that Correct passed to Sink.Defer, which gave its offset and size.
func (f *File) ConvertPage(dst []byte, offset int64) error {
	for _, leaf := range f.leaves {
		for group := 0; leaf.storage == storedInt96 && group < f.NumRowGroups(); group++ {
			if start, size := f.chunkRange(group, leaf.column); offset < start || offset-start >= size || f.RowGroupRows(group) == 0 {
				continue
			}
			pages := f.pages(group, leaf.column)
			pages.after = offset
			err := f.convertPage(dst, pages)
			pages.close()
			if err != nil {
				return fmt.Errorf("column %s: %w", leaf.path(), err)
			}
			return nil
		}
	}
	return damaged("no INT96 column has a page at byte %d", offset)
}

func (f *File) convertPage(dst []byte, pages *pageReader) error {
	if _, err := pages.next(); err != nil {
		return err
	}
	p, err := pages.load()
	if err != nil {
		return err
	}
	e := pageEncoders.Get().(*pageEncoder)
	defer pageEncoders.Put(e)
	size := loadedSize(pages, p)
	header, err := convertedHeader(new(outPages), e, pages, size)
	if err != nil {
		return err
	}
	if len(header)+size != len(dst) {
		return damaged("the page at byte %d converts to %d bytes, and not the expected %d", pages.start, len(header)+size, len(dst))
	}
	done := append(dst[:0], header...)
	if data := pages.header.Type != format.DictionaryPage; data && pages.leaf.rep > 0 {
		done = appendPrefixed(appendPrefixed(done, p.rep), p.def)
	} else if data && pages.leaf.def > 0 {
		done = appendPrefixed(done, p.def)
	}
	if holdsIndexes(&pages.header) {
		copy(dst[len(done):], p.values)
		return nil
	}
	return f.convertTimes(dst[len(done):], pages.leaf, p.values)
}

func appendPrefixed(dst, value []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(value))), value...)
}

var timeScratches = sync.Pool{New: func() any { return new(denseValues) }}

// convertTimes fills dst with plain microseconds, as a Reader gets them from plain INT96.
func (f *File) convertTimes(dst []byte, leaf *node, stored []byte) error {
	v := timeScratches.Get().(*denseValues)
	defer timeScratches.Put(v)
	decoder, steps := plainDecoder{data: stored}, f.timeConversion(leaf, schema.Timestamp, false)
	for len(dst) > 0 {
		v.reset(batch.LayoutWides)
		if err := decoder.decode(v, leaf, min(len(dst)/microsBytes, filterSlab), nil); err != nil {
			return err
		}
		if bad := steps.apply(v); bad != nil {
			return fmt.Errorf("value %s %s", bad.value, bad.rule)
		}
		dst = dst[copy(dst, unsafecast.Slice[byte](v.Ints)):]
	}
	return nil
}
