package rowview

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/printable"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// maxRunCommits bounds a run, and so the memory that following takes.
const maxRunCommits = 256

var (
	// ErrReplaced says that the table being followed is no longer there.
	ErrReplaced = errors.New("the table has been replaced, or its history rewritten")
	// errEnough is how the visitor of a run says that it wants no more for now.
	errEnough = errors.New("enough changes")
)

// follower goes through a table's changes from one version on. The text of a commit depends only
// on that commit and the first, so it is the same whenever, and with whichever others, it is read.
type follower struct {
	format      string
	first, next int64
	table       *table.Table
	seen        *txlog.Snapshot // the newest version that it was shown

	// The first version decides these, and then they never change.
	layout Layout
	header schema.Schema // nil for JSONL, in which each row has its own version's columns

	warned map[string]bool // the columns that the header lacks
}

// run is the changes of some consecutive commits that have the same columns.
type run struct {
	first, last int64
	commits     []commitChanges
	snap        *txlog.Snapshot // has the metadata of the last
}

// newFollower takes a first version that the log has, or the one after latest.
func newFollower(ctx context.Context, t *table.Table, latest *txlog.Snapshot, first int64, format string) (*follower, error) {
	if format != "csv" && format != "tsv" && format != "jsonl" {
		return nil, fmt.Errorf("changes without a last version are csv, tsv or jsonl, not %q", format)
	}
	if first > latest.Version()+1 {
		return nil, fmt.Errorf("changes from version %d on: %w: the next is %d", first, txlog.ErrNoVersion, latest.Version()+1)
	} else if first <= latest.Version() {
		if _, err := t.Log.ReadCommit(ctx, first); err != nil {
			return nil, err
		}
	}
	return &follower{format: format, first: first, next: first, table: t, seen: latest, warned: map[string]bool{}}, nil
}

// advance visits the runs up to latest. After an error, the next call starts with the run that failed.
func (f *follower) advance(ctx context.Context, t *table.Table, latest *txlog.Snapshot, visit func(run) error) error {
	if err := f.checkHistory(ctx, t, latest); err != nil {
		return err
	}
	before := f.seen
	if latest.Version() >= before.Version() {
		f.table, f.seen = t, latest
	}
	if latest.Version() < f.next {
		return nil
	}
	var open run
	finish := func() error {
		r := open
		if open = (run{}); r.commits == nil {
			return nil
		}
		err := f.begin(r)
		if err == nil {
			err = visit(r)
		}
		if err != nil && !errors.Is(err, errEnough) {
			return fmt.Errorf("changes from version %d on: %w", r.first, err)
		}
		f.next = r.last + 1
		return err
	}
	err := eachChange(ctx, t, before, f.next, latest.Version(), func(commit commitChanges, snap *txlog.Snapshot, redefined bool) error {
		if redefined {
			if err := finish(); err != nil {
				return err
			}
		}
		if open.commits == nil {
			open.first = commit.stamp.version
		}
		open.last, open.commits, open.snap = commit.stamp.version, append(open.commits, commit), snap
		if redefined || len(open.commits) == maxRunCommits || open.last == latest.Version() {
			return finish()
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// checkHistory makes sure that latest descends from the last version seen. Another identity alone does not
// say otherwise: a table gets one when a commit gives it a new id, or a log cleanup takes that very version.
func (f *follower) checkHistory(ctx context.Context, t *table.Table, latest *txlog.Snapshot) error {
	if t.Log == f.table.Log && latest.Identity() == f.seen.Identity() {
		return nil
	}
	switch again, err := t.Log.Snapshot(ctx, f.seen.Version()); {
	case err == nil && again.Fingerprint() == f.seen.Fingerprint():
		return nil
	case err != nil && !errors.Is(err, txlog.ErrNoVersion):
		return err
	case err != nil && latest.Version() > f.seen.Version() && latest.Metadata().ID == f.seen.Metadata().ID:
		return nil
	}
	return ErrReplaced
}

// begin takes the layout from the first run, and logs the columns of a later one that it cannot show.
func (f *follower) begin(r run) (err error) {
	if r.first == f.first {
		if f.layout, err = newLayout(f.format, r.snap); f.format != "jsonl" {
			f.header = newChangeColumns(f.table, r.snap, r.commits).all
		}
	} else if f.header != nil {
		_, left := matchColumns(f.header, newChangeColumns(f.table, r.snap, nil).all)
		for _, name := range left {
			if !f.warned[name] {
				f.warned[name] = true
				f.table.Logger.Warn("changes that began before a column was added do not show it: follow them from that version, or as jsonl",
					"format", f.format, "from", f.first, "column", name, "added", r.first)
			}
		}
	}
	return err
}

// show returns the rows of a run, and how to write them. It may be called during an advance.
func (f *follower) show(t *table.Table, r run) (*content, Layout) {
	c, layout := contentOfChanges(t, r.snap, r.commits), f.layout
	if c.memory = t.Limits().Memory; f.header != nil {
		c.reshape(f.header)
	}
	if r.first > f.first { // it continues a file
		layout.Dialect.Header, layout.Dialect.Charset.Mark = false, ""
	}
	return c, layout
}

// Follow writes the rows that q selects from the bytes of a Growing, without the cache. With a
// positive interval it goes on to look for commits that often, until ctx ends or q's limit is reached.
// It then waits out an outage of the store, unless that cuts short a run that it has begun to write.
func Follow(ctx context.Context, w io.Writer, t *table.Table, first int64, format string, q scan.Query, interval time.Duration) error {
	latest, err := t.Log.Latest(ctx)
	if err != nil {
		return err
	}
	f, err := newFollower(ctx, t, latest, first, format)
	if err != nil {
		return err
	}
	out := followedOutput{w: countingWriter{w: w}, query: q, limited: q.Limit > 0, remaining: q.Limit}
	out.query.Limit = 0
	if first > latest.Version() { // a mistake should not wait for a commit
		if err := contentOfChanges(t, latest, nil).apply(out.query); err != nil {
			return err
		}
	}
	write := func(r run) error {
		c, layout := f.show(t, r)
		if len(c.pieces) == 0 && r.first > first {
			return nil
		}
		return out.write(ctx, c, layout)
	}
	for waiting := false; ; {
		if err == nil {
			err = f.advance(ctx, t, latest, write)
		}
		outage := errors.Is(err, storage.ErrUnavailable) && !out.cut
		if err != nil && !outage || interval <= 0 || out.full() {
			return err
		}
		if outage && !waiting {
			t.Logger.Warn("waiting for the store", "error", printable.Line(err.Error()))
		}
		waiting = outage
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return ctx.Err()
		}
		latest, err = t.Log.Latest(ctx)
	}
}

// followedOutput applies one query, and one limit, to all the runs.
type followedOutput struct {
	w         countingWriter
	query     scan.Query
	limited   bool
	remaining int64
	cut       bool // a run failed after some of its bytes, so it cannot be written again
}

func (o *followedOutput) full() bool { return o.limited && o.remaining == 0 }

func (o *followedOutput) write(ctx context.Context, c *content, layout Layout) error {
	if err := c.apply(o.query); err != nil {
		return err
	}
	start, limit := o.w.n, o.remaining
	if c.filtered = o.query.Where != ""; o.limited {
		all := *c
		c.pieces = []piece{scanPiece(func(ctx context.Context, emit emitFunc) error {
			o.remaining = limit // a piece may be read again
			counted := func(b *batch.Batch) error {
				o.remaining -= int64(b.Len)
				return emit(b)
			}
			return scan.Limit(limit, counted, func(emit emitFunc) error { return all.each(ctx, emit) })
		})}
	}
	if err := stream(ctx, &o.w, c, layout); err != nil {
		o.remaining, o.cut = limit, o.w.n > start
		return err
	}
	if o.full() {
		return errEnough
	}
	return nil
}
