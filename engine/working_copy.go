package engine

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/deltafs/deltafs/internal/change"
)

// WorkingCopy remembers the rows of a file that is being edited. To save the file, give it
// to [Table.Append] with [AppendOptions.Save], as often as needed. It is safe for concurrent use.
type WorkingCopy struct {
	copy *change.Copy
}

// CheckOut writes the snapshot's rows to w, as CSV or XLSX, and returns the working copy of that file.
func (s *Snapshot) CheckOut(ctx context.Context, w io.Writer, format Format) (*WorkingCopy, error) {
	if format != CSV && format != XLSX {
		return nil, fmt.Errorf("a working copy is csv or xlsx, not %s", format)
	}
	c, err := change.NewCopy(ctx, s.table, s.snap, format == XLSX)
	if err == nil {
		err = s.Render(ctx, w, format, ScanOptions{})
	}
	if err != nil {
		return nil, publicError(err)
	}
	return &WorkingCopy{c}, nil
}

func (t *Table) save(ctx context.Context, inputs []Input, opts AppendOptions) (Result, error) {
	keys := len(opts.UpsertKeys) + len(opts.ReplaceColumns) + len(opts.DeleteKeys) + len(opts.UpdateKeys) + len(opts.ApplyKeys)
	if keys > 0 || opts.Overwrite || opts.OverwriteSchema || opts.MergeSchema || opts.Once || opts.Where != "" || opts.As != "" ||
		len(inputs) != 1 || inputs[0].FS != nil {
		return Result{}, errors.New("a save takes one file, and cannot be combined with another way to write")
	}
	file := inputs[0]
	file.Dir = "" // it gives no columns
	result, err := opts.Save.copy.Save(ctx, t.table, file.source(), change.SaveOptions{Spreadsheet: opts.Spreadsheet, CommitID: opts.CommitID})
	return Result(result), publicError(err)
}
