package change

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/definition"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/internal/write"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Alter changes a table's definition in one commit, which also replaces every
// data file if a new type needs that.
func Alter(ctx context.Context, t *table.Table, change definition.Alteration) (commit.Result, error) {
	if result, err := definition.Alter(ctx, t, change); !errors.Is(err, definition.ErrNeedsRewrite) {
		return result, err
	}
	return run(ctx, t, change.Progress, func(w *work) (operation, error) {
		return (&retyper{work: w, change: change, nulled: map[fileID]int64{}}).stage, nil
	})
}

// retyper rewrites all files in a new definition. Each value stays the same, so the
// commit is marked as changing no data: no reader of changes could show its old side.
type retyper struct {
	*work
	change definition.Alteration
	faults refusal.Faults

	// For the current attempt.
	plan     *definition.Plan
	stored   schema.Schema // how the new columns are read from the old files
	settings *codec.Settings
	check    func(*batch.Batch, rules.Reporter) error

	mu     sync.Mutex
	nulled map[fileID]int64 // texts that became null
}

func (r *retyper) stage(ctx context.Context) (*txlog.Transaction, error) {
	if err := r.prepare(); err != nil {
		return nil, err
	}
	tx, err := r.plan.Transaction(ctx, r.table)
	if tx == nil || err != nil {
		return nil, err
	}
	files := r.candidates(commit.AnyFile)
	r.progress.start(files, 0)
	matched := make([]*matchedFile, len(files))
	for i, add := range files {
		matched[i] = &matchedFile{add: add}
	}
	groups := r.group(matched, mergedBytes, func(h *matchedFile) int64 { return h.add.Size })
	if err := r.work.stage(ctx, groups, r.rewrite); err != nil {
		return nil, err
	}
	if err := r.faults.Err(); err != nil {
		return nil, err
	}
	rewritten, _, err := r.transaction(ctx, tx.Operation, false)
	if rewritten != nil {
		tx.Adds, tx.Removes, tx.Metrics = rewritten.Adds, rewritten.Removes, rewritten.Metrics
	}
	tx.ReadsMatch, r.notes = commit.AnyFile, r.describe()
	return tx, err
}

func (r *retyper) prepare() (err error) {
	if r.plan, err = definition.NewPlan(r.snap, r.change); err != nil {
		return err
	}
	if r.plan.Enabled(deltakey.AppendOnly) && r.snap.NumFiles() > 0 {
		if err := r.checkChangeable(); err != nil {
			return fmt.Errorf("the new type needs every row to be rewritten, but %w", err)
		}
	}
	var retyped []int
	r.stored = nil
	for i, f := range r.plan.Schema {
		if r.stored = append(r.stored, r.plan.AsStoredIn(r.snap, i)); slices.Contains(r.plan.Retyped, f.StoredName(r.plan.Mapping)) {
			retyped = append(retyped, i)
		}
	}
	if r.settings, err = codec.ParseSettings(r.plan.Properties); err == nil {
		r.check, err = rules.Recheck(r.plan.Shape, retyped, r.plan.Checks)
	}
	return err
}

func (r *retyper) rewrite(ctx context.Context, p *fileGroup) (err error) {
	p.data = write.NewFiles(ctx, r.table, r.plan.Shape, write.FilesOptions{Extra: r.tracking})
	for _, h := range p.matched {
		if err := r.convert(ctx, h.add, p.data); err != nil {
			return err
		}
	}
	p.adds, err = p.data.Close()
	r.keepLocalTimes(p, p.adds)
	p.finished = err == nil
	return err
}

// convert writes the rows of one file. After any fault it only looks for more.
func (r *retyper) convert(ctx context.Context, add *txlog.Add, out *write.Files) error {
	advance := r.progress.part(add.Size)
	defer advance(1, 1)
	file, err := scan.OpenFile(ctx, r.table, r.snap, add, scan.Options{Columns: r.stored, RowIDs: r.tracking != nil})
	if err != nil {
		return err
	}
	defer file.Close()
	reader, caster, fields := file.ReadAll(), input.NewCaster(r.settings), slices.Concat(r.plan.Schema, r.tracking)
	err = reader.Each(ctx, func(old *batch.Batch) error {
		positions, converted := reader.RowIndexes(), true
		report := func(row int, fault refusal.Fault) {
			fault.File, fault.Line, converted = add.Path, positions[row]+1, false
			r.faults.Add(fault)
		}
		b := &batch.Batch{Schema: fields, Columns: slices.Clone(old.Columns), Len: old.Len}
		for i, f := range r.plan.Schema {
			b.Columns[i] = caster.Cast(old.Columns[i], f.Type, f.Name, report)
		}
		if advance(positions[0], file.NumRows()); !converted {
			return nil
		}
		if err := r.check(b, report); err != nil || r.faults.Total() > 0 {
			return err
		}
		return out.Write(b)
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.nulled[idOf(add)] = caster.Nulled
	return err
}

func (r *retyper) describe() []string {
	maps.DeleteFunc(r.nulled, func(id fileID, _ int64) bool { return !r.searched[id] })
	var nulled int64
	for _, n := range r.nulled {
		nulled += n
	}
	if nulled == 0 {
		return r.plan.Notes()
	}
	return append(r.plan.Notes(), fmt.Sprintf("texts that stand for no value, such as NA, became null (%d of them)", nulled))
}
