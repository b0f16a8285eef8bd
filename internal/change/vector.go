package change

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/deltafs/deltafs/internal/dv"
	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/txlog"
)

const (
	// vectorFileBytes is the size after which a new file of vectors starts.
	vectorFileBytes = 16 << 20
	cleanupTimeout  = time.Minute
)

func hasVector(add *txlog.Add) bool { return add.DeletionVector != nil }

// storeVectors writes the hits' new vectors, and returns the actions that put
// their files back with them.
func (w *work) storeVectors(ctx context.Context, hits []*hit) ([]*txlog.Add, error) {
	var adds []*txlog.Add
	file := dv.NewWriter()
	for i, h := range hits {
		d, err := file.Add(h.vector)
		if err != nil {
			return nil, err
		}
		add := *h.add
		add.DataChange, add.Stats = true, widenStats(add.Stats, h.stored)
		add.DeletionVector = &txlog.DeletionVector{
			StorageType: d.StorageType, PathOrInlineDv: d.PathOrInline,
			Offset: new(int32(d.Offset)), SizeInBytes: int32(d.Size), Cardinality: d.Cardinality,
		}
		if adds = append(adds, &add); i < len(hits)-1 && len(file.Bytes()) < vectorFileBytes {
			continue
		}
		w.vectorFiles = append(w.vectorFiles, file.Name())
		// No other writer has this name, so only a repeated request can find it taken.
		if err := storage.Put(ctx, w.table.Store, file.Name(), file.Bytes()); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, fmt.Errorf("storing deletion vectors: %w", err)
		}
		file = dv.NewWriter()
	}
	return adds, nil
}

func (w *work) discardVectors(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	for _, name := range w.vectorFiles {
		if err := w.table.Store.Delete(ctx, name); err != nil {
			w.table.Logger.Warn("an uncommitted deletion vector file remains until a vacuum", "table", w.table.URL, "error", err)
		}
	}
	w.vectorFiles = nil
}

// widenStats returns statistics for a file with a vector: they must count its
// stored rows, and say that the bounds may belong to deleted ones.
func widenStats(stats string, rows int64) string {
	var members map[string]json.RawMessage
	if json.Unmarshal([]byte(stats), &members) != nil || members == nil {
		members = map[string]json.RawMessage{}
	}
	delete(members, "numRecords")
	members["tightBounds"] = json.RawMessage("false")
	rest, _ := json.Marshal(members) // they were parsed from JSON
	return fmt.Sprintf(`{"numRecords":%d,%s`, rows, rest[1:])
}
