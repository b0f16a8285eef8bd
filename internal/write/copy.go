package write

import (
	"context"
	"errors"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/rules"
)

// minCopiedGroup is the average size below which row groups are better merged than copied.
const minCopiedGroup = 256 << 10

var errBrokenRule = errors.New("a row breaks a rule")

// copyable returns the source as Parquet if its row groups can be stored as they are.
func (l *loader) copyable(src input.Source) (*parquetio.File, error) {
	s := l.rules.Shape
	if len(s.PartitionBy) > 0 || rules.HasIdentity(s.Schema) || l.faults.Total() > 0 {
		return nil, nil
	}
	file := input.Parquet(src, s.Schema)
	if file == nil || file.NumRows() == 0 {
		return nil, nil
	}
	groups := file.NumRowGroups()
	if groups > 1 && src.Size/int64(groups) < minCopiedGroup {
		return nil, nil
	}
	fits := true
	err := l.files.unpartitioned().extend(func(w *parquetio.Writer) error {
		for group := range groups {
			fits = fits && file.RowGroupBytes(group)/2 < l.files.spec.TargetSize && w.CanCopy(file, group)
		}
		return nil
	})
	if err != nil || !fits {
		return nil, err
	}
	return file, nil
}

// copyRowGroups stores the row groups of file without encoding them again.
// Every value is still decoded and checked. It stops at the first fault.
func (l *loader) copyRowGroups(ctx context.Context, file *parquetio.File, progress func(fraction float64)) error {
	var checked int64
	check := func(b *batch.Batch) error {
		var broken error
		_, err := l.rules.Apply(b, nil, func(int, refusal.Fault) { broken = errBrokenRule })
		checked += int64(b.Len)
		progress(float64(checked) / float64(file.NumRows()))
		return errors.Join(err, broken, ctx.Err())
	}
	for group := 0; group < file.NumRowGroups(); {
		err := l.files.unpartitioned().extend(func(w *parquetio.Writer) (err error) {
			group, err = w.CopyRowGroups(ctx, file, group, l.files.spec.TargetSize, check)
			return err
		})
		if err != nil {
			return err
		}
	}
	l.rows += checked
	return nil
}
