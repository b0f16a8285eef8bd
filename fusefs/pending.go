package fusefs

import (
	"context"
	"errors"

	"github.com/deltafs/deltafs/engine"
)

// readOnlyEngine answers for the methods that engine.Table does not have yet.
type readOnlyEngine struct{ missing }

type missing struct{}

func (missing) HasRows(engine.Input) bool { return true }

func (missing) FindCommit(context.Context, string, int64) (int64, bool, error) {
	return 0, false, errors.ErrUnsupported
}

func (missing) Append(context.Context, []engine.Input, engine.AppendOptions) (engine.Result, error) {
	return engine.Result{}, errors.ErrUnsupported
}

func (missing) AutoCompact(context.Context) (engine.Result, error) { return engine.Result{}, nil }
