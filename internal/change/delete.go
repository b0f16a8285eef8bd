package change

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

// DeleteOptions choose the rows for Delete. Package engine describes them.
type DeleteOptions struct {
	Where    string
	Progress func(done, total int64)
}

// Delete removes the rows for which a condition is true.
func Delete(ctx context.Context, t *table.Table, opts DeleteOptions) (commit.Result, error) {
	if strings.TrimSpace(opts.Where) == "" {
		return commit.Result{}, errors.New("a delete needs a condition: to delete every row, use true")
	}
	return run(ctx, t, opts.Progress, func(w *work) (operation, error) {
		if err := w.checkChangeable(); err != nil {
			return nil, err
		}
		filter, err := scan.NewFilter(w.snap, opts.Where)
		if err != nil {
			return nil, err
		}
		return func(ctx context.Context) (*txlog.Transaction, error) { return w.delete(ctx, w.searchFor(filter.Expr)) }, nil
	})
}

func (w *work) delete(ctx context.Context, s search) (*txlog.Transaction, error) {
	if s.whole != nil && hasFeed(w.snap) {
		// Readers of the feed take removed files as deleted rows, if a commit has no
		// change file at all. Not all of them apply the files' vectors.
		w.discard(ctx)
		w.feed = slices.ContainsFunc(w.candidates(s.mayMatch), hasVector)
	}
	tx, sum, err := w.replaceMatches(ctx, "DELETE", s, nil)
	if tx != nil {
		w.rowsRemoved = sum.matched
		measure(tx, map[string]int64{"numDeletedRows": sum.matched})
	}
	return tx, err
}

// replaceMatches stages the removal or replacement of the rows that a search finds.
func (w *work) replaceMatches(ctx context.Context, name string, s search, newEditor func(*matchedFile) (editor, error)) (*txlog.Transaction, totals, error) {
	files := w.candidates(s.mayMatch)
	w.progress.start(files, 0)
	matched, err := w.find(ctx, files, s)
	if err == nil {
		err = w.replace(ctx, matched, newEditor)
	}
	if err != nil {
		return nil, totals{}, err
	}
	tx, sum, err := w.transaction(ctx, name, true)
	if tx == nil || err != nil {
		return nil, sum, err
	}
	// A file that held no match may go without conflict: if any of its rows
	// change, they come back in a file that this sees.
	tx.ReadsMatch = s.mayMatch
	tx.Parameters["predicate"] = parameter()
	if s.condition != nil {
		tx.Parameters["predicate"] = parameter(s.condition.String())
	}
	measure(tx, map[string]int64{"numCopiedRows": sum.copied})
	return tx, sum, nil
}
