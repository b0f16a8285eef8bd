package rowview

import (
	"context"
	"crypto/rand"
	"io"

	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/served"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

// kind says which rows of a version a view starts from.
type kind int

const (
	liveRows kind = iota
	changedRows
	historyRows
)

// Spec describes a view: a version, a selection and a layout. Nothing else decides its bytes.
// Rows, Changes and HistoryRows make one that selects everything, in the table's own dialect.
type Spec struct {
	table *table.Table
	snap  *txlog.Snapshot
	kind  kind
	first int64 // of the versions whose changes are shown

	Query  scan.Query
	Layout Layout
}

// Rows describes the rows of snap.
func Rows(t *table.Table, snap *txlog.Snapshot, formatName string) (Spec, error) {
	return newSpec(liveRows, t, snap, formatName)
}

func newSpec(k kind, t *table.Table, snap *txlog.Snapshot, formatName string) (Spec, error) {
	layout, err := newLayout(formatName, snap)
	return Spec{table: t, snap: snap, kind: k, Layout: layout}, err
}

// key names the view in the cache.
func (s Spec) key() string {
	return digest(s.table.URL, s.snap.Fingerprint(), s.kind, s.first, s.Query, s.Layout.key())
}

// File returns the view as a file, which is rendered into the cache when it is sized or read.
func (s Spec) File() served.File {
	v := newView(s.table.Cache, s.table.Limits(), s.key(), s.Layout, s.content)
	v.size.Store(s.sizeFromLog())
	if s.kind == historyRows {
		// Log cleanup shortens the history of a version, so another view's total size may not be this one's.
		v.key += "/" + rand.Text()
	}
	return v
}

// Write writes the bytes of File, without the cache. A bad query fails before anything is written.
func (s Spec) Write(ctx context.Context, w io.Writer) error {
	c, err := s.content(ctx)
	if err != nil {
		return err
	}
	return stream(ctx, w, c, s.Layout)
}

func (s Spec) content(ctx context.Context) (c *content, err error) {
	switch s.kind {
	case liveRows:
		c, err = s.snapshotContent()
	case changedRows:
		c, err = changesContent(ctx, s.table, s.first, s.snap)
	case historyRows:
		c, err = historyContent(ctx, s.table, s.snap, s.Layout.Format)
	}
	if err == nil && s.kind != liveRows { // a snapshot applies the query itself, to skip files and columns
		err = c.apply(s.Query)
	}
	if err != nil {
		return nil, err
	}
	c.filtered, c.memory = s.Query.Where != "", s.table.Limits().Memory
	if c.key = digest(c.key, s.Query); s.Query.Limit != 0 {
		c.key = s.key() // other versions share none of its segments
	}
	return c, nil
}
