package engine

import (
	"context"

	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/parallel"
)

// newBudget gives jobs two thirds of Options.Memory. The rest is for garbage that awaits collection.
func newBudget(memory int64) *parallel.Budget { return parallel.NewBudget(memory - memory/3) }

// startLoad starts the job that reads the sources.
func (t *Table) startLoad(ctx context.Context, sources []input.Source) (_ context.Context, end func()) {
	ctx, end = t.table.Limits().Memory.Start(ctx)
	hold := parallel.NewHold(ctx)
	for i := range sources {
		sources[i].Memory = hold
	}
	return ctx, end
}
