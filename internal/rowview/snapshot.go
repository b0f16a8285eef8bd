package rowview

import (
	"context"
	"io"

	"github.com/deltafs/deltafs/internal/codec/xlsx"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/served"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

// Snapshot returns the rows of snap as a file in the named format.
func Snapshot(t *table.Table, snap *txlog.Snapshot, formatName string) (served.File, error) {
	f, err := newFormat(formatName, snap)
	if err != nil {
		return nil, err
	}
	return newView(t.Cache, digest("rows", t.URL, snap.Fingerprint()), f, func(context.Context) (*content, error) {
		return snapshotContent(t, snap, scan.Query{}, f)
	}), nil
}

// WriteSnapshot writes the rows of snap that q selects, without the cache.
func WriteSnapshot(ctx context.Context, w io.Writer, t *table.Table, snap *txlog.Snapshot, formatName string, q scan.Query) error {
	f, err := newFormat(formatName, snap)
	if err != nil {
		return err
	}
	c, err := snapshotContent(t, snap, q, f)
	if err != nil {
		return err
	}
	return stream(ctx, w, c, f)
}

func snapshotContent(t *table.Table, snap *txlog.Snapshot, q scan.Query, f format) (*content, error) {
	selection, err := scan.Select(snap.Schema(), q)
	if err != nil {
		return nil, err
	}
	columns := selection.Output
	c := &content{key: digest("rows", tableKey(t, snap), schemaKey(snap), q.Columns), columns: columns}
	if filters(q) {
		c.pieces = []piece{scanPiece(func(ctx context.Context, emit emitFunc) error { return scan.Rows(ctx, t, snap, q, emit) })}
		return c, nil
	}
	if f.name == "xlsx" {
		if err := xlsx.CheckSize(rowsAtLeast(snap), len(columns)); err != nil {
			return nil, err
		}
	}
	files := &source{table: t, snap: snap, columns: columns}
	c.pieces = make([]piece, 0, snap.NumFiles())
	for add := range snap.Files() {
		c.pieces = append(c.pieces, filePiece{files, add})
	}
	return c, nil
}

// rowsAtLeast counts the rows of the files that have statistics.
func rowsAtLeast(snap *txlog.Snapshot) (total int64) {
	for add := range snap.UnorderedFiles() {
		if rows, ok := scan.LiveRows(add); ok {
			total += rows
		}
	}
	return total
}
