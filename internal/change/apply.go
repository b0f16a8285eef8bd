package change

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/internal/write"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// changeFields follow a table's own columns in a file of changes.
var changeFields = schema.Schema{
	changeTypeField,
	{Name: deltakey.CommitVersion, Type: schema.Type{Kind: schema.Long}, Nullable: true},
	{Name: deltakey.CommitTimestamp, Type: schema.Type{Kind: schema.Timestamp}, Nullable: true},
}

// keyChangeBytes is the size of a keyChange.
const keyChangeBytes = 24

// keyChange is the last change to a key, and so the only one to apply.
type keyChange struct {
	version int64 // or -1, if the row has none
	row     int64 // counted through all the sources
	adds    bool  // it leaves a row, as opposed to none
	// onlyInserted says that no change so far took the key for one that exists.
	onlyInserted bool
}

// follows reports whether c, which comes later in the input, also took place after
// earlier. The rows of a version are in no order: it removes before it adds.
func (c keyChange) follows(earlier keyChange) bool {
	if c.version < 0 || earlier.version < 0 {
		return true
	}
	return c.version > earlier.version || c.version == earlier.version && c.adds
}

// addChange takes a row, whose key is new if earlier is negative, and is otherwise of that number.
func (in *loadInput) addChange(chunk *input.Chunk, row, earlier int, report rules.Reporter) {
	own := len(in.draft.Schema)
	types, versions := chunk.Batch.Columns[own], chunk.Batch.Columns[own+1]
	c := keyChange{version: -1, row: in.rows + int64(row)}
	if versions != nil && !versions.IsNull(row) {
		c.version = versions.Ints[row]
	}
	switch kind := string(types.BytesAt(row)); kind {
	case changeInsert, changePostimage:
		c.adds, c.onlyInserted = true, kind == changeInsert
	case changeDelete, changePreimage:
	default:
		report(row, refusal.Fault{
			Column: deltakey.ChangeType, Value: kind, Rule: "this is not a type of change",
			Remedy: "use insert, delete, update_preimage or update_postimage",
		})
	}
	if earlier < 0 {
		in.changes = append(in.changes, c)
		return
	}
	last := &in.changes[earlier]
	if c.adds && last.adds && c.version >= 0 && c.version == last.version {
		fault := refusal.Fault{
			Rule:   fmt.Sprintf("duplicate key: version %d adds two rows with it", c.version),
			Remedy: "choose key columns that tell the rows apart",
		}
		fault.Column, fault.Value = in.keys.show(earlier)
		report(row, fault)
	}
	onlyInserted := c.onlyInserted && last.onlyInserted
	if c.follows(*last) {
		*last = c
	}
	last.onlyInserted = onlyInserted
}

// leavesRow reports whether the input gives a key a row.
func (in *loadInput) leavesRow(key int) bool {
	return in.opts.Mode != ApplyKeys || in.changes[key].adds
}

// inStoredOrder returns the predecessors, given for each key, of the rows that readStored passes on.
func (in *loadInput) inStoredOrder(predecessors []predecessor) []predecessor {
	if in.opts.Mode != ApplyKeys {
		return predecessors
	}
	var keys []int32
	for key, c := range in.changes {
		if c.adds {
			keys = append(keys, int32(key))
		}
	}
	slices.SortFunc(keys, func(a, b int32) int { return cmp.Compare(in.changes[a].row, in.changes[b].row) })
	ordered := make([]predecessor, len(keys))
	for i, key := range keys {
		ordered[i] = predecessors[key]
	}
	return ordered
}

// readStored passes on the rows to store: of a file of changes, the last for each key.
func (in *loadInput) readStored(ctx context.Context, p *progress, visit func(*input.Chunk, rules.Reporter) error) error {
	if in.opts.Mode != ApplyKeys {
		return in.read(ctx, p, func(_ int, chunk *input.Chunk, report rules.Reporter) error { return visit(chunk, report) })
	}
	stored := roaring64.New()
	for _, c := range in.changes {
		if c.adds {
			stored.Add(uint64(c.row))
		}
	}
	var rows []int32
	return in.read(ctx, p, func(source int, chunk *input.Chunk, report rules.Reporter) error {
		rows = rows[:0]
		for row := range chunk.Batch.Len {
			if stored.Contains(uint64(in.rows) + uint64(row)) {
				rows = append(rows, int32(row))
			}
		}
		if len(rows) == 0 {
			return nil
		}
		picked := chunk.Pick(rows, len(in.draft.Schema))
		reportPicked := func(row int, fault refusal.Fault) {
			if row >= 0 {
				row = int(rows[row])
			}
			report(row, fault)
		}
		if !in.checkColumns(source, picked, in.isRequired, missingFromWholeRow, reportPicked) {
			return nil
		}
		return visit(picked, reportPicked)
	})
}

// reinserted returns a note if the changes insert keys that the table has. Either
// they were applied before, or the keys are not unique in the table that they came from.
func (in *loadInput) reinserted(predecessors []predecessor) []string {
	count := 0
	for key, c := range in.changes {
		if c.onlyInserted && predecessors[key].file != 0 {
			count++
		}
	}
	if count == 0 {
		return nil
	}
	return []string{fmt.Sprintf("inserts replaced the rows of keys that the table already had: %d", count)}
}

var errStopped = errors.New("no more rows are wanted")

// createFromChanges makes a table of the rows that the changes leave.
func (in *loadInput) createFromChanges(ctx context.Context, t *table.Table, opts write.AppendOptions) (commit.Result, error) {
	batches := func(yield func(*batch.Batch, error) bool) {
		err := in.readStored(ctx, &progress{}, func(chunk *input.Chunk, report rules.Reporter) error {
			b, err := in.rules.Apply(chunk.Batch, chunk.Missing, report)
			if err == nil && chunk.Faults.Total() == 0 && !yield(b, nil) {
				return errStopped
			}
			return err
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(nil, err)
		}
	}
	opts.Once, opts.Amend = false, func(tx *txlog.Transaction) {
		write.Describe(tx, in.Sources, in.notes)
		in.Record(tx, nil)
	}
	result, err := write.LoadBatches(ctx, t, batches, func(rows []input.Source) (commit.Result, error) { return write.Append(ctx, t, rows, opts) })
	result.Skipped, result.Notes = in.Skipped, in.notes.List()
	return result, err
}
