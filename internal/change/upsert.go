package change

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/internal/write"
	"github.com/deltafs/deltafs/txlog"
)

// UpsertOptions say how Upsert matches rows. Package engine describes them.
type UpsertOptions struct {
	Keys     []string
	CommitID string
	Progress func(done, total int64)
}

// Upsert loads the sources in place of the rows that have their keys, and
// creates the table if there is none. Refused input gives a *refusal.Error.
func Upsert(ctx context.Context, t *table.Table, sources []input.Source, opts UpsertOptions) (commit.Result, error) {
	if _, err := t.Log.Latest(ctx); errors.Is(err, txlog.ErrNoTable) {
		if result, err := create(ctx, t, sources, opts); err != nil || result.Committed || result.Version < 0 {
			return result, err
		}
	}
	return run(ctx, t, opts.Progress, func(w *work) (operation, error) {
		enforcer, err := rules.New(ctx, t, w.snap)
		if err != nil {
			return nil, err
		}
		in := &upsertInput{sources: sources, schema: w.snap.Schema(), properties: w.snap.Metadata().Configuration, rules: enforcer}
		w.progress.start(nil, in.bytes())
		if err := in.index(ctx, opts.Keys, w.progress); err != nil {
			return nil, err
		}
		mayHoldKeys := in.keys.mayBeIn()
		return func(ctx context.Context) (*txlog.Transaction, error) {
			w.discard(ctx) // any new row may change which rows are inserts
			u := &upsert{work: w, input: in}
			return u.stage(ctx, opts.CommitID, func(add *txlog.Add) bool { return mayHoldKeys(scan.Bounds(w.snap, add)) })
		}, nil
	})
}

// create makes the table from the sources, unless another writer does so first.
func create(ctx context.Context, t *table.Table, sources []input.Source, opts UpsertOptions) (commit.Result, error) {
	sources = slices.DeleteFunc(slices.Clone(sources), func(src input.Source) bool { return !input.HasRows(src, nil, nil) })
	if len(sources) == 0 {
		return commit.Result{Version: -1}, nil
	}
	inferred, err := input.Infer(ctx, sources, nil, nil)
	if err != nil {
		return commit.Result{}, err
	}
	in := &upsertInput{sources: sources, schema: inferred}
	if err := in.index(ctx, opts.Keys, &progress{}); err != nil {
		return commit.Result{}, err
	}
	return write.Append(ctx, t, sources, write.AppendOptions{OnlyCreate: true, CommitID: opts.CommitID, Progress: opts.Progress})
}

// upsert is one attempt. It takes the matching rows out of their files, and
// stores the whole input as new files.
type upsert struct {
	*work
	input *upsertInput
	rules *rules.Enforcer

	inherited []int // the identity columns, and the row id, which a row takes from its predecessor

	mu           sync.Mutex
	predecessors []predecessor   // for each key
	inheritance  []*batch.Column // for each inherited column, the predecessors' values
	updated      int64
}

// predecessor is the row that an input row updates: the first of the table's
// rows with its key. Any others are deleted.
type predecessor struct {
	file     int32 // its file's index among the candidates plus one, or 0 if there is no such row
	values   int32 // its row in the inheritance
	position int64
}

func (u *upsert) stage(ctx context.Context, commitID string, mayMatch func(*txlog.Add) bool) (tx *txlog.Transaction, err error) {
	rows := int64(u.input.keys.values.Len)
	if rows == 0 {
		return nil, nil
	}
	if u.rules, err = rules.New(ctx, u.table, u.snap); err != nil {
		return nil, err
	}
	files := u.candidates(mayMatch)
	u.progress.start(files, u.input.bytes())
	matched, err := u.findPredecessors(ctx, files)
	if err != nil {
		return nil, err
	}
	if err := u.checkChangeable(); err != nil && u.updated > 0 {
		return nil, refusal.New(refusal.Fault{Rule: err.Error(), Remedy: "leave out the keys that the table has, or unset the property"})
	}
	if err := u.replace(ctx, matched, nil); err != nil {
		return nil, err
	}
	if err := u.work.stage(ctx, []*fileGroup{{}}, u.store); err != nil {
		return nil, err
	}
	tx, sum, err := u.transaction(ctx, "MERGE", true)
	if err != nil {
		return nil, err
	}
	tx.ID, tx.ReadsMatch, tx.Metadata = commitID, mayMatch, u.rules.Metadata()
	u.rowsAdded, u.rowsRemoved = rows, sum.matched
	u.describe(tx, sum)
	return tx, nil
}

func (u *upsert) describe(tx *txlog.Transaction, sum totals) {
	var conditions []string
	for _, name := range u.input.keys.values.Schema.Names() {
		quoted := "`" + strings.ReplaceAll(name, "`", "``") + "`"
		conditions = append(conditions, "target."+quoted+" = source."+quoted)
	}
	tx.Parameters["predicate"] = parameter(strings.Join(conditions, " AND "))
	tx.Parameters["matchedPredicates"] = `[{"actionType":"update"}]`
	tx.Parameters["notMatchedPredicates"] = `[{"actionType":"insert"}]`
	write.Describe(tx, u.input.sources, u.input.notes)
	u.notes = u.input.notes.List()
	measure(tx, map[string]int64{
		"numSourceRows": u.rowsAdded, "numOutputRows": u.rowsAdded + sum.copied,
		"numTargetRowsInserted": u.rowsAdded - u.updated, "numTargetRowsUpdated": u.updated,
		"numTargetRowsDeleted": sum.matched - u.updated, "numTargetRowsCopied": sum.copied,
	})
}

// findPredecessors searches the files for the keys.
func (u *upsert) findPredecessors(ctx context.Context, files []*txlog.Add) ([]*matchedFile, error) {
	s := search{columns: slices.Clone(u.input.keys.columns), rowIDs: u.tracking != nil, match: u.match}
	for i := range u.input.schema {
		if isIdentity, _ := u.rules.Identity(i); isIdentity {
			u.inherited, s.columns = append(u.inherited, i), append(s.columns, i)
		}
	}
	slices.Sort(s.columns)
	s.columns = slices.Compact(s.columns)
	if s.rowIDs {
		u.inherited = append(u.inherited, len(u.input.schema))
	}
	u.inheritance = batch.New(u.project(u.inherited)).Columns
	u.predecessors = make([]predecessor, u.input.keys.values.Len)

	matched, err := u.find(ctx, files, s)
	if err != nil {
		return nil, err
	}
	for _, h := range matched {
		h.replaced = roaring64.New()
	}
	for _, p := range u.predecessors {
		if p.file != 0 {
			matched[p.file-1].replaced.Add(uint64(p.position))
			u.updated++
		}
	}
	return matched, nil
}

func (u *upsert) match(file int, b *batch.Batch, r *scan.Reader, dst []int32) ([]int32, error) {
	var (
		hash uint32
		buf  []byte
		keys []int
	)
	b, err := u.input.keys.padded(b)
	if err != nil {
		return nil, err
	}
	dst = dst[:0]
	for row := range b.Len {
		hash, buf = u.input.keys.hash(buf, b, row)
		if key, _ := u.input.keys.find(hash, b, row); key >= 0 {
			dst, keys = append(dst, int32(row)), append(keys, key)
		}
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	for i, row := range dst {
		found, known := predecessor{file: int32(file + 1), position: r.RowIndexes()[row]}, &u.predecessors[keys[i]]
		if known.file != 0 && cmp.Or(cmp.Compare(known.file, found.file), cmp.Compare(known.position, found.position)) < 0 {
			continue
		}
		for j, column := range u.inherited {
			found.values = int32(u.inheritance[j].Len)
			u.inheritance[j].AppendRange(b.Columns[column], int(row), int(row)+1)
		}
		*known = found
	}
	return dst, nil
}

var errInputChanged = errors.New("the input changed while it was being read")

// store writes the input's rows, which come in the order of their keys' numbers.
func (u *upsert) store(ctx context.Context, p *fileGroup) error {
	rest, o := u.predecessors, u.newOutput()
	return u.fill(ctx, p, true, func() error {
		err := u.input.read(ctx, u.progress, func(_ int, chunk *input.Chunk, report rules.Reporter) error {
			if chunk.Batch.Len > len(rest) {
				return errInputChanged
			}
			predecessors := rest[:chunk.Batch.Len]
			rest = rest[chunk.Batch.Len:]
			b, err := u.complete(chunk, predecessors, report)
			if err != nil || chunk.Faults.Total() > 0 {
				return err
			}
			o.rows = b
			o.changes.Reset()
			// With no row replaced, readers of the feed take the new files as inserts.
			for row := 0; row < b.Len && u.feed && u.updated > 0; row++ {
				change := changeInsert
				if predecessors[row].file != 0 {
					change = changePostimage
				}
				o.record(change, b, row, row+1)
			}
			return p.write(o)
		})
		if err == nil && len(rest) > 0 {
			return errInputChanged
		}
		return err
	})
}

// complete returns a chunk's rows with the work's fields.
func (u *upsert) complete(chunk *input.Chunk, predecessors []predecessor, report rules.Reporter) (*batch.Batch, error) {
	b := &batch.Batch{Schema: chunk.Batch.Schema, Columns: slices.Clone(chunk.Batch.Columns), Len: chunk.Batch.Len}
	explicit := &batch.Batch{Schema: b.Schema, Columns: make([]*batch.Column, len(b.Columns)), Len: b.Len}
	var ids *batch.Column
	for j, column := range u.inherited {
		if column == len(b.Columns) {
			ids, _ = inherit(nil, u.inheritance[j], predecessors)
		} else {
			b.Columns[column], explicit.Columns[column] = inherit(b.Columns[column], u.inheritance[j], predecessors)
		}
	}
	u.rules.CheckGiven(explicit, report)
	b, err := u.rules.Apply(b, chunk.Missing, report)
	if err != nil || ids == nil {
		return b, err
	}
	return u.tracked(b, ids), nil
}

// inherit fills the nulls of given, a column of longs or nil, with the
// predecessors' values. It also returns the given values that are not theirs.
func inherit(given, old *batch.Column, predecessors []predecessor) (filled, explicit *batch.Column) {
	filled, explicit = batch.NewColumn(old.Type), batch.NewColumn(old.Type)
	for row, p := range predecessors {
		hasOld := p.file != 0 && !old.IsNull(int(p.values))
		switch {
		case given != nil && !given.IsNull(row) && (!hasOld || given.Ints[row] != old.Ints[p.values]):
			filled.AppendInt(given.Ints[row])
			explicit.AppendInt(given.Ints[row])
			continue
		case hasOld:
			filled.AppendInt(old.Ints[p.values])
		default:
			filled.AppendNull()
		}
		explicit.AppendNull()
	}
	return filled, explicit
}
