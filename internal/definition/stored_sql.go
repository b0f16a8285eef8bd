package definition

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/expr"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Spark parses the SQL in a table's definition, some of it on every read, so
// what a user wrote is stored in a form that means the same there.

// storedCondition returns the text to store for a constraint or an invariant.
func storedCondition(text string, scope schema.Schema) (string, error) {
	e, err := expr.CompileCondition(text, scope)
	if err == nil {
		err = expr.CheckConstraint(text, scope)
	}
	if err != nil {
		return "", err
	}
	return e.Portable()
}

// storedFormula returns the text to store for an expression whose values go into
// a column. It adds a cast unless they have the column's type, or one that fits accepts.
func storedFormula(text string, scope schema.Schema, to schema.Type, fits func(schema.Type) bool) (string, error) {
	e, err := expr.Compile(text, scope)
	if err != nil {
		return "", err
	}
	if text, err = e.Portable(); e.Type().Equal(to) || fits != nil && fits(e.Type()) {
		return text, err
	}
	return "CAST(" + text + " AS " + expr.TypeName(to) + ")", err
}

// storeColumnSQL respells the defaults, generation expressions and invariants of a new table.
func (d *Draft) storeColumnSQL() (err error) {
	scope := d.Schema
	d.Schema = mapFields(scope, func(f schema.Field) schema.Field {
		respell := func(key, title string, stored func(text string) (string, error)) {
			if text, ok := f.Text(key); ok && err == nil {
				respelt, failure := stored(text)
				if f = f.With(key, respelt); failure != nil {
					err = fmt.Errorf("column %q: %s (%s): %w", f.Name, title, text, failure)
				}
			}
		}
		respell(deltakey.Default, "DEFAULT", func(text string) (string, error) {
			return storedFormula(text, nil, f.Type, func(t schema.Type) bool { return t.Kind == schema.Void || t.Kind.IsInteger() && t.WidensTo(f.Type) })
		})
		respell(deltakey.Generated, "GENERATED ALWAYS AS", func(text string) (string, error) {
			if err := expr.CheckGenerated(text, scope); err != nil {
				return "", err
			}
			return storedFormula(text, scope, f.Type, nil)
		})
		respell(deltakey.Invariants, "the invariant", func(text string) (_ string, err error) {
			var v rules.Invariant
			if err = json.Unmarshal([]byte(text), &v); err == nil {
				v.Rule.Text, err = storedCondition(v.Rule.Text, scope)
			}
			if err != nil {
				return "", err
			}
			encoded, err := json.Marshal(v)
			return string(encoded), err
		})
		return f
	})
	return err
}

// mendSQL respells the stored SQL that Spark fails on or misreads, and describes
// each piece. What deltafs cannot compile, it leaves alone. A doubled quote
// stays a quote, except in the columns whose rows were computed without it.
func (d *Draft) mendSQL(withoutQuotes map[int]bool) (mended []string) {
	for _, key := range slices.Sorted(maps.Keys(d.Properties)) {
		name, isConstraint := rules.ConstraintName(key)
		text := d.Properties[key]
		if isConstraint && isMisread(text) {
			if stored, err := storedCondition(text, d.Schema); err == nil {
				d.Properties[key], mended = stored, append(mended, fmt.Sprintf("CHECK constraint %s (%s)", name, text))
			}
		}
	}
	scope := d.Schema
	d.Schema = slices.Clone(scope)
	for i, f := range scope {
		for _, key := range []string{deltakey.Default, deltakey.Generated} {
			text, _ := f.Text(key)
			e, err := expr.Compile(text, scope)
			if err != nil || !isMisread(text) && (key == deltakey.Default || e.Type().Equal(f.Type) || e.Type().Kind.IsNested()) {
				continue
			}
			meant := text
			if withoutQuotes[i] {
				meant = expr.SplitDoubledQuotes(text)
			}
			if stored, err := storedFormula(meant, scope, f.Type, nil); err == nil {
				d.Schema[i], mended = f.With(key, stored), append(mended, fmt.Sprintf("the expression of column %s (%s)", f.Name, text))
			}
		}
	}
	return mended
}

func isMisread(text string) bool { return expr.Unparsable(text) || hasDoubledQuote(text) }

func hasDoubledQuote(text string) bool { return expr.SplitDoubledQuotes(text) != text }

// computedWithoutQuotes finds the generated columns whose rows show that their writer dropped a doubled quote.
func (d *Draft) computedWithoutQuotes(ctx context.Context, t *table.Table, snap *txlog.Snapshot) (columns map[int]bool, err error) {
	columns = map[int]bool{}
	for i, f := range d.Schema {
		if text, _ := f.Text(deltakey.Generated); err == nil && hasDoubledQuote(text) {
			columns[i], err = rules.Contradicted(ctx, t, snap, i)
		}
	}
	return columns, err
}

// UnportableSQL describes the SQL in a table's definition that MendSQL would change.
func UnportableSQL(snap *txlog.Snapshot) []string { return NewDraft(snap).mendSQL(nil) }

// MendSQL stores the SQL that Spark fails on or misreads in a form that means
// the same to every engine, and describes what it changed.
func MendSQL(ctx context.Context, t *table.Table) (mended []string, err error) {
	err = commit.Retry(ctx, t, func(snap *txlog.Snapshot) error {
		d := NewDraft(snap)
		withoutQuotes, err := d.computedWithoutQuotes(ctx, t, snap)
		if err != nil {
			return err
		}
		if mended = d.mendSQL(withoutQuotes); len(mended) == 0 {
			return nil
		}
		tx := &txlog.Transaction{Operation: "ALTER TABLE", Parameters: map[string]string{"deltafs.respelt": commit.Parameter(mended)}, Extra: commit.TrackingTags(d.Properties)}
		if err := d.CommitIn(tx); err != nil {
			return err
		}
		_, err = t.Commit(ctx, snap, tx)
		return err
	})
	return mended, err
}
