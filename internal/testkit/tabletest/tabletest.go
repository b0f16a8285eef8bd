// Package tabletest opens and builds tables for the tests of the packages between
// internal/table and engine.
package tabletest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/dv"
	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/served"
	"github.com/deltafs/deltafs/internal/storage/diskcache"
	"github.com/deltafs/deltafs/internal/storage/local"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Open returns the table in dir, which need not exist. It logs nothing, and
// has a cache beside it until the test ends.
func Open(t testing.TB, dir string) *table.Table {
	t.Helper()
	store, err := local.New(dir, local.Options{})
	testkit.Must(t, err)
	cache := diskcache.New(filepath.Clean(dir)+".cache", 1<<30)
	t.Cleanup(cache.Close)
	return (&table.Source{Store: store, Cache: cache, Logger: slog.New(slog.DiscardHandler)}).Table("")
}

// Latest returns the newest version.
func Latest(t testing.TB, tbl *table.Table) *txlog.Snapshot {
	t.Helper()
	snap, err := tbl.Log.Latest(t.Context())
	testkit.Must(t, err)
	return snap
}

// Commit adds a version without checking any rule, as another writer may.
func Commit(t testing.TB, tbl *table.Table, tx *txlog.Transaction) {
	t.Helper()
	testkit.Must(t, testkit.ErrOf(tbl.Commit(t.Context(), Latest(t, tbl), tx)))
}

// Fixture is a table that a test changes action by action.
type Fixture struct {
	testing.TB
	Dir   string
	Table *table.Table
	Snap  *txlog.Snapshot // the last that Commit made
}

// Create makes a table without files in a temporary directory.
func Create(t testing.TB, s schema.Schema, partitionBy []string, properties map[string]string) *Fixture {
	dir := filepath.Join(t.TempDir(), "table")
	testkit.Must(t, os.Mkdir(dir, 0o755))
	f := &Fixture{TB: t, Dir: dir, Table: Open(t, dir)}
	f.Commit(&txlog.Transaction{Metadata: &txlog.Metadata{SchemaString: s.JSON(), PartitionColumns: partitionBy, Configuration: properties}})
	return f
}

// Commit makes the next version.
func (f *Fixture) Commit(tx *txlog.Transaction) {
	f.Helper()
	var err error
	f.Snap, err = f.Table.Log.Commit(f.Context(), f.Snap, tx)
	testkit.Must(f, err)
}

// Parquet returns a file with a row group for each batch.
func Parquet(t testkit.T, groups ...*batch.Batch) []byte {
	t.Helper()
	var data bytes.Buffer
	w, err := parquetio.NewWriter(&data, groups[0].Schema, parquetio.WriteOptions{})
	testkit.Must(t, err)
	for _, b := range groups {
		testkit.Must(t, errors.Join(w.Write(b), w.Flush()))
	}
	testkit.Must(t, w.Close())
	return data.Bytes()
}

// WriteFile writes a data file into dir, and returns an action that is not yet committed.
func WriteFile(t testing.TB, dir, name string, rows *batch.Batch) *txlog.Add {
	data := Parquet(t, rows)
	testkit.Must(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	return &txlog.Add{Path: name, Size: int64(len(data)), DataChange: true, Stats: fmt.Sprintf(`{"numRecords":%d}`, rows.Len)}
}

// WriteVector writes a deletion vector into dir.
func WriteVector(t testing.TB, dir string, rows *roaring64.Bitmap) *txlog.DeletionVector {
	w := dv.NewWriter()
	d, err := w.Add(rows)
	testkit.Must(t, errors.Join(err, os.WriteFile(filepath.Join(dir, w.Name()), w.Bytes(), 0o600)))
	return (*txlog.DeletionVector)(&d)
}

// ReadAll reads a file from start to end in pieces of a size, without asking for its own.
func ReadAll(file served.File, pieceSize int) (data []byte, err error) {
	ctx := context.Background()
	h, err := file.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer h.Close()
	for piece := make([]byte, pieceSize); err == nil; {
		var n int
		n, err = h.ReadAt(ctx, piece, int64(len(data)))
		data = append(data, piece[:n]...)
	}
	if errors.Is(err, io.EOF) {
		return data, nil
	}
	return nil, err
}
