package input

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/txlog/schema"
)

// maxParquetFaults is where counting bad values stops, since each one restarts the reader.
const maxParquetFaults = 100

// Parquet returns the file if src is uncompressed Parquet with exactly these columns and
// types, in any order, so that its row groups can be copied. Otherwise it returns nil.
func Parquet(src Source, fields schema.Schema) *parquetio.File {
	var magic [4]byte
	if _, err := src.Data.ReadAt(magic[:], 0); err != nil || string(magic[:]) != "PAR1" || src.BadRows().Count() > 0 || src.hasContext() {
		return nil
	}
	var f *parquetFile
	err := withFile(src, nil, func(opened *file) error {
		f, _ = opened.format.(*parquetFile)
		return nil
	})
	if err != nil || f == nil || len(f.stored) != len(fields) || len(f.Durations()) > 0 {
		return nil
	}
	stored, index := f.stored, indexFields(f.stored)
	for _, want := range fields {
		if i := index.find(want.Name); i < 0 || stored[i].Name != want.Name || !stored[i].Type.Equal(want.Type) {
			return nil
		}
	}
	return f.File
}

type parquetFile struct {
	*parquetio.File
	stored schema.Schema
}

func openParquet(f *file) (format, error) {
	data, err := f.randomAccess()
	if err != nil {
		return nil, err
	}
	p := new(parquetFile)
	if p.File, err = parquetio.Open(data, data.Size()); err == nil {
		p.stored, err = p.Schema()
	}
	if err != nil {
		return nil, refusal.New(refusal.Fault{Rule: err.Error()})
	}
	if fault := findRepeat(p.stored, ""); fault != nil {
		return nil, refusal.New(*fault)
	}
	return p, f.reserve(p.Memory())
}

// findRepeat looks at every depth for names that differ only by case.
func findRepeat(fields schema.Schema, path string) *refusal.Fault {
	seen := make(map[string]bool, len(fields))
	for _, f := range fields {
		if seen[foldName(f.Name)] {
			return repeatedName(joinPath(path, f.Name))
		}
		seen[foldName(f.Name)] = true
		if fault := findRepeat(f.Type.Fields, joinPath(path, f.Name)); fault != nil {
			return fault
		}
	}
	return nil
}

func (p *parquetFile) hasRows(fieldIndex) (bool, error) { return p.NumRows() > 0, nil }

func (p *parquetFile) infer(_ context.Context, in *inference) error {
	in.declared = union(in.declared, Nullable(p.without(p.UnnamedIndex())), true)
	in.rows, in.given = in.rows+p.NumRows(), in.given+p.NumRows()*int64(slotsOf(p.stored))
	return p.checkDurations(in.existing)
}

// without returns the stored columns but those named.
func (p *parquetFile) without(names []string) schema.Schema {
	return slices.DeleteFunc(slices.Clone(p.stored), func(f schema.Field) bool { return slices.Contains(names, f.Name) })
}

// Nullable returns fields that allow null, except as the key of a map, and have no metadata.
func Nullable(fields schema.Schema) (relaxed schema.Schema) {
	for _, f := range fields {
		if f.Type.Fields = Nullable(f.Type.Fields); f.Type.Kind == schema.Map {
			f.Type.Fields[0].Nullable = false
		}
		relaxed = append(relaxed, schema.Field{Name: f.Name, Type: f.Type, Nullable: true})
	}
	return relaxed
}

func (p *parquetFile) read(l *load) error {
	r := parquetReader{parquetFile: p, load: l}
	stored := indexFields(p.stored)
	for i, f := range l.Schema {
		if at := stored.find(f.Name); at >= 0 {
			f.Name = p.stored[at].Name
			r.wanted, r.columns = append(r.wanted, f), append(r.columns, i)
		}
	}
	index := slices.DeleteFunc(p.UnnamedIndex(), func(name string) bool { return l.Schema.Index(name) >= 0 || stored.find(name) < 0 })
	for _, name := range index {
		l.note("skipped %s, an index without a name; to keep it, name it in pandas", name)
	}
	if reportUnknown(l, p.without(index), l.Schema, ""); l.unknown.Load() {
		return nil
	}
	if err := p.checkDurations(l.Schema); err != nil {
		return err
	}
	for _, d := range p.Durations() {
		l.note("column %q: read a duration as its count of %s", d.Column, d.Unit)
	}
	err := r.readRows(0, p.NumRows())
	if _, ok := errors.AsType[*parquetio.TypeError](err); ok {
		r.reportTypes()
		return nil
	}
	if err != nil && l.visitErr == nil && l.ctx.Err() == nil {
		return refusal.New(refusal.Fault{Rule: err.Error()})
	}
	return err
}

func reportUnknown(l *load, stored, table schema.Schema, path string) {
	index := indexFields(table)
	for _, f := range stored {
		if i := index.find(f.Name); i < 0 || path != "" && table.Index(f.Name) < 0 {
			l.fault(0, unknownColumn(joinPath(path, f.Name), f.Name, table))
		} else if t := table[i].Type; t.Kind == f.Type.Kind {
			reportUnknown(l, f.Type.Fields, t.Fields, joinPath(path, f.Name))
		}
	}
}

// parquetReader is the state of one read.
type parquetReader struct {
	*parquetFile
	load     *load
	wanted   schema.Schema // the table's columns that the file has
	columns  []int         // where each is in the table
	faults   int
	truncate bool // times beyond microseconds, from the first that has such digits
	out      batch.Batch
}

// reportTypes records a fault for each column whose type is of another family.
func (r *parquetReader) reportTypes() {
	for i := range r.wanted {
		reader, err := r.Read(parquetio.ReadOptions{Schema: r.wanted[i : i+1], Exact: true})
		if wrong, ok := errors.AsType[*parquetio.TypeError](err); ok {
			fault := mismatch(wrong.Stored, wrong.Wanted)
			fault.Column = wrong.Column
			r.load.fault(0, fault)
		} else if err != nil {
			r.load.fault(0, &refusal.Fault{Column: r.wanted[i].Name, Rule: err.Error()})
		} else {
			reader.Close()
		}
	}
}

// readRows delivers the good rows from one position up to another, and records the bad.
func (r *parquetReader) readRows(from, to int64) error {
	for {
		reached, err := r.readUntilFault(from, to)
		bad, ok := errors.AsType[*parquetio.ValueError](err)
		if !ok || r.load.visitErr != nil {
			return err
		}
		fault := &refusal.Fault{Kind: refusal.WrongType, Column: bad.Column, Value: bad.Value, Rule: bad.Rule}
		if bad.Rule == parquetio.RuleNanoseconds {
			if r.load.file.settings.TruncateNanoseconds && !r.truncate {
				r.load.note(truncatedNanoseconds[0], truncatedNanoseconds[1])
				r.truncate, from = true, reached
				continue
			}
			fault.Kind, fault.Remedy = refusal.Other, nanosecondsRemedy
		}
		r.load.fault(bad.Row+1, fault)
		if r.faults++; r.faults >= maxParquetFaults || bad.Row < reached || bad.Row >= to {
			return fmt.Errorf("reading stopped after %d bad values, and there may be more", r.faults)
		}
		if reached < bad.Row {
			if err := r.readRows(reached, bad.Row); err != nil {
				return err
			}
		}
		if from = bad.Row + 1; from == to {
			return nil
		}
	}
}

func (r *parquetReader) readUntilFault(from, to int64) (reached int64, err error) {
	fields, opts := r.load.Schema, parquetio.ReadOptions{Schema: r.wanted, SkipRows: from, MaxRows: to - from, Exact: true, TruncateTimes: r.truncate}
	opts.Budgeted = true
	if slots := slotsOf(fields); slots > slotsOf(r.wanted) { // the columns that the file lacks take memory too
		opts.BatchRows = min(max(batchValues/slots, 1), parquetio.DefaultBatchRows)
	}
	err = r.Each(r.load.ctx, opts, func(b *batch.Batch, _ int64) error {
		r.out = batch.Batch{Schema: fields, Columns: append(r.out.Columns[:0], make([]*batch.Column, len(fields))...), Len: b.Len}
		for i, column := range r.columns {
			r.out.Columns[column] = b.Columns[i]
		}
		if err := r.load.emit(&Chunk{Batch: &r.out, firstLine: from + 1}); err != nil {
			return err
		}
		from += int64(b.Len)
		return nil
	})
	return from, err
}
