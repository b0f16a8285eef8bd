package change

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/dv"
	"github.com/deltafs/deltafs/internal/filestats"
	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/txlog"
)

// vectorFileBytes is the size after which a new file of vectors starts.
const vectorFileBytes = 16 << 20

func hasVector(add *txlog.Add) bool { return add.DeletionVector != nil }

// storeVectors writes the matched files' new vectors, and returns the actions that put
// their files back with them.
func (w *work) storeVectors(ctx context.Context, matched []*matchedFile) ([]*txlog.Add, error) {
	var adds []*txlog.Add
	file := dv.NewWriter()
	for i, h := range matched {
		d, err := file.Add(h.vector)
		if err != nil {
			return nil, err
		}
		add := *h.add
		add.DataChange, add.Stats = true, filestats.Widen(add.Stats, h.stored)
		add.DeletionVector = (*txlog.DeletionVector)(&d)
		if adds = append(adds, &add); i < len(matched)-1 && len(file.Bytes()) < vectorFileBytes {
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
	commit.Discard(ctx, w.table, w.vectorFiles)
	w.vectorFiles = nil
}
