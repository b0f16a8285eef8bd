package rowview

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

var (
	longType   = schema.Type{Kind: schema.Long}
	stringType = schema.Type{Kind: schema.String}

	historyColumns = schema.Schema{
		{Name: "version", Type: longType},
		{Name: "timestamp", Type: schema.Type{Kind: schema.Timestamp}},
		{Name: "operation", Type: stringType, Nullable: true},
		{Name: "parameters", Type: schema.MapOf(stringType, stringType, false)},
		{Name: "rows_added", Type: longType, Nullable: true},
		{Name: "rows_removed", Type: longType, Nullable: true},
		{Name: "files_added", Type: longType, Nullable: true},
		{Name: "files_removed", Type: longType, Nullable: true},
		{Name: "source", Type: stringType, Nullable: true},
	}
	// JSONL has more, since its readers take fields by name.
	historyFields = append(slices.Clip(historyColumns), schema.Field{Name: "user", Type: stringType, Nullable: true})
)

// HistoryRows describes a row for each version up to snap, oldest first.
func HistoryRows(t *table.Table, snap *txlog.Snapshot, formatName string) (Spec, error) {
	return newSpec(historyRows, t, snap, formatName)
}

func historyContent(ctx context.Context, t *table.Table, snap *txlog.Snapshot, format string) (*content, error) {
	columns := historyColumns
	if format == "jsonl" {
		columns = historyFields
	}
	versions, err := t.Log.Versions(ctx)
	c := &content{key: digest("history", tableKey(t, snap), columns.Names()), columns: columns}
	for _, version := range versions {
		if version.Number <= snap.Version() {
			c.pieces = append(c.pieces, historyPiece{t.Log, version, columns})
		}
	}
	return c, err
}

// History describes the newest versions, newest first. A limit of zero means all.
func History(ctx context.Context, t *table.Table, limit int) ([]Summary, error) {
	versions, err := t.Log.Versions(ctx)
	if err != nil {
		return nil, err
	}
	if limit > 0 && limit < len(versions) {
		versions = versions[len(versions)-limit:]
	}
	summaries := make([]Summary, len(versions))
	err = parallel.ForEach(ctx, len(versions), openAhead, func(ctx context.Context, i int) (err error) {
		summaries[len(versions)-1-i], err = readSummary(ctx, t.Log, versions[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	return summaries, nil
}

func readSummary(ctx context.Context, log *txlog.Log, version txlog.Version) (Summary, error) {
	s := Summary{Version: version.Number, Timestamp: version.Timestamp.UTC()}
	commit, err := log.ReadCommit(ctx, version.Number)
	if errors.Is(err, txlog.ErrNoVersion) {
		return s, nil // only its checkpoint is left
	}
	if err == nil {
		s.describe(commit)
	}
	return s, err
}

// historyPiece is the row of one version.
type historyPiece struct {
	log     *txlog.Log
	version txlog.Version
	columns schema.Schema // the first of historyFields
}

func (p historyPiece) key() string   { return digest(p.version.Number, p.version.Timestamp.UnixMicro()) }
func (p historyPiece) weight() int64 { return 0 }

func (p historyPiece) open(ctx context.Context) (openPiece, error) {
	s, err := readSummary(ctx, p.log, p.version)
	if err != nil {
		return nil, err
	}
	parameters := []batch.MapEntry{}
	for _, name := range slices.Sorted(maps.Keys(s.Parameters)) {
		parameters = append(parameters, batch.MapEntry{Key: name, Value: s.Parameters[name]})
	}
	values := []any{
		s.Version, s.Timestamp.Truncate(time.Microsecond), textOrNull(s.Operation), parameters, countOrNull(s.RowsAdded),
		countOrNull(s.RowsRemoved), countOrNull(s.FilesAdded), countOrNull(s.FilesRemoved), textOrNull(s.Source), textOrNull(s.User),
	}
	row := batch.New(p.columns)
	err = row.AppendRow(values[:len(p.columns)]...)
	return scanPiece(func(_ context.Context, emit emitFunc) error { return emit(row) }), err
}

func textOrNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

func countOrNull(count *int64) any {
	if count == nil {
		return nil
	}
	return *count
}
