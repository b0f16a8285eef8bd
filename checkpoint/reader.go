// Package checkpoint reads and writes the checkpoints of a Delta Lake log.
package checkpoint

import (
	"context"
	"errors"
	"io"

	"github.com/deltafs/deltafs/txlog"
)

// Reader decodes Parquet checkpoints for a [txlog.Log]. Its zero value is ready to use.
type Reader struct{}

// ReadCheckpoint implements [txlog.CheckpointReader].
func (Reader) ReadCheckpoint(ctx context.Context, file io.ReaderAt, size int64, apply func(*txlog.Actions)) error {
	return errors.New("checkpoint: not implemented")
}
