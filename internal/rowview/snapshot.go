package rowview

import (
	"context"

	"github.com/deltafs/deltafs/internal/codec/xlsx"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/txlog"
)

// snapshotContent has a piece for each data file that may hold selected rows.
func (s Spec) snapshotContent() (*content, error) {
	t, snap, q := s.table, s.snap, s.Query
	selection, err := scan.Select(snap.Schema(), q)
	if err != nil {
		return nil, err
	}
	c := &content{key: digest("rows", tableKey(t, snap), schemaKey(snap)), columns: selection.Output}
	if q.Limit != 0 || q.Where != "" && !s.Layout.isText() {
		// These are rendered from start to end, but scan still decodes and filters on all cores.
		c.pieces = []piece{scanPiece(func(ctx context.Context, emit emitFunc) error { return scan.Rows(ctx, t, snap, q, emit) })}
		return c, nil
	}
	if s.Layout.Format == "xlsx" {
		if err := xlsx.CheckSize(rowsAtLeast(snap), len(s.Layout.shown(c.columns))); err != nil {
			return nil, err
		}
	}
	if q.Where != "" {
		c.columns = selection.Needed
	}
	files := &source{table: t, snap: snap, columns: c.columns, filter: selection.Filter(snap)}
	c.pieces = make([]piece, 0, snap.NumFiles())
	for add := range snap.Files() {
		if s.hasFixedRows() {
			c.pieces = append(c.pieces, countedPiece{filePiece{files, add}})
		} else if files.filter.MayMatch(add) {
			c.pieces = append(c.pieces, filePiece{files, add})
		}
	}
	if q.Where != "" {
		c.narrow(q, selection)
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
