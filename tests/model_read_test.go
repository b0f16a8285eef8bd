package tests

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/testkit"
)

// modelReaders are the ways to a snapshot's rows.
var modelReaders = map[string]func(context.Context, *engine.Snapshot) ([]modelRow, error){
	"scan": scanModelRows,
	"dataset": func(ctx context.Context, snap *engine.Snapshot) ([]modelRow, error) {
		dataset, err := snap.Dataset(engine.DatasetOptions{PartitionsAsColumns: snap.Version()%3 == 2})
		if err != nil {
			return nil, err
		}
		return datasetModelRows(ctx, dataset, "")
	},
	"view": func(ctx context.Context, snap *engine.Snapshot) ([]modelRow, error) {
		view, err := snap.View(engine.JSONL)
		if err != nil {
			return nil, err
		}
		return decodeServed[modelRow](ctx, view)
	},
}

func scanModelRows(ctx context.Context, snap *engine.Snapshot) (rows []modelRow, _ error) {
	for b, err := range snap.Scan(ctx, engine.ScanOptions{}) {
		if err != nil {
			return nil, err
		}
		rows = appendModelRows(rows, b, nil)
	}
	return rows, nil
}

// appendModelRows takes part for a batch that lacks that column.
func appendModelRows(rows []modelRow, b *batch.Batch, part *string) []modelRow {
	for i := range b.Len {
		fields := map[string]any{"part": part}
		for c, value := range b.Row(i) {
			fields[b.Schema[c].Name] = value
		}
		rows = append(rows, modelRow{
			fields["id"].(int64), cellOf[string](fields["part"]), cellOf[int64](fields["v"]), cellOf[string](fields["note"]),
		})
	}
	return rows
}

func cellOf[T any](value any) *T {
	if v, ok := value.(T); ok {
		return &v
	}
	p, _ := value.(*T)
	return p
}

// datasetModelRows reads as one that knows only Parquet and Hive's directories.
func datasetModelRows(ctx context.Context, dataset *engine.Dataset, dir string) (rows []modelRow, _ error) {
	entries, err := dataset.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		var more []modelRow
		if entry.File == nil {
			more, err = datasetModelRows(ctx, dataset, path.Join(dir, entry.Name))
		} else {
			more, err = parquetModelRows(ctx, entry.File, dir)
		}
		if err != nil {
			return nil, err
		}
		rows = append(rows, more...)
	}
	return rows, nil
}

func parquetModelRows(ctx context.Context, served *engine.File, dir string) (rows []modelRow, _ error) {
	var part *string
	if value, err := url.PathUnescape(strings.TrimPrefix(dir, "part=")); err != nil {
		return nil, err
	} else if dir != "" && value != "__HIVE_DEFAULT_PARTITION__" {
		part = &value
	}
	data, err := servedBytes(ctx, served)
	if err != nil {
		return nil, err
	}
	file, err := parquetio.Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	columns, err := file.Schema()
	if err != nil {
		return nil, err
	}
	err = file.Each(ctx, parquetio.ReadOptions{Schema: columns}, func(b *batch.Batch, _ int64) error {
		rows = appendModelRows(rows, b, part)
		return nil
	})
	return rows, err
}

// errWrongSize is never an acceptable failure, not even for vacuumed data.
var errWrongSize = errors.New("the bytes do not match the size")

func servedBytes(ctx context.Context, file *engine.File) ([]byte, error) {
	size, err := file.Size(ctx)
	if err != nil {
		return nil, err
	}
	reader, err := file.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	data := make([]byte, size+1)
	n, err := reader.ReadAt(ctx, data, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	} else if int64(n) != size {
		return nil, fmt.Errorf("%w: %d against %d", errWrongSize, n, size)
	}
	return data[:n], nil
}

func decodeServed[R any](ctx context.Context, file *engine.File) (rows []R, _ error) {
	data, err := servedBytes(ctx, file)
	if err != nil {
		return nil, err
	}
	for line := range bytes.Lines(data) {
		var r R
		if err := json.Unmarshal(line, &r); err != nil {
			return nil, err
		}
		rows = append(rows, r)
	}
	return rows, nil
}

// modelChange is a row of changes/N, or of a change data feed.
type modelChange struct {
	modelRow
	Type string `json:"_change_type"`
}

func (c modelChange) String() string { return c.Type + " " + c.modelRow.String() }

func (c modelChange) adds() bool { return c.Type == "insert" || c.Type == "update_postimage" }

func readModelChanges(ctx context.Context, table *engine.Table, version int64) ([]modelChange, error) {
	file, err := table.Changes(ctx, version, version, engine.JSONL)
	if err != nil {
		return nil, err
	}
	return decodeServed[modelChange](ctx, file)
}

// checkChanges fails unless the changes take the rows before to the rows after.
func checkChanges(before, after []modelRow, changes []modelChange) error {
	rows, added := slices.Clone(before), []modelRow(nil)
	for _, c := range changes {
		if c.adds() {
			added = append(added, c.modelRow)
			continue
		}
		gone := c.modelRow.String()
		i := slices.IndexFunc(rows, func(r modelRow) bool { return r.ID == c.ID && r.String() == gone })
		if i < 0 {
			return fmt.Errorf("%v removes a row that was not there", c)
		}
		rows = slices.Delete(rows, i, i+1)
	}
	return compareRows(append(rows, added...), after)
}

// compareRows names the rows that only one side has.
func compareRows[R fmt.Stringer](got, want []R) error {
	return testkit.CompareRows(got, want, R.String)
}
