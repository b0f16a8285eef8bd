package table

import (
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/partition"
	"github.com/deltafs/deltafs/txlog"
)

// Exposed reports whether Spark's VACUUM would delete the live file at logPath.
// It does when it would escape that path differently, and so not find it in the log.
func (t *Table) Exposed(logPath string) bool {
	if partition.SparkPath(logPath) == logPath {
		return false
	}
	store, _, err := t.Locate(logPath)
	return err == nil && store == t.Store
}

// SparkTombstone returns the tombstone that makes Spark's VACUUM keep an exposed
// file for the retention, or nil if there is no need or no way. The remove itself
// cannot serve: it must spell the path as the add did, or Spark would keep the rows.
func (t *Table) SparkTombstone(remove *txlog.Remove) *txlog.Remove {
	if !t.Exposed(remove.Path) {
		return nil
	}
	tombstone := *remove
	tombstone.Path, tombstone.DataChange = partition.SparkPath(remove.Path), false
	if scheme, _ := cutScheme(remove.Path); scheme == "" && strings.Contains(tombstone.Path, ":") {
		return nil // Spark might take it for a scheme, and then could not read the log
	}
	return &tombstone
}

// withSparkTombstones returns tx with a SparkTombstone for each remove that needs
// one. They come last, so that they are what a checkpoint keeps.
func (t *Table) withSparkTombstones(tx *txlog.Transaction) *txlog.Transaction {
	extended := *tx
	extended.Removes = slices.Clip(tx.Removes)
	for _, remove := range tx.Removes {
		if tombstone := t.SparkTombstone(remove); tombstone != nil {
			extended.Removes = append(extended.Removes, tombstone)
		}
	}
	return &extended
}
