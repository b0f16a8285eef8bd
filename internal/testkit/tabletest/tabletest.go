// Package tabletest opens tables for the tests of the packages between
// internal/table and engine.
package tabletest

import (
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/deltafs/deltafs/internal/storage/diskcache"
	"github.com/deltafs/deltafs/internal/storage/local"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/internal/testkit"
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
