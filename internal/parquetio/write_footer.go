package parquetio

import (
	"encoding/binary"
	"fmt"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// outCreator has the form that parquet-mr needs before it trusts statistics.
const outCreator = "deltafs version 1.0.0"

// These structs stand in for those of package format, which always writes a
// null count, and so would declare a chunk without statistics free of nulls.

type outFooter struct {
	Version      int32                  `thrift:"1,required"`
	Schema       []format.SchemaElement `thrift:"2,required"`
	NumRows      int64                  `thrift:"3,required"`
	RowGroups    []outRowGroup          `thrift:"4,required"`
	KeyValues    []format.KeyValue      `thrift:"5,optional"`
	CreatedBy    string                 `thrift:"6,optional"`
	ColumnOrders []format.ColumnOrder   `thrift:"7,optional"`
}

type outRowGroup struct {
	Columns        []outColumn `thrift:"1,required"`
	PlainSize      int64       `thrift:"2,required"`
	NumRows        int64       `thrift:"3,required"`
	Offset         int64       `thrift:"5,optional"`
	CompressedSize int64       `thrift:"6,optional"`
}

type outColumn struct {
	Offset int64    `thrift:"2,required"`
	Chunk  outChunk `thrift:"3,required"`
}

// outChunk describes a column chunk. Until addRowGroup places it, DataOffset
// counts from the chunk's start.
type outChunk struct {
	Type             format.Type                `thrift:"1,required"`
	Encodings        []format.Encoding          `thrift:"2,required"`
	Path             []string                   `thrift:"3,required"`
	Codec            format.CompressionCodec    `thrift:"4,required"`
	NumValues        int64                      `thrift:"5,required"`
	PlainSize        int64                      `thrift:"6,required"`
	CompressedSize   int64                      `thrift:"7,required"`
	DataOffset       int64                      `thrift:"9,required"`
	DictionaryOffset int64                      `thrift:"11,optional"`
	Statistics       outStatistics              `thrift:"12,optional"`
	PageCounts       []format.PageEncodingStats `thrift:"13,optional"`
}

type outStatistics struct {
	SignedMax []byte             `thrift:"1,optional"`
	SignedMin []byte             `thrift:"2,optional"`
	Nulls     thrift.Null[int64] `thrift:"3,optional"`
	Max       []byte             `thrift:"5,optional"`
	Min       []byte             `thrift:"6,optional"`
	MaxExact  bool               `thrift:"7,optional"`
	MinExact  bool               `thrift:"8,optional"`
}

// footerBuilder builds the footer of a file whose chunks lie back to back after the magic.
type footerBuilder struct {
	footer outFooter
	end    int64 // of the last chunk
}

func newFooterBuilder(nodes []*outNode, leaves int) footerBuilder {
	orders := make([]format.ColumnOrder, leaves)
	for i := range orders {
		orders[i].Value = &format.TypeDefinedOrder{}
	}
	return footerBuilder{
		footer: outFooter{Version: 1, Schema: outElements(nodes), CreatedBy: outCreator, ColumnOrders: orders},
		end:    int64(len(fileMagic)),
	}
}

func (b *footerBuilder) addRowGroup(rows int64, chunks []outChunk) {
	group := outRowGroup{NumRows: rows, Offset: b.end, Columns: make([]outColumn, len(chunks))}
	for i, chunk := range chunks {
		if chunk.DataOffset > 0 {
			chunk.DictionaryOffset = b.end
		}
		chunk.DataOffset += b.end
		group.Columns[i].Chunk = chunk
		group.PlainSize += chunk.PlainSize
		group.CompressedSize += chunk.CompressedSize
		b.end += chunk.CompressedSize
	}
	b.footer.RowGroups = append(b.footer.RowGroups, group)
	b.footer.NumRows += rows
}

// tail returns the bytes that end the file.
func (b *footerBuilder) tail() ([]byte, error) {
	data, err := thrift.Marshal(new(thrift.CompactProtocol), &b.footer)
	if err != nil {
		return nil, fmt.Errorf("encoding the Parquet footer: %w", err)
	}
	data = binary.LittleEndian.AppendUint32(data, uint32(len(data)))
	return append(data, fileMagic...), nil
}
