package parquetio

import (
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

// thriftParser decodes Parquet's metadata structures. The library allocates
// whatever a list claims to hold and recurses without bound, so each structure
// is walked and measured first.
type thriftParser struct {
	reader  thrift.BytesReader
	decoder *thrift.Decoder
	size    int
	items   int
	chunks  int
	// keysAlone holds where each KeyValue without a value ends. The format allows
	// these and the library does not.
	keysAlone []int
}

// The lists of FileMetaData that need attention.
const (
	thriftSchema         thriftPath = 2
	thriftRowGroups      thriftPath = 4
	thriftFileKeyValues  thriftPath = 5
	thriftChunks                    = thriftRowGroups<<16 | 1
	thriftChunkKeyValues            = (thriftChunks<<16|3)<<16 | 8
)

// thriftPath holds the ids of the fields that lead to a value, 16 bits each.
type thriftPath uint64

func (p thriftPath) field(id int16) thriftPath { return p<<16 | thriftPath(uint16(id)) }

// parse decodes the structure at the start of data into v, which then refers to
// data, and returns its length. If data ends early the error is io.ErrUnexpectedEOF.
func (p *thriftParser) parse(data []byte, v any) (int, error) {
	if p.reader == nil {
		p.reader = new(thrift.CompactProtocol).NewReaderFromBytes(nil)
		p.decoder = thrift.NewDecoder(p.reader)
	}
	p.size, p.items, p.chunks, p.keysAlone = len(data), 0, 0, nil
	p.reader.ResetBytes(data)
	if err := p.walk(thrift.STRUCT, 0, 0); err != nil {
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		return 0, err
	}
	n := p.reader.BytesRead()
	p.reader.ResetBytes(p.withEmptyValues(data[:n]))
	return n, p.decoder.Decode(v)
}

func (p *thriftParser) withEmptyValues(data []byte) []byte {
	if len(p.keysAlone) == 0 {
		return data
	}
	var out []byte
	from := 0
	for _, at := range p.keysAlone {
		out = append(append(out, data[from:at]...), 1<<4|byte(thrift.BINARY), 0) // the next field, of no bytes
		from = at
	}
	return append(out, data[from:]...)
}

func (p *thriftParser) walk(t thrift.Type, path thriftPath, depth int) (err error) {
	if depth > maxThriftDepth {
		return errors.New("it is nested too deeply")
	}
	switch t {
	case thrift.TRUE, thrift.FALSE, thrift.I8:
		_, err = p.reader.ReadInt8()
	case thrift.I16, thrift.I32, thrift.I64:
		_, err = p.reader.ReadInt64()
	case thrift.DOUBLE:
		_, err = p.reader.ReadFloat64()
	case thrift.BINARY:
		_, err = p.reader.ReadBytes()
	case thrift.LIST, thrift.SET:
		err = p.walkList(path, depth)
	case thrift.STRUCT:
		err = p.walkStruct(path, depth)
	default:
		err = fmt.Errorf("it has a field of unknown type %d", t)
	}
	return err
}

func (p *thriftParser) walkStruct(path thriftPath, depth int) error {
	var id int16
	for {
		f, err := p.reader.ReadField()
		if err != nil {
			return err
		}
		if f.Type == thrift.STOP {
			if id == 1 && (path == thriftFileKeyValues || path == thriftChunkKeyValues) {
				p.keysAlone = append(p.keysAlone, p.reader.BytesRead()-1)
			}
			return nil
		}
		if f.Delta {
			f.ID += id
		}
		id = f.ID
		if f.Type == thrift.TRUE || f.Type == thrift.FALSE {
			continue // the header holds the value
		}
		if err := p.walk(f.Type, path.field(id), depth+1); err != nil {
			return err
		}
	}
}

func (p *thriftParser) walkList(path thriftPath, depth int) error {
	list, err := p.reader.ReadList()
	if err != nil {
		return err
	}
	n := int(list.Size)
	p.items += n
	if path == thriftRowGroups || path == thriftChunks {
		p.chunks += n
	}
	switch {
	case n > p.size-p.reader.BytesRead():
		return io.ErrUnexpectedEOF
	case p.chunks > maxFooterChunks:
		return tooLarge("it has more than %d column chunks", maxFooterChunks)
	case p.items > maxFooterItems:
		return tooLarge("its metadata has more than %d entries", maxFooterItems)
	case path == thriftSchema && n > maxSchemaElements:
		return tooLarge("its schema has more than %d elements", maxSchemaElements)
	}
	for range n {
		if err := p.walk(list.Type, path, depth+1); err != nil {
			return err
		}
	}
	return nil
}
