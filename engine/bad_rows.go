package engine

import (
	"context"
	"errors"
	"io"

	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/write"
)

// BadRows is a file of the rows that a load leaves out of one input. It can be
// corrected and loaded. Rows of CSV stay as they were written, below their header;
// those of XLSX become CSV, and those of JSON and Parquet become JSONL.
type BadRows struct {
	// Path is a relative path for the file, with slashes: a name like the
	// input's, below the COLUMN=VALUE directories that enclose the input.
	Path string
	Rows int64
	// Data is the content. It can be read until AppendOptions.KeepBadRows returns.
	Data io.Reader
	// Reason gives the faults, by their lines in the input.
	Reason *RejectedError
}

// loadGoodRows is load, less the bad rows that opts and the table allow.
func (t *Table) loadGoodRows(ctx context.Context, sources []input.Source, opts AppendOptions) (commit.Result, error) {
	ctx, end := t.startLoad(ctx, sources)
	defer end()
	load := func(sources []input.Source) (commit.Result, error) { return t.load(ctx, sources, opts) }
	// Loaded later, a corrected change could undo a newer one, and a corrected row could join those that it was to replace.
	whole := len(opts.ApplyKeys)+len(opts.ReplaceColumns) > 0
	switch asked := opts.MaxErrors != nil && *opts.MaxErrors != 0; {
	case asked && whole:
		return commit.Result{}, errors.New("max-errors cannot be combined with replace or apply, which need every row")
	case asked && opts.KeepBadRows == nil:
		return commit.Result{}, errors.New("MaxErrors needs KeepBadRows, or the bad rows would be lost")
	case whole || opts.KeepBadRows == nil:
		return load(sources)
	}
	keep := func(files []write.BadRows) (func(), error) {
		public := make([]BadRows, len(files))
		for i, f := range files {
			public[i] = BadRows{Path: f.Path, Rows: f.Rows, Data: f.Data}
			public[i].Reason, _ = errors.AsType[*RejectedError](publicError(f.Faults))
		}
		return opts.KeepBadRows(public)
	}
	return write.Tolerance{MaxErrors: opts.MaxErrors, Keep: keep}.Load(ctx, t.table, sources, load)
}
