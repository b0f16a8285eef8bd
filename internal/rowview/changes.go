package rowview

import (
	"context"
	"fmt"
	"io"

	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/served"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

// Changes returns the rows that the versions from first to last changed, as a file.
func Changes(ctx context.Context, t *table.Table, first, last int64, formatName string) (served.File, error) {
	snap, f, err := openRange(ctx, t, first, last, formatName)
	if err != nil {
		return nil, err
	}
	return newView(t.Cache, digest("changes", t.URL, snap.Fingerprint(), first), f, func(ctx context.Context) (*content, error) {
		return changesContent(ctx, t, first, snap)
	}), nil
}

// WriteChanges writes those rows of Changes that q selects, without the cache.
func WriteChanges(ctx context.Context, w io.Writer, t *table.Table, first, last int64, formatName string, q scan.Query) error {
	snap, f, err := openRange(ctx, t, first, last, formatName)
	if err != nil {
		return err
	}
	c, err := changesContent(ctx, t, first, snap)
	if err == nil {
		c, err = applyQuery(c, q)
	}
	if err != nil {
		return err
	}
	return stream(ctx, w, c, f)
}

// openRange checks that the log has a range of versions, and returns the last.
func openRange(ctx context.Context, t *table.Table, first, last int64, formatName string) (*txlog.Snapshot, format, error) {
	if first < 0 || first > last {
		return nil, format{}, fmt.Errorf("changes from %d to %d: %w", first, last, txlog.ErrNoVersion)
	}
	snap, err := t.Log.Snapshot(ctx, last)
	if err != nil {
		return nil, format{}, err
	}
	if first < last {
		if _, err := t.Log.ReadCommit(ctx, first); err != nil {
			return nil, format{}, err
		}
	}
	f, err := newFormat(formatName, snap)
	return snap, f, err
}

func changesContent(ctx context.Context, t *table.Table, first int64, last *txlog.Snapshot) (*content, error) {
	commits, err := readChanges(ctx, t, first, last)
	if err != nil {
		return nil, err
	}
	columns := newChangeColumns(t, last, commits)
	c := &content{key: digest("changes", tableKey(t, last), columns.all.JSON()), columns: columns.all}
	for _, commit := range commits {
		var net netPiece
		for _, file := range commit.files {
			net.files = append(net.files, changePiece{file, columns.projections[file.snap], commit.stamp})
		}
		if net.hasBothSides() {
			c.pieces = append(c.pieces, net)
			continue
		}
		for _, p := range net.files {
			c.pieces = append(c.pieces, p)
		}
	}
	return c, nil
}
