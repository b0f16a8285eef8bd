package change

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/expr"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// UpdateOptions say what Update changes. Package engine describes them.
type UpdateOptions struct {
	Set      []string
	Where    string
	Progress func(done, total int64)
}

// Update sets columns in the rows for which a condition is true. A row that
// would break a rule gives a *refusal.Error.
func Update(ctx context.Context, t *table.Table, opts UpdateOptions) (commit.Result, error) {
	if len(opts.Set) == 0 {
		return commit.Result{}, errors.New("an update needs at least one COLUMN=EXPRESSION")
	}
	return run(ctx, t, opts.Progress, func(w *work) (operation, error) {
		if err := w.checkChangeable(); err != nil {
			return nil, err
		}
		filter, err := scan.NewFilter(w.snap, opts.Where)
		if err != nil {
			return nil, err
		}
		u, err := newUpdate(w, opts.Set, func() (*rules.Enforcer, error) { return rules.New(ctx, t, w.snap) })
		if err != nil {
			return nil, err
		}
		return func(ctx context.Context) (*txlog.Transaction, error) {
			tx, sum, err := w.replaceMatches(ctx, "UPDATE", w.searchFor(filter.Expr), u.newEditor)
			if tx != nil {
				w.rowsAdded, w.rowsRemoved = sum.matched, sum.matched
				tx.Parameters["deltafs.set"] = parameter(opts.Set...)
				measure(tx, map[string]int64{"numUpdatedRows": sum.matched})
			}
			return tx, err
		}, nil
	})
}

// assignment sets a column, or a struct field in one.
type assignment struct {
	path  []int      // the column's position, then the fields'
	value *expr.Expr // nil for the column's default
}

type update struct {
	*work
	newRules    func() (*rules.Enforcer, error)
	assignments []assignment
	columns     []int // that they set
}

func newUpdate(w *work, texts []string, newRules func() (*rules.Enforcer, error)) (*update, error) {
	enforcer, err := newRules()
	if err != nil {
		return nil, err
	}
	u := &update{work: w, newRules: newRules}
	for _, text := range texts {
		a, err := parseAssignment(text, w.snap.Schema())
		if err != nil {
			return nil, err
		}
		name := w.fields[a.path[0]].Name
		if isIdentity, _ := enforcer.Identity(a.path[0]); isIdentity {
			return nil, fmt.Errorf("the identity column %q cannot be updated", name)
		}
		if slices.ContainsFunc(u.assignments, a.overlaps) {
			return nil, fmt.Errorf("the column %q is set more than once", name)
		}
		u.assignments, u.columns = append(u.assignments, a), append(u.columns, a.path[0])
	}
	return u, nil
}

func parseAssignment(text string, s schema.Schema) (a assignment, err error) {
	names, value, err := expr.SplitAssignment(text)
	if err != nil {
		return a, err
	}
	target := schema.StructOf(s...)
	for depth, name := range names {
		i := target.Fields.Index(name)
		if i < 0 || target.Kind != schema.Struct {
			return a, fmt.Errorf("there is no column %q to set: the table has %s", strings.Join(names[:depth+1], "."), refusal.Shorten(s.String()))
		}
		a.path, target = append(a.path, i), target.Fields[i].Type
	}
	if len(names) == 1 && strings.EqualFold(strings.TrimSpace(value), "default") {
		return a, nil
	}
	if a.value, err = expr.Compile(value, s); err == nil {
		a.value, err = a.value.As(target)
	}
	if err != nil {
		return a, fmt.Errorf("setting %s: %w", strings.Join(names, "."), err)
	}
	return a, nil
}

func (a assignment) overlaps(b assignment) bool {
	shared := min(len(a.path), len(b.path))
	return slices.Equal(a.path[:shared], b.path[:shared])
}

// withField returns c with the values at a path of struct fields replaced. A
// null struct becomes one whose other fields are null.
func withField(c *batch.Column, path []int, values *batch.Column) *batch.Column {
	if len(path) == 0 {
		return values
	}
	children := slices.Clone(c.Children)
	children[path[0]] = withField(children[path[0]], path[1:], values)
	return &batch.Column{Type: c.Type, Len: c.Len, Children: children}
}

// newEditor compiles the rules for each file, as they serve one goroutine.
func (u *update) newEditor(h *matchedFile) (editor, error) {
	enforcer, err := u.newRules()
	return func(old *batch.Batch, positions []int64) (*batch.Batch, error) {
		assigned, err := u.assign(old, positions)
		if err != nil {
			return nil, err
		}
		return u.completeUpdate(enforcer, assigned, old, u.columns, func(row int, fault refusal.Fault) refusal.Fault {
			fault.File, fault.Line = h.add.Path, positions[row]+1
			return fault
		})
	}, err
}

// completeUpdate applies the rules to b, which is old with some columns assigned, and
// returns it with the work's fields. locate adds a row's file and line to a fault.
func (w *work) completeUpdate(enforcer *rules.Enforcer, b, old *batch.Batch, assigned []int, locate func(row int, fault refusal.Fault) refusal.Fault) (*batch.Batch, error) {
	var faults refusal.Faults
	edited, err := enforcer.ApplyUpdate(b, old, assigned, func(row int, fault refusal.Fault) { faults.Add(locate(row, fault)) })
	if err == nil {
		err = faults.Err()
	}
	if err != nil {
		return nil, err
	}
	for i := range edited.Columns {
		if isIdentity, _ := enforcer.Identity(i); isIdentity {
			edited.Columns[i] = old.Columns[i] // an update numbers no row
		}
	}
	if w.tracking != nil {
		return w.tracked(edited, old.Columns[len(edited.Columns)]), nil
	}
	return edited, nil
}

// assign evaluates every value on the old rows.
func (u *update) assign(old *batch.Batch, positions []int64) (*batch.Batch, error) {
	s := u.snap.Schema()
	b := &batch.Batch{Schema: s, Columns: slices.Clone(old.Columns[:len(s)]), Len: old.Len}
	for _, a := range u.assignments {
		var values *batch.Column
		if a.value != nil {
			var err error
			if values, err = a.value.Eval(old); err != nil {
				return nil, locate(err, a.value, func() []int64 { return positions })
			}
		}
		b.Columns[a.path[0]] = withField(b.Columns[a.path[0]], a.path[1:], values)
	}
	return b, nil
}

// tracked adds the tracking columns to changed rows. They keep their ids, and
// a null version means that of the commit.
func (w *work) tracked(b *batch.Batch, ids *batch.Column) *batch.Batch {
	versions := batch.NewColumn(ids.Type)
	versions.AppendNulls(b.Len)
	return &batch.Batch{Schema: w.fields, Columns: append(slices.Clip(b.Columns), ids, versions), Len: b.Len}
}
