package change

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/definition"
	"github.com/deltafs/deltafs/internal/expr"
	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/internal/write"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

var missingFromWholeRow = refusal.Fault{
	Rule:   "the column is missing, and an upsert replaces whole rows",
	Remedy: "give every column that is not generated, as null if it has no value; to set only some, use update/ or --update",
}

// loadInput is the files of a load. An upsert reads them once for their keys and
// their faults, and once more to store them, so that only the keys stay in memory.
type loadInput struct {
	write.Pending
	opts      LoadOptions
	draft     *definition.Draft // the table, once the files are in it
	fields    schema.Schema     // the columns that the files may have
	rules     *rules.Enforcer
	condition *expr.Expr // for ReplaceWhere, which has no keys
	keys      *keySet

	total     int64        // rows
	lines     []int64      // for each key
	firstKeys []int        // for each source
	changes   []keyChange  // for each key, under ApplyKeys
	updates   []*newValues // for each column, under UpdateKeys; nil if it is not set

	// Of the latest read:
	rows   int64 // before the current chunk
	warned int   // one past the last source whose missing columns were reported
	notes  *input.Notes
}

// newLoadInput returns nil if there is nothing to load. snap is nil if there is no table.
func newLoadInput(ctx context.Context, t *table.Table, snap *txlog.Snapshot, pending write.Pending, opts LoadOptions) (*loadInput, error) {
	var extra schema.Schema
	if opts.Mode == ApplyKeys {
		extra = changeFields
	}
	for _, f := range extra {
		if snap != nil && snap.Schema().Index(f.Name) >= 0 {
			return nil, refusal.New(refusal.Fault{Column: f.Name, Rule: "changes cannot be applied to a table that has this column itself"})
		}
	}
	d, err := write.Plan(ctx, t, snap, pending.Sources, extra, opts.AppendOptions)
	if err != nil || d == nil {
		return nil, opts.fitRemedies(err)
	}
	in := &loadInput{Pending: pending, opts: opts, draft: d, fields: slices.Concat(d.Schema, extra), updates: make([]*newValues, len(d.Schema))}
	if in.rules, err = rules.ForShape(ctx, t, snap, d.Shape); err != nil {
		return nil, err
	}
	if opts.Mode == ReplaceWhere {
		in.condition, err = expr.CompileCondition(opts.Where, d.Schema)
	} else {
		in.keys, err = newKeySet(ctx, d.Schema, opts.Keys)
	}
	if err != nil {
		return nil, err
	}
	return in, nil
}

// read passes on the chunks of every source, and returns all their faults together.
func (in *loadInput) read(ctx context.Context, p *progress, visit func(source int, chunk *input.Chunk, report rules.Reporter) error) error {
	var faults refusal.Faults
	in.rows, in.warned, in.notes = 0, 0, new(input.Notes)
	for i, src := range in.Sources {
		advance := p.part(src.Size)
		opts := input.Options{Schema: in.fields, Properties: in.draft.Properties, Progress: advance, Faults: &faults, Notes: in.notes}
		_, err := input.Read(ctx, src, opts, func(chunk *input.Chunk) error {
			defer func() { in.rows += int64(chunk.Batch.Len) }()
			return visit(i, chunk, func(row int, fault refusal.Fault) {
				if fault.File = src.Name; row >= 0 {
					fault.Line = chunk.Line(row)
				}
				faults.Add(fault)
			})
		})
		// A rejection that is only the list so far does not stop the other sources.
		if r, ok := errors.AsType[*refusal.Error](err); err != nil && (!ok || r.Detail != "" || r.Total != faults.Total()) {
			return in.opts.fitRemedies(err)
		}
		advance(1, 1)
	}
	return in.opts.fitRemedies(faults.Err())
}

// fitRemedies takes back advice that suits only input of whole rows.
func (opts LoadOptions) fitRemedies(err error) error {
	if r, ok := errors.AsType[*refusal.Error](err); ok {
		for i, fault := range r.Faults {
			switch mode := opts.Mode; {
			case fault.Kind == refusal.UnknownColumn && mode == DeleteKeys:
				r.Faults[i].Remedy = "leave it out: a delete needs only the keys, under a header that names them"
			case fault.Kind == refusal.NoHeader && (mode == DeleteKeys || mode == UpdateKeys):
				r.Faults[i].Remedy = "add a header that names the file's columns, with " + strings.Join(opts.Keys, ", ")
			}
		}
	}
	return err
}

func (in *loadInput) bytes() (size int64) {
	for _, src := range in.Sources {
		size += src.Size
	}
	return size
}

// index collects the keys, and refuses input that breaks a rule.
func (in *loadInput) index(ctx context.Context, p *progress) error {
	return in.read(ctx, p, func(source int, chunk *input.Chunk, report rules.Reporter) (err error) {
		for len(in.firstKeys) <= source {
			in.firstKeys = append(in.firstKeys, len(in.lines))
		}
		b := chunk.Batch
		if in.opts.Mode == UpsertKeys {
			if !in.checkColumns(source, chunk, in.isRequired, missingFromWholeRow, report) {
				return nil
			}
			if b, err = in.rules.Apply(b, chunk.Missing, report); err != nil {
				return err
			}
		} else if !in.checkColumns(source, chunk, in.saysWhatToChange, refusal.Fault{
			Rule: "the column is missing, and without it the change cannot be made", Remedy: "give it in every row",
		}, report) {
			return nil
		}
		padded, err := in.keys.padded(b)
		if err != nil {
			return err
		}
		in.addKeys(source, chunk, padded, report)
		size := keyChangeBytes * len(in.changes)
		for _, v := range in.updates {
			if v != nil {
				size += v.values.MemorySize() + len(v.given)
			}
		}
		return in.keys.checkSize(size)
	})
}

func (in *loadInput) isKey(column int) bool {
	return in.keys != nil && slices.Contains(in.keys.columns, column)
}

// saysWhatToChange reports whether a column is a key, or the type of a change.
func (in *loadInput) saysWhatToChange(column int) bool {
	return in.isKey(column) || column == len(in.draft.Schema)
}

// isRequired reports whether a whole row must give a column. One that is left out
// would silently erase the values that the table has.
func (in *loadInput) isRequired(column int) bool {
	isIdentity, _ := in.rules.Identity(column)
	return in.draft.Base != nil && !isIdentity && !in.rules.Generated(column) && in.fields[column].Type.Kind != schema.Void &&
		column < len(in.draft.Base.Schema())
}

// lacks reports whether a row leaves a column out, as opposed to giving it as null.
func lacks(chunk *input.Chunk, column, row int) bool {
	return chunk.Batch.Columns[column] == nil || chunk.Missing != nil && row < len(chunk.Missing[column]) && chunk.Missing[column][row]
}

// checkColumns reports the fault for each needed column that a file or a row
// leaves out, and returns whether the chunk has all those columns.
func (in *loadInput) checkColumns(source int, chunk *input.Chunk, needed func(column int) bool, fault refusal.Fault, report rules.Reporter) bool {
	complete, first := true, in.warned <= source
	in.warned = source + 1
	for i, c := range chunk.Batch.Columns {
		if !needed(i) {
			continue
		}
		fault.Column = in.fields[i].Name
		if complete = complete && c != nil; chunk.Missing == nil {
			if c == nil && first {
				report(-1, fault)
			}
			continue
		}
		for row := range chunk.Batch.Len {
			if lacks(chunk, i, row) {
				report(row, fault)
			}
		}
	}
	return complete
}

// addKeys takes the keys from b, which is the chunk as its keys compare.
func (in *loadInput) addKeys(source int, chunk *input.Chunk, b *batch.Batch, report rules.Reporter) {
	var hash uint32
	var buf []byte
	for row := range b.Len {
		if column := in.nullKey(chunk, b, row); column >= 0 {
			report(row, refusal.Fault{Column: in.fields[column].Name, Rule: "a key cannot be null", Remedy: "give every row a key"})
			continue
		}
		hash, buf = in.keys.hash(buf, b, row)
		earlier := in.keys.insert(hash, b, row)
		if earlier < 0 {
			in.lines = append(in.lines, chunk.Line(row))
		}
		switch mode := in.opts.Mode; {
		case mode == ApplyKeys:
			in.addChange(chunk, row, earlier, report)
		case earlier >= 0 && mode != DeleteKeys:
			report(row, in.duplicate(earlier, source))
		case mode == UpdateKeys:
			in.keepValues(chunk, row)
		}
	}
}

// nullKey returns a key column that is null in a row, or -1.
func (in *loadInput) nullKey(chunk *input.Chunk, b *batch.Batch, row int) int {
	for _, column := range in.keys.columns {
		given, stored := chunk.Batch.Columns[column], b.Columns[column]
		switch {
		case stored == nil || stored.IsNull(row):
		case in.rules.Generated(column):
			continue
		case given == nil || given.IsNull(row): // the rules number the rows whose identity is null
		case given.Layout() == batch.LayoutBytes && len(given.BytesAt(row)) == 0 && in.draft.IsPartition(in.fields[column].Name):
		default:
			continue
		}
		return column
	}
	return -1
}

// locate adds to a fault the file and line of the first row with a key.
func (in *loadInput) locate(key int, fault refusal.Fault) refusal.Fault {
	fault.File, fault.Line = in.Sources[in.sourceOf(key)].Name, in.lines[key]
	return fault
}

func (in *loadInput) sourceOf(key int) int { return sort.SearchInts(in.firstKeys, key+1) - 1 }

func (in *loadInput) duplicate(earlier, source int) refusal.Fault {
	place := fmt.Sprintf("line %d", in.lines[earlier])
	if other := in.sourceOf(earlier); other != source {
		place += " of " + in.Sources[other].Name
	}
	fault := refusal.Fault{Rule: "duplicate key: " + place + " has it too", Remedy: "keep one row for each key"}
	fault.Column, fault.Value = in.keys.show(earlier)
	return fault
}
