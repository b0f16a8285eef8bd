// Package rules completes rows and checks them against a table's definition:
// defaults, generated and identity columns, NOT NULL, lengths and constraints.
package rules

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/expr"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Reporter is told of each row that breaks a rule. The fault lacks only its
// file and line.
type Reporter func(row int, fault refusal.Fault)

// Enforcer completes rows and checks them against one version of a table. It
// hands out identity values, so it serves one commit and one goroutine.
type Enforcer struct {
	Shape   Shape
	base    *txlog.Snapshot // nil for a new table
	columns []columnRules
	checks  []Check
}

// columnRules holds the rules of one top-level column.
type columnRules struct {
	field      schema.Field
	partition  bool
	limits     *limits // nil if any value of the type will do
	identity   *sequence
	generated  *formula
	byDefault  *formula // the default
	defaultErr error    // why the default cannot be evaluated, which matters only if it is needed
	// notUTC, if set, describes a stored value that was computed in another time zone.
	notUTC func() (string, error)
}

// formula is an expression that gives a column's values.
type formula struct {
	*expr.Expr
	text string
	// withoutQuotes, if the text has a doubled quote, is the expression as Spark before 4.1 reads it.
	withoutQuotes *formula
}

// New compiles the rules of snap. A rule that cannot be evaluated is a *refusal.Error.
func New(ctx context.Context, t *table.Table, snap *txlog.Snapshot) (*Enforcer, error) {
	return ForShape(ctx, t, snap, ShapeOf(snap))
}

// ForShape is New for a version that is yet to follow base, which is nil for a new table.
func ForShape(ctx context.Context, t *table.Table, base *txlog.Snapshot, s Shape) (*Enforcer, error) {
	r, err := compile(s)
	if err != nil {
		return nil, refusal.New(refusal.Fault{
			Rule:   "the table has a rule that deltafs cannot keep: " + err.Error(),
			Remedy: "write with another engine or, if it is a CHECK, drop the constraint with deltafs alter",
		})
	}
	r.base = base
	r.checkUTCOnDemand(ctx, t, base)
	return r, nil
}

func compile(s Shape) (*Enforcer, error) {
	r := &Enforcer{Shape: s, columns: make([]columnRules, len(s.Schema))}
	for i, f := range s.Schema {
		if err := r.columns[i].compile(s, f); err != nil {
			return nil, fmt.Errorf("column %q: %w", f.Name, err)
		}
	}
	var err error
	r.checks, err = compileChecks(s)
	return r, err
}

func (c *columnRules) compile(s Shape, f schema.Field) (err error) {
	c.field, c.partition = f, s.IsPartition(f.Name)
	if c.limits, err = limitsOf(f); err != nil {
		return err
	}
	if c.identity, err = sequenceOf(f); err != nil {
		return err
	}
	if text, ok := f.Text(deltakey.Default); ok {
		c.byDefault, c.defaultErr = s.compileFormula("DEFAULT "+text, text, nil, f.Type)
	}
	text, ok := f.Text(deltakey.Generated)
	if !ok {
		return nil
	}
	if c.generated, err = s.compileFormula("GENERATED ALWAYS AS ("+text+")", text, s.Schema, f.Type); err != nil {
		return err
	}
	for _, used := range c.generated.Columns() {
		if _, ok := s.Schema[used].Text(deltakey.Generated); ok {
			return fmt.Errorf("%s uses %q, which is generated too", c.generated.text, s.Schema[used].Name)
		}
	}
	return nil
}

func (s Shape) compileFormula(title, text string, scope schema.Schema, result schema.Type) (*formula, error) {
	e, err := expr.CompileIn(text, scope, s.Properties[deltakey.TimeZone])
	if err == nil {
		e, err = e.As(result)
	}
	if err != nil {
		return nil, fmt.Errorf("%s cannot be evaluated: %w", title, err)
	}
	f := &formula{Expr: e, text: title}
	if split := expr.SplitDoubledQuotes(text); split != text {
		f.withoutQuotes, _ = s.compileFormula(title, split, scope, result) // such a Spark cannot have stored what fails here
	}
	return f, nil
}

// Generated reports whether a column is computed from the others.
func (r *Enforcer) Generated(column int) bool { return r.columns[column].generated != nil }

// Identity reports whether a column is an identity column, and if so whether
// it accepts explicit values.
func (r *Enforcer) Identity(column int) (is, allowsExplicit bool) {
	s := r.columns[column].identity
	return s != nil, s != nil && s.allowsExplicit
}

// Apply returns the rows of b as the table would store them, and reports those
// that break a rule, after which the result must not be stored. It leaves b
// unchanged, and shares its columns.
//
// A nil column of b gets its default, generated or identity values, or else
// nulls. So do the rows marked in missing, which is indexed by column and may
// be nil, and the nulls of an identity column.
func (r *Enforcer) Apply(b *batch.Batch, missing [][]bool, report Reporter) (*batch.Batch, error) {
	return r.apply(b, nil, missing, report)
}

// ApplyUpdate is Apply for rows that replace those of old. A generated column
// that is not among the assigned keeps its value where its inputs have kept
// theirs, since another writer may have computed it in another time zone.
func (r *Enforcer) ApplyUpdate(b, old *batch.Batch, assigned []int, report Reporter) (*batch.Batch, error) {
	return r.apply(b, func(column int, out *batch.Batch) []bool {
		if slices.Contains(assigned, column) {
			return nil
		}
		return r.columns[column].generated.InputsDiffer(old, out)
	}, nil, report)
}

// apply takes a function that marks the rows in which a generated column is out
// of date. If that is nil, or gives nil, the column's values are new and are checked.
func (r *Enforcer) apply(b *batch.Batch, outdated func(column int, out *batch.Batch) []bool, missing [][]bool, report Reporter) (*batch.Batch, error) {
	out := &batch.Batch{Schema: r.Shape.Schema, Columns: slices.Clone(b.Columns[:len(r.columns)]), Len: b.Len}
	if missing == nil {
		missing = make([][]bool, len(r.columns))
	}
	// Generated columns go last, since they read the others.
	for _, generated := range []bool{false, true} {
		for i := range r.columns {
			c := &r.columns[i]
			if (c.generated != nil) != generated {
				continue
			}
			var stale []bool
			if generated && outdated != nil {
				stale = outdated(i, out)
			}
			var column *batch.Column
			var err error
			if stale != nil {
				column, err = c.refresh(out, out.Columns[i], stale)
			} else {
				column, err = c.complete(out, out.Columns[i], missing[i], report)
			}
			if err != nil {
				return out, reportRowError(err, c.field.Name, report)
			}
			out.Columns[i] = column
		}
	}
	for i := range r.columns {
		r.columns[i].check(out.Columns[i], b.Columns[i] == nil, report)
	}
	for _, c := range r.checks {
		if err := c.run(out, report); err != nil {
			return nil, err
		}
	}
	return out, nil
}

// noValueError says that a row needs a value which the table cannot give it.
type noValueError struct {
	row          int
	rule, remedy string
}

func (e *noValueError) Error() string { return e.rule }

// reportRowError turns the failure to work out one row's value into a fault, and
// returns any other error.
func reportRowError(err error, column string, report Reporter) error {
	if failure, ok := errors.AsType[*noValueError](err); ok {
		report(failure.row, refusal.Fault{Column: column, Rule: failure.rule, Remedy: failure.remedy})
		return nil
	}
	if failure, ok := errors.AsType[*expr.RowError](err); ok {
		report(failure.Row, refusal.Fault{Column: column, Rule: err.Error()})
		return nil
	}
	return err
}

// complete returns the column with a value for each row.
func (c *columnRules) complete(b *batch.Batch, given *batch.Column, missing []bool, report Reporter) (*batch.Column, error) {
	if c.identity != nil {
		return c.identity.fill(given, b.Len)
	}
	if given != nil {
		given = c.asStored(given)
	}
	needed := given == nil || slices.Contains(missing, true)
	source := c.generated
	if source == nil && needed {
		if c.defaultErr != nil && b.Len > 0 {
			return nil, &noValueError{max(0, slices.Index(missing, true)), c.defaultErr.Error(), "give the column a value in every row"}
		}
		source = c.byDefault
	}
	if source == nil {
		if given == nil {
			given = nullColumn(c.field.Type, b.Len)
		}
		return given, nil
	}
	computed, err := c.compute(source, b, nil)
	switch {
	case err != nil:
		return nil, err
	case given == nil:
		return computed, nil
	case c.generated != nil:
		return computed, c.compare(given, computed, missing, report)
	}
	return overlay(given, computed, missing), nil
}

// refresh computes the stale rows of a generated column again.
func (c *columnRules) refresh(b *batch.Batch, old *batch.Column, stale []bool) (*batch.Column, error) {
	if !slices.Contains(stale, true) {
		return old, nil
	}
	computed, err := c.compute(c.generated, b, stale)
	if err != nil {
		return nil, err
	}
	return overlay(old, computed, stale), nil
}

// compute evaluates a formula, of which the needed rows matter, or all if that is nil.
func (c *columnRules) compute(source *formula, b *batch.Batch, needed []bool) (*batch.Column, error) {
	if err := c.checkZone(b, needed); err != nil {
		return nil, err
	}
	computed, err := source.Eval(b)
	if err != nil {
		return nil, fmt.Errorf("%s fails: %w", source.text, err)
	}
	return c.asStored(computed), c.checkQuotes(source, b, computed, needed)
}

func nullColumn(t schema.Type, n int) *batch.Column {
	column := batch.NewColumn(t)
	column.AppendNulls(n)
	return column
}

// asStored turns the empty values of a partition column into nulls, since the
// log cannot tell the two apart.
func (c *columnRules) asStored(column *batch.Column) *batch.Column {
	if !c.partition || column.Layout() != batch.LayoutBytes {
		return column
	}
	stored := *column
	stored.Nulls = make([]bool, column.Len)
	for row := range stored.Nulls {
		stored.Nulls[row] = column.Offsets[row] == column.Offsets[row+1]
	}
	return &stored
}

// compare reports the given values of a generated column that are not the computed ones.
func (c *columnRules) compare(given, computed *batch.Column, missing []bool, report Reporter) error {
	rows, err := c.mismatches(given, computed)
	for _, row := range rows {
		if row < len(missing) && missing[row] {
			continue
		}
		report(row, refusal.Fault{
			Column: c.field.Name,
			Value:  showValue(given, row),
			Rule:   fmt.Sprintf("the column is %s, which gives %s", c.generated.text, showValue(computed, row)),
			Remedy: "leave the column out, and it is computed",
		})
	}
	return err
}

// mismatches returns the rows in which two sets of the column's values differ by more than padding.
func (c *columnRules) mismatches(a, b *batch.Column) (rows []int, err error) {
	padding := expr.PaddingOf(c.field)
	if a, err = padding.Apply(a); err == nil {
		b, err = padding.Apply(b)
	}
	for row := 0; err == nil && row < a.Len; row++ {
		if scalar.Compare(a, row, b, row) != 0 {
			rows = append(rows, row)
		}
	}
	return rows, err
}

// overlay returns under with the chosen rows taken from over.
func overlay(under, over *batch.Column, chosen []bool) *batch.Column {
	out := batch.NewColumn(under.Type)
	for row := range under.Len {
		source := under
		if chosen[row] {
			source = over
		}
		out.AppendRange(source, row, row+1)
	}
	return out
}

// check reports the values that break the column's limits.
func (c *columnRules) check(column *batch.Column, absent bool, report Reporter) {
	if c.partition && column.Type.Kind == schema.Binary {
		for row := range column.Len {
			if !utf8.Valid(column.BytesAt(row)) {
				report(row, refusal.Fault{
					Column: c.field.Name, Value: showValue(column, row),
					Rule: "the log can hold a binary partition value only if its bytes are UTF-8",
				})
			}
		}
	}
	if c.limits == nil {
		return
	}
	c.limits.check(column, nil, func(row int, fault refusal.Fault) {
		switch {
		case fault.Kind != refusal.NotNull || fault.Column != c.field.Name:
		case absent && c.generated == nil:
			fault.Rule += ", and the input lacks it"
		case c.partition && column.Layout() == batch.LayoutBytes:
			fault.Rule += ", and in a partition column an empty value is null"
		}
		report(row, fault)
	})
}

// showValue spells a value for a message.
func showValue(column *batch.Column, row int) string {
	switch {
	case column.IsNull(row):
		return "null"
	case column.Type.Kind == schema.Struct:
		parts := make([]string, len(column.Children))
		for i, child := range column.Children {
			parts[i] = column.Type.Fields[i].Name + ": " + showValue(child, row)
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case len(column.Children) > 0:
		return refusal.Shorten(fmt.Sprint(column.Value(row)))
	}
	return refusal.Shorten(scalar.AppendText(nil, column, row))
}

// Validate refuses a new table's rules if they do not compile, or if a default breaks them.
func Validate(s Shape) error {
	r, err := compile(s)
	if err != nil {
		return err
	}
	for _, c := range r.columns {
		if err := c.checkDefault(); err != nil {
			return fmt.Errorf("column %q: %w", c.field.Name, err)
		}
	}
	return nil
}

func (c *columnRules) checkDefault() error {
	if c.byDefault == nil {
		return c.defaultErr
	}
	value, err := c.byDefault.Eval(&batch.Batch{Len: 1})
	switch {
	case err != nil:
		return fmt.Errorf("%s fails: %w", c.byDefault.text, err)
	case value.Type.Kind == schema.Variant && !value.IsNull(0):
		return errors.New("the default of a variant must be null")
	}
	c.check(c.asStored(value), false, func(_ int, fault refusal.Fault) {
		err = fmt.Errorf("%s is not allowed: %s", c.byDefault.text, fault.Rule)
	})
	return err
}
