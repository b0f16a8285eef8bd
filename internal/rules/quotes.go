package rules

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

// A doubled quote in a string is one quote to deltafs and to Spark from 4.1, and
// nothing to an earlier Spark. All of them may have stored one in a default or a
// generated column, and the log does not say which did.

// checkQuotes refuses the needed rows, or all if that is nil, whose computed value depends on that.
func (c *columnRules) checkQuotes(source *formula, b *batch.Batch, computed *batch.Column, needed []bool) error {
	if source.withoutQuotes == nil {
		return nil
	}
	other, err := source.withoutQuotes.Eval(b)
	if err != nil {
		return fmt.Errorf("%s fails as Spark before 4.1 reads its doubled quote: %w", source.text, err)
	}
	rows, err := c.mismatches(computed, other)
	for _, row := range rows {
		if needed == nil || needed[row] {
			return &noValueError{
				row, fmt.Sprintf("%s gives %s, but %s in Spark before 4.1, which drops a doubled quote", source.text, showValue(computed, row), showValue(other, row)),
				"run deltafs verify --repair, which respells it so that all read it alike",
			}
		}
	}
	return err
}

// Contradicted reports whether a sample of the rows of snap has a value of a
// generated column that its expression does not give.
func Contradicted(ctx context.Context, t *table.Table, snap *txlog.Snapshot, column int) (bool, error) {
	r := &Enforcer{Shape: ShapeOf(snap), columns: make([]columnRules, len(snap.Schema()))}
	if err := r.columns[column].compile(r.Shape, r.Shape.Schema[column]); err != nil {
		return false, err
	}
	for _, add := range evenly(slices.Collect(snap.Files()), zoneSampleFiles) {
		evidence, err := r.sampleFile(ctx, t, snap, add, []int{column}, new(zoneSampleRows/zoneSampleFiles))
		if evidence != "" {
			return true, nil
		}
		if err != nil && !errors.Is(err, errSampled) && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
	}
	return false, nil
}
