package scan

import (
	"github.com/deltafs/deltafs/internal/expr"
	"github.com/deltafs/deltafs/txlog"
)

// Filter is a condition on the rows of a snapshot. It is safe for concurrent use.
type Filter struct {
	// Expr is compiled against the snapshot's whole schema. It is nil if every row matches.
	Expr *expr.Expr
	snap *txlog.Snapshot
}

// NewFilter compiles a SQL condition. The empty text matches every row.
func NewFilter(snap *txlog.Snapshot, where string) (*Filter, error) {
	if where == "" {
		return &Filter{snap: snap}, nil
	}
	condition, err := expr.CompileCondition(where, snap.Schema())
	if err != nil {
		return nil, err
	}
	return &Filter{Expr: condition, snap: snap}, nil
}

// MayMatch reports false only if the file's partition values and statistics
// prove that none of its rows matches.
func (f *Filter) MayMatch(add *txlog.Add) bool {
	return f.Expr == nil || f.Expr.MayMatch(Bounds(f.snap, add))
}
