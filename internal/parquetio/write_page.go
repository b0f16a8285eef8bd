package parquetio

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// v1Dictionary is how version 1 of the format, which all readers know, names dictionary encoding.
const v1Dictionary = format.PlainDictionary //nolint:staticcheck // deprecated only in version 2

type outPageHeader struct {
	Type           format.PageType                          `thrift:"1,required"`
	PlainSize      int32                                    `thrift:"2,required"`
	CompressedSize int32                                    `thrift:"3,required"`
	Data           thrift.Null[outDataHeader]               `thrift:"5,optional"`
	Dictionary     thrift.Null[format.DictionaryPageHeader] `thrift:"7,optional"`
}

type outDataHeader struct {
	NumValues   int32           `thrift:"1,required"`
	Encoding    format.Encoding `thrift:"2,required"`
	DefEncoding format.Encoding `thrift:"3,required"`
	RepEncoding format.Encoding `thrift:"4,required"`
}

// pageEncoder holds the scratch space in which pages are encoded and compressed.
// What it returns is valid until its next use.
type pageEncoder struct {
	indexes          []int32
	runs, body, page []byte
	header           bytes.Buffer
	thrift           *thrift.Encoder
}

var (
	pageEncoders = sync.Pool{New: func() any {
		e := new(pageEncoder)
		e.thrift = thrift.NewEncoder(new(thrift.CompactProtocol).NewWriter(&e.header))
		return e
	}}
	outZstd zstd.Codec
)

// levels starts the body of a version 1 data page.
func (e *pageEncoder) levels(leaf *outLeaf, p *outPage) error {
	e.body = e.body[:0]
	if err := e.appendLevels(p.reps, leaf.maxRep); err != nil {
		return err
	}
	if p.nulls > 0 || leaf.maxDef == 0 {
		return e.appendLevels(p.defs, leaf.maxDef)
	}
	e.runs = append(binary.AppendUvarint(e.runs[:0], uint64(p.count)<<1), leaf.maxDef)
	e.appendRuns()
	return nil
}

func (e *pageEncoder) appendLevels(levels []uint8, highest uint8) (err error) {
	if highest == 0 {
		return nil
	}
	encoding := rle.Encoding{BitWidth: bits.Len8(highest)}
	e.runs, err = encoding.EncodeLevels(e.runs, levels)
	e.appendRuns()
	return err
}

func (e *pageEncoder) appendRuns() {
	e.body = append(binary.LittleEndian.AppendUint32(e.body, uint32(len(e.runs))), e.runs...)
}

// plainBody returns the uncompressed page for p.
func (e *pageEncoder) plainBody(leaf *outLeaf, p *outPage) ([]byte, error) {
	if err := e.levels(leaf, p); err != nil {
		return nil, err
	}
	if leaf.physical != format.Boolean {
		e.body = append(e.body, p.values...)
		return e.body, nil
	}
	for group := range slices.Chunk(p.values, 8) {
		var eight [8]byte
		copy(eight[:], group)
		// The product gathers the low bit of each byte in its top byte.
		e.body = append(e.body, byte(binary.LittleEndian.Uint64(eight[:])*0x0102040810204080>>56))
	}
	return e.body, nil
}

// indexedBody returns the uncompressed page that has p's levels and, for
// values, indexes into a dictionary of so many entries.
func (e *pageEncoder) indexedBody(leaf *outLeaf, p *outPage, indexes []int32, entries int) (body []byte, err error) {
	if err := e.levels(leaf, p); err != nil {
		return nil, err
	}
	encoding := rle.Encoding{BitWidth: indexWidth(entries)}
	e.runs, err = encoding.EncodeInt32(e.runs, indexes)
	e.body = append(append(e.body, byte(encoding.BitWidth)), e.runs...)
	return e.body, err
}

// outPages compresses the pages of one chunk, and describes the chunk.
type outPages struct {
	chunk outChunk
	// literal is how many more pages to leave uncompressed inside their Snappy
	// framing, since the last try saved little.
	literal int
	// poor is set if Snappy saved little of the last whole page that it was given.
	poor bool
}

func newOutPages(leaf *outLeaf, codec format.CompressionCodec) outPages {
	return outPages{chunk: outChunk{
		Type: leaf.physical, Path: leaf.storedPath, Codec: codec, Encodings: []format.Encoding{format.RLE},
	}}
}

// data returns the header and the compressed bytes of a data page.
func (o *outPages) data(e *pageEncoder, body []byte, count int, encoding format.Encoding) (header, data []byte, err error) {
	if e.page, err = o.compress(e.page, body); err != nil {
		return nil, nil, err
	}
	return o.compressed(e, e.page, len(body), count, encoding)
}

// compressed is like data, for a body that is compressed already.
func (o *outPages) compressed(e *pageEncoder, body []byte, plainSize, count int, encoding format.Encoding) (header, data []byte, err error) {
	header, err = o.dataHeader(e, plainSize, len(body), count, encoding)
	return header, body, err
}

// dataHeader adds a data page of these sizes to the chunk, and returns its header.
func (o *outPages) dataHeader(e *pageEncoder, plainSize, size, count int, encoding format.Encoding) ([]byte, error) {
	o.chunk.NumValues += int64(count)
	return o.header(e, encoding, outPageHeader{
		Type: format.DataPage, PlainSize: int32(plainSize), CompressedSize: int32(size),
		Data: thrift.New(outDataHeader{NumValues: int32(count), Encoding: encoding, DefEncoding: format.RLE, RepEncoding: format.RLE}),
	})
}

// dictionary is like data, for the page that goes first in the chunk.
func (o *outPages) dictionary(e *pageEncoder, body []byte, entries int) (header, data []byte, err error) {
	o.literal = 0
	if e.page, err = o.compress(e.page, body); err != nil {
		return nil, nil, err
	}
	header, err = o.dictionaryHeader(e, len(body), len(e.page), entries)
	o.literal, o.poor = 0, false
	return header, e.page, err
}

// dictionaryHeader is like dataHeader, for the dictionary page.
func (o *outPages) dictionaryHeader(e *pageEncoder, plainSize, size, entries int) ([]byte, error) {
	header, err := o.header(e, v1Dictionary, outPageHeader{
		Type: format.DictionaryPage, PlainSize: int32(plainSize), CompressedSize: int32(size),
		Dictionary: thrift.New(format.DictionaryPageHeader{NumValues: int32(entries), Encoding: v1Dictionary}),
	})
	o.chunk.DataOffset = int64(len(header) + size)
	return header, err
}

func (o *outPages) header(e *pageEncoder, encoding format.Encoding, h outPageHeader) ([]byte, error) {
	e.header.Reset()
	err := e.thrift.Encode(&h)
	o.count(h.Type, encoding, e.header.Len()+int(h.PlainSize), e.header.Len()+int(h.CompressedSize))
	return e.header.Bytes(), err
}

// count adds a page to the chunk's description.
func (o *outPages) count(kind format.PageType, encoding format.Encoding, plainSize, compressedSize int) {
	c := &o.chunk
	c.PlainSize += int64(plainSize)
	c.CompressedSize += int64(compressedSize)
	if !slices.Contains(c.Encodings, encoding) {
		c.Encodings = append(c.Encodings, encoding)
	}
	for i, pages := range c.PageCounts {
		if pages.PageType == kind && pages.Encoding == encoding {
			c.PageCounts[i].Count++
			return
		}
	}
	c.PageCounts = append(c.PageCounts, format.PageEncodingStats{PageType: kind, Encoding: encoding, Count: 1})
}

// Snappy is slowest on data that it barely shrinks. After a page of which it
// saves less than 1/snappyWorth, the next snappyRest pages go without.
// The page after those is first tried by a sample.
const (
	snappyWorth  = 12
	snappyRest   = 7
	snappySample = 32 << 10
)

func savesLittle(compressed, plain []byte) bool {
	return len(plain) >= 4096 && len(compressed) > len(plain)-len(plain)/snappyWorth
}

// staysLiteral reports whether the page of these plain values goes uncompressed, and if so counts it.
func (o *outPages) staysLiteral(e *pageEncoder, values []byte) bool {
	if !o.poor || len(values) < 2*snappySample || len(values) > maxPageBytes/2 {
		return false
	}
	if o.literal > 0 {
		o.literal--
		return true
	}
	sample := values[len(values)-snappySample:]
	if e.page = s2.EncodeSnappy(e.page[:cap(e.page)], sample); savesLittle(e.page, sample) {
		o.literal = snappyRest
	}
	return o.literal > 0
}

// appendLiteralStart starts a Snappy block whose size bytes, at least one, follow uncompressed.
func appendLiteralStart(dst []byte, size int) []byte {
	const literalWithLongLength = 63 << 2
	dst = append(binary.AppendUvarint(dst, uint64(size)), literalWithLongLength)
	return binary.LittleEndian.AppendUint32(dst, uint32(size-1))
}

func (o *outPages) compress(dst, body []byte) ([]byte, error) {
	if len(body) > maxPageBytes {
		return nil, fmt.Errorf("a row holds more than %d MiB in one column", maxPageBytes>>20)
	}
	if o.chunk.Codec == format.Zstd {
		return outZstd.Encode(dst, body)
	}
	if o.literal > 0 && len(body) > 0 {
		o.literal--
		return append(appendLiteralStart(dst[:0], len(body)), body...), nil
	}
	dst = s2.EncodeSnappy(dst[:cap(dst)], body)
	if o.poor = savesLittle(dst, body); o.poor {
		o.literal = snappyRest
	}
	return dst, nil
}
