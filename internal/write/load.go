package write

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/txlog"
)

// loader turns input files into data files.
type loader struct {
	rules *rules.Enforcer
	files *Files

	faults refusal.Faults
	notes  input.Notes
	rows   int64
}

// load reads every source. After the first fault it stores no more, but reads
// on so as to report them all.
func (l *loader) load(ctx context.Context, sources []input.Source, progress func(done, total int64)) error {
	var before, total int64
	for _, src := range sources {
		total += src.Size
	}
	for _, src := range sources {
		advance := func(done, _ int64) {
			if progress != nil {
				progress(before+min(done, src.Size), total)
			}
		}
		if err := l.loadFile(ctx, src, advance); err != nil {
			// A rejection without detail that counts all the faults is only this list so far.
			rejection, ok := errors.AsType[*refusal.Error](err)
			if !ok || rejection.Detail != "" || rejection.Total != l.faults.Total() {
				return err
			}
		}
		advance(src.Size, src.Size)
		before += src.Size
	}
	return l.faults.Err()
}

func (l *loader) loadFile(ctx context.Context, src input.Source, progress func(done, total int64)) error {
	file, err := l.copyable(src)
	if err != nil {
		return err
	}
	if file == nil {
		l.files.expected += src.Size
		return l.read(ctx, src, progress, l.files.Write)
	}
	err = l.copyRowGroups(ctx, file, func(fraction float64) { progress(int64(fraction*float64(src.Size)), src.Size) })
	if err == nil {
		return nil
	}
	// If the file is to blame, reading it in the ordinary way lists its faults.
	return cmp.Or(l.read(ctx, src, nil, func(*batch.Batch) error { return nil }), err)
}

// read completes and checks the rows of src, and passes them on until there is a fault.
func (l *loader) read(ctx context.Context, src input.Source, progress func(done, total int64), store func(*batch.Batch) error) error {
	s := l.rules.Shape
	opts := input.Options{Schema: s.Schema, Properties: s.Properties, Progress: progress, Faults: &l.faults, Notes: &l.notes}
	_, err := input.Read(ctx, src, opts, func(chunk *input.Chunk) error {
		b, err := l.check(src, chunk)
		if err != nil || l.faults.Total() > 0 {
			return err
		}
		l.rows += int64(b.Len)
		return store(b)
	})
	return err
}

// check returns a chunk's rows as the table would store them, and reports those that break a rule.
// An expression stops at the first row on which it fails. So where bad rows may be left out,
// check goes on with the others, to find them all in one read.
func (l *loader) check(src input.Source, chunk *input.Chunk) (*batch.Batch, error) {
	for {
		var bad map[int]bool
		report := func(row int, fault refusal.Fault) {
			fault.File, fault.Line = src.Name, chunk.Line(row)
			if l.faults.Add(fault); bad == nil {
				bad = map[int]bool{}
			}
			bad[row] = true
		}
		l.rules.CheckGiven(chunk.Batch, report)
		b, err := l.rules.Apply(chunk.Batch, chunk.Missing, report)
		if err != nil || len(bad) == 0 || len(bad) == chunk.Batch.Len || src.BadRows() == nil || src.BadRows().Allowed() == 0 {
			return b, err
		}
		rest := chunk.Without(func(row int) bool { return bad[row] })
		if rest == chunk {
			return b, nil
		}
		chunk = rest
	}
}

// Describe records in a commit's parameters which files it loaded, and what
// it decided about them.
func Describe(tx *txlog.Transaction, sources []input.Source, notes *input.Notes) {
	var badRows int64
	for _, src := range sources {
		badRows += src.BadRows().Count()
	}
	if tx.Parameters == nil {
		tx.Parameters = map[string]string{}
	}
	if badRows > 0 {
		tx.Parameters["deltafs.badRows"] = strconv.FormatInt(badRows, 10)
	}
	for key, list := range map[string][]string{"deltafs.source": input.Names(sources), "deltafs.skippedLines": notes.Skipped(), "deltafs.notes": notes.List()} {
		if len(list) > 0 {
			tx.Parameters[key] = commit.Parameter(list)
		}
	}
}
