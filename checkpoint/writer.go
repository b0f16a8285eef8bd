package checkpoint

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

const (
	hintName     = deltakey.LogDir + "/_last_checkpoint"
	maxHintBytes = 1 << 20
	// batchBytes ends a batch early when its statistics are long.
	batchBytes    = 4 << 20
	rowGroupBytes = 8 << 20
	// maxSortedFiles is the most files that are sorted. No reader needs that, but it makes the bytes repeatable.
	maxSortedFiles = 100_000
)

// Name returns the name, from the table's root, of the file that [Write] makes for a version.
func Name(version int64) string {
	return fmt.Sprintf("%s/%020d.checkpoint.parquet", deltakey.LogDir, version)
}

// hint is the content of _last_checkpoint.
type hint struct {
	Version     int64 `json:"version"`
	Size        int64 `json:"size"`
	SizeInBytes int64 `json:"sizeInBytes"`
	AddFiles    int   `json:"numOfAddFiles"`
}

// Write stores a snapshot as a checkpoint in one file, and once that is durable
// names it in _last_checkpoint. The checkpoint follows the V2 spec if the table
// has that feature. It holds all of the snapshot's state but the tombstones and
// txn records that have expired. If the file already exists, Write does nothing.
func Write(ctx context.Context, store Store, snapshot *txlog.Snapshot) error {
	if err := snapshot.CheckWritable(); err != nil {
		return err
	}
	written, err := writeFile(ctx, store, snapshot)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("write %s: %w", Name(snapshot.Version()), err)
	}
	if superseded(ctx, store, snapshot.Version()) {
		return nil
	}
	data, err := json.Marshal(written)
	if err != nil {
		return err
	}
	return store.Replace(ctx, hintName, data)
}

// superseded reports whether the hint names a later checkpoint that exists.
func superseded(ctx context.Context, store Store, version int64) bool {
	r, err := store.Open(ctx, hintName, -1)
	if err != nil {
		return false
	}
	defer r.Close()
	var current hint
	if json.NewDecoder(io.NewSectionReader(r, 0, min(r.Size(), maxHintBytes))).Decode(&current) != nil || current.Version <= version {
		return false
	}
	_, err = store.Stat(ctx, Name(current.Version))
	return err == nil
}

func writeFile(ctx context.Context, store Store, snapshot *txlog.Snapshot) (hint, error) {
	object, err := store.Create(ctx, Name(snapshot.Version()))
	if err != nil {
		return hint{}, err
	}
	defer object.Abort()
	columns := schema.Schema{txnColumn, addColumnFor(snapshot), removeColumn, metadataColumn, protocolColumn, domainColumn}
	v2 := snapshot.Supports("v2Checkpoint")
	if v2 {
		columns = append(columns, v2Column, sidecarColumn)
	}
	file, err := parquetio.NewWriter(object, columns, parquetio.WriteOptions{RowGroupBytes: rowGroupBytes, DeclareCalendar: true})
	if err != nil {
		return hint{}, err
	}
	w := &actionWriter{ctx: ctx, file: file, batch: batch.New(columns)}
	if v2 {
		writeAll(w, v2Column, one(snapshot.Version()), encodeV2)
	}
	writeAll(w, protocolColumn, one(snapshot.Protocol()), encodeProtocol)
	writeAll(w, metadataColumn, one(snapshot.Metadata().Clone()), encodeMetadata)
	writeAll(w, txnColumn, liveTxns(snapshot), encodeTxn)
	writeAll(w, domainColumn, sortedDomains(snapshot), encodeDomain)
	writeAll(w, addColumn, liveFiles(snapshot), encodeAdd)
	writeAll(w, removeColumn, liveTombstones(snapshot), encodeRemove)
	if w.flush(); w.err != nil {
		return hint{}, w.err
	}
	if err := file.Close(); err != nil {
		return hint{}, err
	}
	return hint{snapshot.Version(), file.Rows(), file.Size(), snapshot.NumFiles()}, object.Commit()
}

// An actionWriter gathers actions into batches of bounded size.
type actionWriter struct {
	ctx   context.Context
	file  *parquetio.Writer
	batch *batch.Batch
	err   error
}

func writeAll[T any](w *actionWriter, kind schema.Field, actions iter.Seq[T], encode func(*batch.Column, T)) {
	const measureEvery = 64
	column := w.batch.Columns[w.batch.Schema.Index(kind.Name)]
	w.pad()
	for action := range actions {
		if w.err != nil {
			return
		}
		encode(column, action)
		column.AppendNested()
		w.batch.Len++
		if n := w.batch.Len; n == batchRows || n%measureEvery == 0 && column.MemorySize() > batchBytes {
			w.flush()
		}
	}
}

// pad fills the other columns with nulls for the rows added so far.
func (w *actionWriter) pad() {
	for _, c := range w.batch.Columns {
		if c.Len < w.batch.Len {
			c.AppendNulls(w.batch.Len - c.Len)
		}
	}
}

func (w *actionWriter) flush() {
	if w.err = cmp.Or(w.err, w.ctx.Err()); w.err == nil && w.batch.Len > 0 {
		w.pad()
		w.err = w.file.Write(w.batch)
		w.batch.Reset()
	}
}

func one[T any](value T) iter.Seq[T] { return slices.Values([]T{value}) }

// expiry returns the time, in milliseconds, before which records have expired.
// Without a valid retention, none has.
func expiry(retention time.Duration, err error) int64 {
	if err != nil {
		return math.MinInt64
	}
	return time.Now().Add(-retention).UnixMilli()
}

func liveFiles(snapshot *txlog.Snapshot) iter.Seq[*txlog.Add] {
	if snapshot.NumFiles() > maxSortedFiles {
		return snapshot.UnorderedFiles()
	}
	return snapshot.Files()
}

func liveTombstones(snapshot *txlog.Snapshot) iter.Seq[*txlog.Remove] {
	cutoff := expiry(snapshot.FileRetention())
	live := slices.DeleteFunc(slices.Collect(snapshot.Tombstones()), func(r *txlog.Remove) bool { return r.DeletionTimestamp < cutoff })
	slices.SortFunc(live, func(a, b *txlog.Remove) int {
		if a.Path != b.Path {
			return cmp.Compare(a.Path, b.Path)
		}
		return cmp.Compare(a.DeletionVector.UniqueID(), b.DeletionVector.UniqueID())
	})
	return slices.Values(live)
}

func liveTxns(snapshot *txlog.Snapshot) iter.Seq[*txlog.Txn] {
	cutoff := expiry(txlog.ParseInterval(snapshot.Property(deltakey.TxnRetention)))
	live := slices.DeleteFunc(slices.Collect(snapshot.Txns()), func(t *txlog.Txn) bool { return t.LastUpdated != 0 && t.LastUpdated < cutoff })
	slices.SortFunc(live, func(a, b *txlog.Txn) int { return cmp.Compare(a.AppID, b.AppID) })
	return slices.Values(live)
}

func sortedDomains(snapshot *txlog.Snapshot) iter.Seq[*txlog.DomainMetadata] {
	return slices.Values(slices.SortedFunc(snapshot.Domains(), func(a, b *txlog.DomainMetadata) int {
		return cmp.Compare(a.Domain, b.Domain)
	}))
}
