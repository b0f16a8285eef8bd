package rowview

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/codec/csv"
	"github.com/deltafs/deltafs/internal/codec/fixed"
	"github.com/deltafs/deltafs/internal/codec/jsonl"
	"github.com/deltafs/deltafs/internal/codec/xlsx"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/viewdef"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// rowGroupBytes bounds the memory that rendering Parquet takes, and the wait for its first byte.
const rowGroupBytes = 8 << 20

// Layout says how a view's rows are written.
type Layout struct {
	Format  string        // csv, tsv, jsonl, parquet or xlsx; in a named view, also fixed
	Dialect codec.Dialect // of csv and tsv

	named *viewdef.Output // nil unless it is a named view
}

type encoder interface {
	Write(*batch.Batch) error
	Close() error
}

// newLayout takes the dialect from the properties of snap.
func newLayout(name string, snap *txlog.Snapshot) (l Layout, err error) {
	l.Format = name
	switch name {
	case "csv", "tsv":
		l.Dialect, err = codec.ParseDialect(snap.Metadata().Configuration)
		if name == "tsv" {
			l.Dialect.Delimiter = '\t'
		}
	case "jsonl", "parquet", "xlsx":
	default:
		err = fmt.Errorf("unknown format %q: want csv, tsv, jsonl, parquet or xlsx", name)
	}
	return l, err
}

func (l Layout) key() string {
	if l.named != nil {
		return digest(renderVersion, l.named.Key)
	}
	return digest(renderVersion, l.Format, l.Dialect.Key())
}

// isText reports whether the outputs of several encoders can be joined.
func (l Layout) isText() bool { return l.Format != "parquet" && l.Format != "xlsx" }

// writeHeader writes what comes before the output of a text format's encoders.
func (l Layout) writeHeader(w io.Writer, columns schema.Schema) error {
	if l.Format == "fixed" && l.Dialect.Header {
		return writeFixedHeader(w, l.named)
	}
	if l.Format != "csv" && l.Format != "tsv" {
		return nil
	}
	e := csv.NewEncoder(w, l.shown(columns).Names(), l.Dialect)
	if err := e.WriteStart(); err != nil {
		return err
	}
	return e.Close()
}

// encode writes the rows that produce emits. After an error it leaves the file unfinished.
func (l Layout) encode(ctx context.Context, w io.Writer, columns schema.Schema, produce func(emitFunc) error) error {
	e, err := l.newEncoder(w, l.shown(columns))
	if err != nil {
		return err
	}
	hold, need := parallel.NewHold(ctx), encoderMemory(e)
	defer hold.Release()
	if l.named != nil {
		e = namedEncoder{e, l.named.Name, l.named.Converter()}
	}
	err = produce(func(b *batch.Batch) error {
		if err := cmp.Or(ctx.Err(), hold.Raise(need(int64(b.MemorySize())))); err != nil {
			return err
		}
		return e.Write(b)
	})
	if err != nil {
		return err
	}
	return e.Close()
}

// encoderMemory returns a function that tells how much memory e takes with one more batch of some size.
func encoderMemory(e encoder) func(batchBytes int64) int64 {
	p, ok := e.(parquetEncoder)
	if !ok { // text holds a row at a time, which may be all of a batch
		return func(batchBytes int64) int64 { return 2*codec.BlockSize + 2*batchBytes }
	}
	columns, total := parquetio.SchemaMemory(p.columns), int64(0)
	return func(batchBytes int64) int64 {
		total += batchBytes
		return columns + p.FooterMemory() + parquetio.WriterMemory(min(total, rowGroupBytes), batchBytes)
	}
}

func (l Layout) newEncoder(w io.Writer, columns schema.Schema) (encoder, error) {
	switch l.Format {
	case "fixed":
		return fixed.NewEncoder(w, l.named.Fixed, l.named.Numeric), nil
	case "jsonl":
		return jsonl.NewEncoder(w, columns.Names())
	case "xlsx":
		return xlsx.NewEncoder(w, columns)
	case "parquet":
		writer, err := parquetio.NewWriter(w, columns, parquetio.WriteOptions{RowGroupBytes: rowGroupBytes, KeepVoid: true})
		return parquetEncoder{writer, columns}, err
	}
	e := csv.NewEncoder(w, columns.Names(), l.Dialect)
	if l.named != nil {
		e.Spelled = l.named.Spelled
	}
	return e, nil
}

// parquetEncoder refuses the changes of a column whose type was replaced, which other formats can show.
type parquetEncoder struct {
	*parquetio.Writer
	columns schema.Schema
}

func (e parquetEncoder) Write(b *batch.Batch) error {
	for i, c := range b.Columns {
		if f := e.columns[i]; !c.Type.Equal(f.Type) {
			return fmt.Errorf("column %q has been both %s and %s, which one Parquet file cannot hold; use csv or jsonl", f.Name, c.Type, f.Type)
		}
	}
	return e.Writer.Write(b)
}
