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
	var commits []commitChanges
	err := eachChange(ctx, t, nil, first, last.Version(), func(commit commitChanges, _ *txlog.Snapshot, _ bool) error {
		commits = append(commits, commit)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return contentOfChanges(t, last, commits), nil
}

// contentOfChanges takes a snapshot that has the metadata of the last commit.
func contentOfChanges(t *table.Table, last *txlog.Snapshot, commits []commitChanges) *content {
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
	return c
}
