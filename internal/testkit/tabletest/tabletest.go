// Package tabletest opens and builds tables for the tests of the packages between
// internal/table and engine.
package tabletest

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/dv"
	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/storage/diskcache"
	"github.com/deltafs/deltafs/internal/storage/local"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog"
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

// WriteFile writes a data file into dir, and returns an action that is not yet committed.
func WriteFile(t testing.TB, dir, name string, rows *batch.Batch) *txlog.Add {
	var data bytes.Buffer
	w, err := parquetio.NewWriter(&data, rows.Schema, parquetio.WriteOptions{})
	testkit.Must(t, err)
	testkit.Must(t, errors.Join(w.Write(rows), w.Close(), os.WriteFile(filepath.Join(dir, name), data.Bytes(), 0o600)))
	return &txlog.Add{Path: name, Size: w.Size(), DataChange: true, Stats: fmt.Sprintf(`{"numRecords":%d}`, rows.Len)}
}

// WriteVector writes a deletion vector into dir.
func WriteVector(t testing.TB, dir string, rows *roaring64.Bitmap) *txlog.DeletionVector {
	w := dv.NewWriter()
	d, err := w.Add(rows)
	testkit.Must(t, errors.Join(err, os.WriteFile(filepath.Join(dir, w.Name()), w.Bytes(), 0o600)))
	return &txlog.DeletionVector{
		StorageType: d.StorageType, PathOrInlineDv: d.PathOrInline, Offset: new(int32(d.Offset)), SizeInBytes: int32(d.Size), Cardinality: d.Cardinality,
	}
}
