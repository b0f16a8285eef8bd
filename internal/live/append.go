package live

import (
	"context"
	"errors"
	"time"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/lines"
	"github.com/deltafs/deltafs/internal/printable"
)

// compactDelay lets a burst of drops share one look for small files.
const compactDelay = 500 * time.Millisecond

// Version returns the latest version, or 0. With the methods below it makes a Dir
// a spool.Table, whose commits go through the loaded table and so show at once.
func (d *Dir) Version(context.Context) int64 {
	if v := d.Table().Head().Latest; v != nil {
		return v.Number
	}
	return 0
}

// HasColumn reports whether the table, as last read, has a column.
func (d *Dir) HasColumn(name string) bool {
	snap := d.Table().Cached()
	return snap != nil && snap.Schema().Index(name) >= 0
}

// Describe returns what reading a log needs: after an error, as it was last known.
func (d *Dir) Describe(context.Context) (table lines.Table, err error) {
	t := d.Table()
	if err = t.Head().Failure; errors.Is(err, engine.ErrNoTable) {
		return table, nil
	}
	if snap := t.Cached(); snap != nil {
		table = lines.NewTable(snap.Schema().Names(), snap.Properties())
	}
	return table, err
}

// HasRows reports whether an input holds any row.
func (d *Dir) HasRows(_ context.Context, input engine.Input) bool {
	t := d.Table()
	t.Head() // the table's properties say whether there is a header
	return t.HasRows(input)
}

// FindCommit is [engine.Table.FindCommit].
func (d *Dir) FindCommit(ctx context.Context, id string, since int64) (int64, bool, error) {
	return d.Table().FindCommit(ctx, id, since)
}

// SettleCommit is [engine.Table.SettleCommit].
func (d *Dir) SettleCommit(ctx context.Context, id string, since int64) (int64, bool, error) {
	t, release := d.hold()
	defer release()
	defer t.wrote.Store(true)
	return t.SettleCommit(ctx, id, since)
}

// Append commits the inputs, and compacts the table soon after if it asks for that.
func (d *Dir) Append(ctx context.Context, inputs []engine.Input, opts engine.AppendOptions) (engine.Result, error) {
	t, release := d.hold()
	defer release()
	if opts.As != "" {
		opts.Views = d.source.Views.Current()
	}
	result, err := t.Append(ctx, inputs, opts)
	t.wrote.Store(true)
	if err != nil || result.Version < 0 {
		return result, err
	}
	d.SetKind(engine.TableDir)
	if result.Committed && d.compact.Add(1) == 1 {
		d.source.Repeat(compactDelay, d.autoCompact)
	}
	return result, nil
}

// autoCompact looks for small files, and reports whether more commits came meanwhile.
func (d *Dir) autoCompact() (again bool) {
	commits := d.compact.Load()
	d.compactOnce()
	return d.compact.Add(-commits) != 0
}

func (d *Dir) compactOnce() {
	defer d.source.Survive()
	t, release := d.hold()
	defer release()
	result, err := t.AutoCompact(d.source.ctx)
	if table := printable.Line(d.Location()); result.Committed {
		t.wrote.Store(true)
		d.source.Logger.Info("compacted", "table", table, "version", result.Version, "files", result.FilesRemoved)
	} else if err != nil && d.source.ctx.Err() == nil {
		d.source.Logger.Warn("cannot compact", "table", table, "error", printable.Line(err.Error()))
	}
}
