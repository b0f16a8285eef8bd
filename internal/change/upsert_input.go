package change

import (
	"context"
	"errors"
	"fmt"
	"sort"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/txlog/schema"
)

// upsertInput is the files of an upsert. They are read once for their keys and
// their faults, and once more to be stored, so that only the keys stay in memory.
type upsertInput struct {
	sources    []input.Source
	schema     schema.Schema
	properties map[string]string
	rules      *rules.Enforcer // nil if there is no table yet

	keys      *keySet
	lines     []int64 // for each key
	firstKeys []int   // for each source
	notes     *input.Notes
}

// read passes on the chunks of every source, and returns all their faults together.
func (in *upsertInput) read(ctx context.Context, p *progress, visit func(source int, chunk *input.Chunk, report rules.Reporter) error) error {
	var faults refusal.Faults
	in.notes = new(input.Notes)
	for i, src := range in.sources {
		advance := p.part(src.Size)
		opts := input.Options{Schema: in.schema, Properties: in.properties, Progress: advance, Faults: &faults, Notes: in.notes}
		_, err := input.Read(ctx, src, opts, func(chunk *input.Chunk) error {
			return visit(i, chunk, func(row int, fault refusal.Fault) {
				if fault.File = src.Name; row >= 0 {
					fault.Line = chunk.Line(row)
				}
				faults.Add(fault)
			})
		})
		// A rejection that is only the list so far does not stop the other sources.
		if r, ok := errors.AsType[*refusal.Error](err); err != nil && (!ok || r.Detail != "" || r.Total != faults.Total()) {
			return err
		}
		advance(1, 1)
	}
	return faults.Err()
}

func (in *upsertInput) bytes() (size int64) {
	for _, src := range in.sources {
		size += src.Size
	}
	return size
}

// index collects the keys, and refuses input that breaks a rule.
func (in *upsertInput) index(ctx context.Context, names []string, p *progress) (err error) {
	if in.keys, err = newKeySet(in.schema, names); err != nil {
		return err
	}
	return in.read(ctx, p, func(source int, chunk *input.Chunk, report rules.Reporter) error {
		first := len(in.firstKeys) <= source
		for len(in.firstKeys) <= source {
			in.firstKeys = append(in.firstKeys, len(in.lines))
		}
		if !in.checkColumns(chunk, first, report) {
			return nil
		}
		b := chunk.Batch
		if in.rules != nil {
			if b, err = in.rules.Apply(b, chunk.Missing, report); err != nil {
				return err
			}
		}
		if b, err = in.keys.padded(b); err != nil {
			return err
		}
		in.addKeys(source, chunk, b, report)
		return in.keys.checkSize()
	})
}

// isComputed reports whether the table gives a column its values from the other columns.
func (in *upsertInput) isComputed(column int) bool {
	return in.rules != nil && in.rules.Generated(column)
}

// isOptional reports whether input may leave a column out.
func (in *upsertInput) isOptional(column int) bool {
	if in.rules == nil || in.isComputed(column) || in.schema[column].Type.Kind == schema.Void {
		return true
	}
	isIdentity, _ := in.rules.Identity(column)
	return isIdentity
}

// checkColumns reports whether a chunk has all the columns that it needs. One
// that is left out would silently erase the values that the table has.
func (in *upsertInput) checkColumns(chunk *input.Chunk, first bool, report rules.Reporter) bool {
	complete := true
	for i, f := range in.schema {
		if in.isOptional(i) {
			continue
		}
		fault := refusal.Fault{
			Column: f.Name, Rule: "the column is missing, and an upsert replaces whole rows",
			Remedy: "give every column that is not generated, as null if it has no value",
		}
		absent := chunk.Batch.Columns[i] == nil
		if complete = complete && !absent; chunk.Missing == nil {
			if absent && first {
				report(-1, fault)
			}
			continue
		}
		for row := range chunk.Batch.Len {
			if absent || row < len(chunk.Missing[i]) && chunk.Missing[i][row] {
				report(row, fault)
			}
		}
	}
	return complete
}

// addKeys takes the keys from b, which is the chunk as the table would store it.
func (in *upsertInput) addKeys(source int, chunk *input.Chunk, b *batch.Batch, report rules.Reporter) {
	var hash uint32
	var buf []byte
rows:
	for row := range b.Len {
		for _, column := range in.keys.columns {
			// The rules number the rows whose identity is null, so look at the input too.
			given, stored := chunk.Batch.Columns[column], b.Columns[column]
			if stored == nil || stored.IsNull(row) || !in.isComputed(column) && (given == nil || given.IsNull(row)) {
				report(row, refusal.Fault{Column: in.schema[column].Name, Rule: "a key cannot be null", Remedy: "give every row a key"})
				continue rows
			}
		}
		hash, buf = in.keys.hash(buf, b, row)
		if earlier := in.keys.insert(hash, b, row); earlier >= 0 {
			report(row, in.duplicate(earlier, source))
		} else {
			in.lines = append(in.lines, chunk.Line(row))
		}
	}
}

func (in *upsertInput) duplicate(earlier, source int) refusal.Fault {
	place := fmt.Sprintf("line %d", in.lines[earlier])
	if other := sort.SearchInts(in.firstKeys, earlier+1) - 1; other != source {
		place += " of " + in.sources[other].Name
	}
	fault := refusal.Fault{Rule: "duplicate key: " + place + " has it too", Remedy: "keep one row for each key"}
	fault.Column, fault.Value = in.keys.show(earlier)
	return fault
}
