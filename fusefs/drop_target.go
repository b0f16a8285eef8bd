package fusefs

import (
	"context"
	"time"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/printable"
	"github.com/deltafs/deltafs/internal/spool"
)

// compactDelay lets a burst of drops share one look for small files.
const compactDelay = 500 * time.Millisecond

var _ spool.Table = dropTarget{}

// dropTarget commits the files of an inbox through the table that the mount
// reads, so that it shows them at once.
type dropTarget struct{ place *place }

func (d dropTarget) Version(context.Context) int64 {
	if v := d.place.table().head().latest; v != nil {
		return v.number
	}
	return 0
}

func (d dropTarget) HasColumn(name string) bool {
	snap := d.place.table().Cached()
	return snap != nil && snap.Schema().Index(name) >= 0
}

func (d dropTarget) HasRows(_ context.Context, input engine.Input) bool {
	t := d.place.table()
	t.head() // the table's properties say whether there is a header
	return t.HasRows(input)
}

func (d dropTarget) FindCommit(ctx context.Context, id string, since int64) (int64, bool, error) {
	return d.place.table().FindCommit(ctx, id, since)
}

func (d dropTarget) Append(ctx context.Context, inputs []engine.Input, opts engine.AppendOptions) (engine.Result, error) {
	p := d.place
	t, release := p.hold()
	defer release()
	result, err := t.Append(ctx, inputs, opts)
	t.wrote.Store(true)
	if err != nil || result.Version < 0 {
		return result, err
	}
	p.became(engine.TableDir)
	if result.Committed && p.compact.Add(1) == 1 {
		p.fs.spawn(p.autoCompact)
	}
	return result, nil
}

// autoCompact runs until it has looked at the table after its last commit.
func (p *place) autoCompact() {
	for p.fs.pause(compactDelay) {
		commits := p.compact.Load()
		p.compactOnce()
		if p.compact.Add(-commits) == 0 {
			return
		}
	}
}

func (p *place) compactOnce() {
	defer p.fs.survive()
	t, release := p.hold()
	defer release()
	result, err := t.AutoCompact(p.fs.ctx)
	if table := printable.Line(p.location()); result.Committed {
		t.wrote.Store(true)
		p.fs.logger.Info("compacted", "table", table, "version", result.Version, "files", result.FilesRemoved)
	} else if err != nil && p.fs.ctx.Err() == nil {
		p.fs.logger.Warn("cannot compact", "table", table, "error", printable.Line(err.Error()))
	}
}
