package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/deltafs/deltafs/internal/dataset"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

// Table is a Delta table. It is safe for concurrent use.
type Table struct {
	datasets dataset.Memory
	table    *table.Table
	owned    *Source // if it was opened for this table alone
}

// Open opens the table at a location, as [OpenSource] takes it, or fails with ErrNoTable.
// A table whose latest version cannot be read still opens, since its earlier
// versions may.
func Open(ctx context.Context, location string, opts Options) (*Table, error) {
	source, err := OpenSource(ctx, location, opts)
	if err != nil {
		return nil, err
	}
	t := &Table{table: source.source.Table(""), owned: source}
	for _, err := range t.table.Store.List(ctx, logDir, "") {
		if err != nil {
			return nil, err
		}
		return t, nil
	}
	return nil, fmt.Errorf("%s: %w", location, ErrNoTable)
}

// Close stops the background work of a table from [Open] or [Create], which a
// program that goes on running should do. For one from [Source.Table] it does nothing.
func (t *Table) Close() error {
	if t.owned == nil {
		return nil
	}
	return t.owned.Close()
}

// Location returns the table's absolute path or URL.
func (t *Table) Location() string { return t.table.URL }

// Latest returns the newest snapshot, reading only the commits made since the last call.
func (t *Table) Latest(ctx context.Context) (*Snapshot, error) {
	snap, err := t.table.Log.Latest(ctx)
	return t.wrap(snap), err
}

// Cached returns, without I/O, the newest snapshot that this Table has read or
// committed, or nil.
func (t *Table) Cached() *Snapshot { return t.wrap(t.table.Log.Cached()) }

// Snapshot returns the snapshot of a version, or fails with ErrNoVersion.
func (t *Table) Snapshot(ctx context.Context, version int64) (*Snapshot, error) {
	snap, err := t.table.Log.Snapshot(ctx, version)
	return t.wrap(snap), err
}

// VersionAt returns the newest version committed at or before a time, or fails with ErrNoVersion.
func (t *Table) VersionAt(ctx context.Context, at time.Time) (int64, error) {
	return t.table.Log.VersionAt(ctx, at)
}

// Versions returns the versions that the log can still rebuild, oldest first.
func (t *Table) Versions(ctx context.Context) ([]txlog.Version, error) {
	return t.table.Log.Versions(ctx)
}

func (t *Table) wrap(snap *txlog.Snapshot) *Snapshot {
	if snap == nil {
		return nil
	}
	return &Snapshot{table: t.table, snap: snap, datasets: &t.datasets}
}
