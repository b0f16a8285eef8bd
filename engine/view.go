package engine

import (
	"context"
	"io"
	"time"

	"github.com/deltafs/deltafs/internal/rowview"
	"github.com/deltafs/deltafs/internal/scan"
)

// Format is a way to show rows as one file. Its value is the file's extension.
type Format string

// The formats. CSV and TSV follow the table's deltafs.view.* properties, and
// XLSX fails with ErrTooLarge past Excel's limits.
const (
	CSV     Format = "csv"
	TSV     Format = "tsv"
	JSONL   Format = "jsonl"
	Parquet Format = "parquet"
	XLSX    Format = "xlsx"
)

// View returns the snapshot's rows as one file: data files by modification time
// and path, and rows as stored. Nothing is rendered until it is sized or read.
func (s *Snapshot) View(format Format) (*File, error) {
	return wrapView(rowview.Rows(s.table, s.snap, string(format)))
}

// Render writes the rows that opts selects, as View shows them but without the cache.
func (s *Snapshot) Render(ctx context.Context, w io.Writer, format Format, opts ScanOptions) error {
	spec, err := rowview.Rows(s.table, s.snap, string(format))
	if err != nil {
		return err
	}
	spec.Query = scan.Query(opts)
	return spec.Write(ctx, w)
}

// Changes returns the rows that the versions first to last, inclusive, changed,
// each followed by _change_type, _commit_version and _commit_timestamp. They come
// from the change data feed where a commit has it. Otherwise they are the net
// inserts and deletes, so rows that were only copied do not show.
func (t *Table) Changes(ctx context.Context, first, last int64, format Format) (*File, error) {
	return wrapView(rowview.Changes(ctx, t.table, first, last, string(format)))
}

// RenderChanges writes the rows of Changes that opts selects, without the cache.
func (t *Table) RenderChanges(ctx context.Context, w io.Writer, first, last int64, format Format, opts ScanOptions) error {
	spec, err := rowview.Changes(ctx, t.table, first, last, string(format))
	if err != nil {
		return err
	}
	spec.Query = scan.Query(opts)
	return spec.Write(ctx, w)
}

// HistoryEntry describes one version. A count is nil if the log does not give it.
type HistoryEntry struct {
	Version    int64             `json:"version"`
	Timestamp  time.Time         `json:"timestamp"`
	Operation  string            `json:"operation"`
	Parameters map[string]string `json:"parameters"`
	// An updated row counts as both added and removed.
	RowsAdded    *int64 `json:"rows_added"`
	RowsRemoved  *int64 `json:"rows_removed"`
	FilesAdded   *int64 `json:"files_added"`
	FilesRemoved *int64 `json:"files_removed"`
	// Source names the files that deltafs loaded in this version, separated by ", ".
	Source string `json:"source"`
	// User is who made the commit, if its writer recorded that.
	User string `json:"user"`
}

// History describes the newest versions, newest first. A limit of zero means all.
func (t *Table) History(ctx context.Context, limit int) ([]HistoryEntry, error) {
	summaries, err := rowview.History(ctx, t.table, limit)
	if err != nil {
		return nil, err
	}
	entries := make([]HistoryEntry, len(summaries))
	for i, summary := range summaries {
		entries[i] = HistoryEntry(summary)
	}
	return entries, nil
}

// History returns a file with a HistoryEntry for each version up to this one, oldest first.
// Only JSONL has the User.
func (s *Snapshot) History(format Format) (*File, error) {
	return wrapView(rowview.HistoryRows(s.table, s.snap, string(format)))
}

func wrapView(spec rowview.Spec, err error) (*File, error) {
	if err != nil {
		return nil, err
	}
	return &File{file: spec.File()}, nil
}
