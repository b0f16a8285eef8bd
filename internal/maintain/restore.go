package maintain

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Restore commits a new version with the files, schema and properties of an
// earlier one. The protocol, tags, txn records and watermarks never go back.
// Rows count only where statistics give them.
func Restore(ctx context.Context, t *table.Table, version int64) (result commit.Result, err error) {
	err = commit.Retry(ctx, t, func(latest *txlog.Snapshot) (err error) {
		result, err = restoreOnce(ctx, t, latest, version)
		return err
	})
	return result, err
}

func restoreOnce(ctx context.Context, t *table.Table, latest *txlog.Snapshot, version int64) (commit.Result, error) {
	target, err := t.Log.Snapshot(ctx, version)
	if err != nil {
		return commit.Result{}, err
	}
	tx := planRestore(latest, target)
	var snap *txlog.Snapshot
	err = withLease(ctx, t, "restore", func(ctx context.Context) error {
		err := parallel.ForEach(ctx, len(tx.Adds), parallelRequests, func(ctx context.Context, i int) error { return checkStored(ctx, t, tx.Adds[i]) })
		if err != nil {
			return fmt.Errorf("cannot restore version %d: %w", version, err)
		}
		snap, err = commit.Existing(ctx, t, latest, tx)
		return err
	})
	if err != nil {
		return commit.Result{}, err
	}
	result := summarize(snap.Version(), latest, tx)
	if n := onceLoadsSince(latest, target); n > 0 {
		result.Notes = []string{fmt.Sprintf("once/ and --once will still skip the files that they loaded after version %d (%d of them); "+
			"to load those again, append them plainly", version, n)}
	}
	return result, nil
}

// onceLoadsSince counts the files that latest records as loaded once, and target does not.
func onceLoadsSince(latest, target *txlog.Snapshot) (n int) {
	for txn := range latest.Txns() {
		if strings.HasPrefix(txn.AppID, deltakey.OncePrefix) && target.Txn(txn.AppID) == nil {
			n++
		}
	}
	return n
}

func planRestore(latest, target *txlog.Snapshot) *txlog.Transaction {
	tx := &txlog.Transaction{
		Operation:  "RESTORE",
		Parameters: map[string]string{"version": strconv.FormatInt(target.Version(), 10)},
		Protocol:   latest.Protocol().With(target.Protocol().Features()...),
		Domains:    restoredDomains(latest, target),
		ReadFiles:  slices.Collect(latest.UnorderedFiles()),
		ReadsMatch: commit.AnyFile,
	}
	if metadata := restoredMetadata(latest, target); !metadata.Equal(latest.Metadata()) {
		tx.Metadata = metadata
	}
	now := time.Now()
	var addedBytes, removedBytes int64
	for add := range latest.Files() {
		if !holds(target, add) {
			tx.Removes, removedBytes = append(tx.Removes, add.Remove(now, true)), removedBytes+add.Size
		}
	}
	for add := range target.Files() {
		if !holds(latest, add) {
			again := *add
			again.DataChange = true
			tx.Adds, addedBytes = append(tx.Adds, &again), addedBytes+add.Size
		}
	}
	tx.Metrics = map[string]string{
		"numRestoredFiles":       strconv.Itoa(len(tx.Adds)),
		"numRemovedFiles":        strconv.Itoa(len(tx.Removes)),
		"restoredFilesSize":      strconv.FormatInt(addedBytes, 10),
		"removedFilesSize":       strconv.FormatInt(removedBytes, 10),
		"numOfFilesAfterRestore": strconv.Itoa(target.NumFiles()),
		"tableSizeAfterRestore":  strconv.FormatInt(target.Size(), 10),
	}
	return tx
}

// holds reports whether a snapshot has the file, with the same deletion vector.
func holds(snap *txlog.Snapshot, add *txlog.Add) bool {
	there := snap.File(add.Path)
	return there != nil && there.DeletionVector.UniqueID() == add.DeletionVector.UniqueID()
}

// restoredMetadata is the target's, with the latest tags, and the counters that keep
// column ids and identity values from being given out twice.
func restoredMetadata(latest, target *txlog.Snapshot) *txlog.Metadata {
	metadata := target.Metadata().Clone()
	metadata.ID, metadata.CreatedTime = latest.Metadata().ID, latest.Metadata().CreatedTime
	metadata.Configuration = withTagsOf(latest, metadata.Configuration)
	newest, _ := strconv.ParseInt(latest.Property(deltakey.MaxColumnID), 10, 64)
	if old, err := strconv.ParseInt(target.Property(deltakey.MaxColumnID), 10, 64); err == nil && newest > old {
		metadata.Configuration[deltakey.MaxColumnID] = strconv.FormatInt(newest, 10)
	}
	columns := slices.Clone(target.Schema())
	for i, column := range columns {
		j := slices.IndexFunc(latest.Schema(), func(f schema.Field) bool { return f.PhysicalName() == column.PhysicalName() })
		step, isIdentity := column.Int(deltakey.IdentityStep)
		if j < 0 || !isIdentity {
			continue
		}
		mark, moved := latest.Schema()[j].Int(deltakey.IdentityWatermark)
		if old, ok := column.Int(deltakey.IdentityWatermark); moved && (!ok || step > 0 && mark > old || step < 0 && mark < old) {
			columns[i] = column.With(deltakey.IdentityWatermark, mark)
			metadata.SchemaString = columns.JSONInPlaceOf(metadata.SchemaString)
		}
	}
	return metadata
}

// restoredDomains brings back the clustering columns, which follow the schema.
func restoredDomains(latest, target *txlog.Snapshot) []*txlog.DomainMetadata {
	now, then := latest.Domain(deltakey.ClusteringDomain), target.Domain(deltakey.ClusteringDomain)
	if now != nil && then == nil {
		then = &txlog.DomainMetadata{Domain: deltakey.ClusteringDomain, Configuration: `{"clusteringColumns":[]}`}
	}
	if then == nil || now != nil && *now == *then {
		return nil
	}
	return []*txlog.DomainMetadata{then}
}

// checkStored fails unless a data file and its deletion vector are still there.
func checkStored(ctx context.Context, t *table.Table, add *txlog.Add) error {
	paths, err := filesOf(add.Path, add.DeletionVector)
	if err != nil {
		return err
	}
	for _, logPath := range paths {
		store, name, err := t.Locate(logPath)
		if err != nil {
			return err
		}
		switch info, err := store.Stat(ctx, name); {
		case errors.Is(err, fs.ErrNotExist):
			return fmt.Errorf("the file %q is gone, perhaps by vacuum", name)
		case err != nil:
			return err
		case logPath == add.Path && info.Size != add.Size:
			return fmt.Errorf("the file %q has %d bytes, but the log says %d", name, info.Size, add.Size)
		}
	}
	return nil
}

// summarize counts a file whose deletion vector changed by the difference in its rows.
func summarize(version int64, before *txlog.Snapshot, tx *txlog.Transaction) commit.Result {
	result := commit.Result{Version: version, Committed: true, FilesAdded: int64(len(tx.Adds)), FilesRemoved: int64(len(tx.Removes))}
	for _, remove := range tx.Removes {
		rows, _ := scan.LiveRows(before.File(remove.Path))
		result.RowsRemoved += rows
	}
	for _, add := range tx.Adds {
		rows, _ := scan.LiveRows(add)
		if replaced := before.File(add.Path); replaced != nil {
			had, _ := scan.LiveRows(replaced)
			result.RowsRemoved -= min(rows, had)
			rows -= min(rows, had)
		}
		result.RowsAdded += rows
	}
	return result
}
