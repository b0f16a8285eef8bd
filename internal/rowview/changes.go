package rowview

import (
	"context"
	"fmt"

	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

// Changes describes the rows that the versions from first to last changed, which the log must have.
func Changes(ctx context.Context, t *table.Table, first, last int64, formatName string) (Spec, error) {
	if first < 0 || first > last {
		return Spec{}, fmt.Errorf("changes from %d to %d: %w", first, last, txlog.ErrNoVersion)
	}
	snap, err := t.Log.Snapshot(ctx, last)
	if err == nil && first < last {
		_, err = t.Log.ReadCommit(ctx, first)
	}
	if err != nil {
		return Spec{}, err
	}
	spec, err := newSpec(changedRows, t, snap, formatName)
	spec.first = first
	return spec, err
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
