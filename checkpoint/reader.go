package checkpoint

import (
	"context"
	"errors"
	"io"
	"runtime"
	"slices"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/filestats"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

const (
	// batchRows is the number of actions decoded or encoded at a time.
	batchRows = 2048
	// minPieceRows is the fewest rows worth a goroutine of their own.
	minPieceRows = 32 << 10
)

// Reader decodes Parquet checkpoints for a [txlog.Log]. Its zero value is ready to use.
type Reader struct{}

var _ txlog.CheckpointReader = Reader{}

// ReadCheckpoint implements [txlog.CheckpointReader], on all cores. Statistics
// that are stored only as a struct come out as JSON.
func (Reader) ReadCheckpoint(ctx context.Context, file io.ReaderAt, size int64, apply func(*txlog.Actions)) error {
	f, err := parquetio.Open(file, size)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc([]schema.Field{addColumn, removeColumn, metadataColumn, protocolColumn, sidecarColumn},
		func(action schema.Field) bool { return f.Has(action.Name) }) {
		return errors.New("the file has none of a checkpoint's columns")
	}
	r := &fileReader{file: f, apply: apply, parsedStats: parsedStatsField(f)}
	cores := int64(runtime.GOMAXPROCS(0))
	step := max(minPieceRows, (f.NumRows()+cores-1)/cores)
	group, ctx := parallel.WithContext(ctx)
	for start := int64(0); start < f.NumRows(); start += step {
		group.Go(func() error { return r.readPiece(ctx, rows{start, min(start+step, f.NumRows())}) })
	}
	return group.Wait()
}

// rows is a range of a file's rows.
type rows struct{ from, to int64 }

type fileReader struct {
	file        *parquetio.File
	apply       func(*txlog.Actions)
	parsedStats []schema.Field // add.stats_parsed, if the file has it
	partitions  partitionSet
}

// readPiece decodes the actions in some rows. Actions other than add are few and
// usually adjacent, so one field of each shows which rows to decode in full.
func (r *fileReader) readPiece(ctx context.Context, piece rows) error {
	d := &decoder{partitions: &r.partitions}
	var present []actionKind
	var keys schema.Schema
	for _, kind := range rareKinds {
		if r.file.Has(kind.column.Name) {
			present, keys = append(present, kind), append(keys, withFields(kind.column, kind.column.Type.Fields[0]))
		}
	}
	spans, err := r.locate(ctx, keys, piece)
	if err != nil {
		return err
	}
	for i, kind := range present {
		err := r.scan(ctx, schema.Schema{kind.column}, spans[i], func(b *batch.Batch, _ int64) error {
			return r.decode(d, b.Columns[0], kind.decode)
		})
		if err != nil {
			return err
		}
	}
	return r.readAdds(ctx, d, piece)
}

// locate returns, for each column, the range of rows outside which it is null.
func (r *fileReader) locate(ctx context.Context, columns schema.Schema, piece rows) ([]rows, error) {
	spans := make([]rows, len(columns))
	return spans, r.scan(ctx, columns, piece, func(b *batch.Batch, position int64) error {
		for i, c := range b.Columns {
			first := 0
			if len(c.Nulls) > 0 {
				first = slices.Index(c.Nulls, false)
			}
			if first < 0 {
				continue
			}
			last := b.Len - 1
			for c.IsNull(last) {
				last--
			}
			if spans[i].to == 0 {
				spans[i].from = position + int64(first)
			}
			spans[i].to = position + int64(last) + 1
		}
		return nil
	})
}

// readAdds decodes stats_parsed, which may be hundreds of columns, only from
// the first file that has no JSON statistics.
func (r *fileReader) readAdds(ctx context.Context, d *decoder, piece rows) error {
	parsed, err := r.holdsParsedStats(ctx, piece)
	if err != nil {
		return err
	}
	errNeedParsed := errors.New("statistics are stored only as a struct")
	stats := addColumn.Type.Fields.Index("stats")
	err = r.scan(ctx, schema.Schema{addColumn}, piece, func(b *batch.Batch, position int64) error {
		adds := b.Columns[0]
		for row := 0; parsed && row < b.Len; row++ {
			if !adds.IsNull(row) && adds.Children[stats].IsNull(row) {
				piece.from = position
				return errNeedParsed
			}
		}
		return r.decode(d, adds, (*decoder).add)
	})
	if !errors.Is(err, errNeedParsed) {
		return err
	}
	wide := withFields(addColumn, slices.Concat(addColumn.Type.Fields, r.parsedStats)...)
	return r.scan(ctx, schema.Schema{wide}, piece, func(b *batch.Batch, _ int64) error {
		return r.decode(d, b.Columns[0], (*decoder).add)
	})
}

// holdsParsedStats reports whether any row has stats_parsed, from the levels of one of its columns.
func (r *fileReader) holdsParsedStats(ctx context.Context, piece rows) (held bool, err error) {
	if r.parsedStats == nil {
		return false, nil
	}
	shell := withFields(addColumn, withFields(r.parsedStats[0]))
	err = r.scan(ctx, schema.Schema{shell}, piece, func(b *batch.Batch, _ int64) error {
		nulls := b.Columns[0].Children[0].Nulls
		held = held || len(nulls) == 0 || slices.Contains(nulls, false)
		return nil
	})
	return held, err
}

func (r *fileReader) decode(d *decoder, actions *batch.Column, decode decodeFunc) error {
	d.out = &txlog.Actions{}
	for row := range actions.Len {
		if actions.IsNull(row) {
			continue
		}
		if err := decode(d, actions.Children, row); err != nil {
			return err
		}
	}
	r.apply(d.out)
	return nil
}

func (r *fileReader) scan(ctx context.Context, columns schema.Schema, span rows, visit func(b *batch.Batch, position int64) error) error {
	if span.from == span.to {
		return nil
	}
	opts := parquetio.ReadOptions{Schema: columns, SkipRows: span.from, MaxRows: span.to - span.from, BatchRows: batchRows}
	return r.file.Each(ctx, opts, visit)
}

// parsedStatsField returns the usable part of a file's add.stats_parsed, or nil.
func parsedStatsField(f *parquetio.File) []schema.Field {
	columns, err := f.Schema()
	add := columns.Index(addColumn.Name)
	if err != nil || add < 0 {
		return nil
	}
	fields := columns[add].Type.Fields
	if i := fields.Index(parsedStatsName); i >= 0 {
		return filestats.Usable(fields[i : i+1])
	}
	return nil
}
