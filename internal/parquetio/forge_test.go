package parquetio

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/deltafs/deltafs/internal/testkit"
)

// forged is a file of one row group that a test lays out itself, to get forms
// and faults that no writer at hand produces.
type forged struct {
	rows   int64
	schema []format.SchemaElement // below the root
	top    int32                  // children of the root; zero means one
	chunks [][]forgedPage
	codec  format.CompressionCodec
	footer map[string]string
}

type forgedPage struct {
	header format.PageHeader
	body   []byte
}

func marshalThrift(t testing.TB, v any) []byte {
	t.Helper()
	data, err := thrift.Marshal(new(thrift.CompactProtocol), v)
	testkit.Must(t, err)
	return data
}

func (f forged) bytes(t testing.TB) []byte {
	root := format.SchemaElement{Name: "root", NumChildren: thrift.New(max(f.top, 1))}
	meta := format.FileMetaData{Schema: append([]format.SchemaElement{root}, f.schema...), NumRows: f.rows}
	leaves := slices.DeleteFunc(slices.Clone(f.schema), func(e format.SchemaElement) bool { return !e.Type.Valid })
	data, group := []byte(fileMagic), format.RowGroup{NumRows: f.rows}
	for i, pages := range f.chunks {
		start := int64(len(data))
		for _, p := range pages {
			p.header.CompressedPageSize = int32(len(p.body))
			if p.header.UncompressedPageSize == 0 {
				p.header.UncompressedPageSize = int32(len(p.body))
			}
			data = append(append(data, marshalThrift(t, &p.header)...), p.body...)
		}
		group.Columns = append(group.Columns, format.ColumnChunk{MetaData: format.ColumnMetaData{
			Type: leaves[i].Type.V, Codec: f.codec, NumValues: f.rows, DataPageOffset: start, TotalCompressedSize: int64(len(data)) - start,
		}})
	}
	meta.RowGroups = append(meta.RowGroups, group)
	for key, value := range f.footer {
		meta.KeyValueMetadata = append(meta.KeyValueMetadata, format.KeyValue{Key: key, Value: value})
	}
	return endWithFooter(data, marshalThrift(t, &meta))
}

func endWithFooter(data, footer []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(append(data, footer...), uint32(len(footer))), fileMagic...)
}

func forgeLeaf(name string, r format.FieldRepetitionType, t format.Type, annotation format.LogicalTypeValue) format.SchemaElement {
	return format.SchemaElement{Name: name, RepetitionType: thrift.New(r), Type: thrift.New(t), LogicalType: format.LogicalType{Value: annotation}}
}

func forgeGroup(name string, r format.FieldRepetitionType, children int32, annotation format.LogicalTypeValue) format.SchemaElement {
	return format.SchemaElement{Name: name, RepetitionType: thrift.New(r), NumChildren: thrift.New(children), LogicalType: format.LogicalType{Value: annotation}}
}

// forgeRun is count repeats of a level or an index, in the hybrid encoding.
func forgeRun(count int, value byte) []byte {
	return append(binary.AppendUvarint(nil, uint64(count)<<1), value)
}

func forgePrefixed(data []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(data))), data...)
}

// forgeLevels encodes a string of digits as the levels of a version 1 page.
func forgeLevels(digits string) []byte {
	var runs []byte
	for _, digit := range []byte(digits) {
		runs = append(runs, forgeRun(1, digit-'0')...)
	}
	return forgePrefixed(runs)
}

// forgePlain encodes numbers of a fixed size, and strings.
func forgePlain(values ...any) (data []byte) {
	for _, v := range values {
		if text, ok := v.(string); ok {
			data = append(data, forgePrefixed([]byte(text))...)
		} else {
			data, _ = binary.Append(data, binary.LittleEndian, v)
		}
	}
	return data
}

func forgePage(count int, encoding format.Encoding, parts ...[]byte) forgedPage {
	header := format.DataPageHeader{
		NumValues: int32(count), Encoding: encoding, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
	}
	return forgedPage{format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(header)}, slices.Concat(parts...)}
}

func forgeDictionary(values ...any) forgedPage {
	header := format.DictionaryPageHeader{NumValues: int32(len(values))}
	return forgedPage{format.PageHeader{Type: format.DictionaryPage, DictionaryPageHeader: thrift.New(header)}, forgePlain(values...)}
}

// forgeColumn is a file whose one required column, v, holds the values.
func forgeColumn(t format.Type, annotation format.LogicalTypeValue, values ...any) forged {
	return forged{
		rows:   int64(len(values)),
		schema: []format.SchemaElement{forgeLeaf("v", format.Required, t, annotation)},
		chunks: [][]forgedPage{{forgePage(len(values), format.Plain, forgePlain(values...))}},
	}
}

// forgeNested is a file whose one leaf holds the given levels and 32-bit values.
func forgeNested(rows int64, elements []format.SchemaElement, rep, def string, values ...int32) forged {
	return forged{rows: rows, schema: elements, chunks: [][]forgedPage{{
		forgePage(len(def), format.Plain, forgeLevels(rep), forgeLevels(def), forgePlain(values)),
	}}}
}
