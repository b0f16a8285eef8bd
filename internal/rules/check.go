package rules

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/expr"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Check is a CHECK constraint or an invariant. A row passes only if the
// condition is true: null fails.
type Check struct {
	Title     string
	condition *expr.Expr
}

// Invariant is the JSON in which a field's metadata holds a condition.
type Invariant struct {
	Rule struct {
		Text string `json:"expression"`
	} `json:"expression"`
}

// compileChecks returns the invariants, then the constraints by name.
func compileChecks(s Shape) ([]Check, error) {
	var checks []Check
	add := func(c Check, err error) error {
		checks = append(checks, c)
		return err
	}
	err := Walk(s.Schema, func(path []string, f schema.Field) error {
		if _, ok := f.Metadata[deltakey.Invariants]; !ok {
			return nil
		}
		var v Invariant
		text, _ := f.Text(deltakey.Invariants)
		if err := json.Unmarshal([]byte(text), &v); err != nil {
			return fmt.Errorf("the invariant of %q cannot be read: %w", Dotted(path), err)
		}
		return add(compileCheck("the invariant of "+Dotted(path), v.Rule.Text, s))
	})
	for _, key := range slices.Sorted(maps.Keys(s.Properties)) {
		if name, ok := ConstraintName(key); ok && err == nil {
			err = add(CompileConstraint(name, s.Properties[key], s))
		}
	}
	return checks, err
}

// ConstraintName returns the name of the constraint that a property defines, if it does.
func ConstraintName(property string) (string, bool) {
	return CutPrefixFold(property, deltakey.ConstraintPrefix)
}

// CutPrefixFold is strings.CutPrefix in any letter case.
func CutPrefixFold(text, prefix string) (rest string, ok bool) {
	if len(text) < len(prefix) || !strings.EqualFold(text[:len(prefix)], prefix) {
		return "", false
	}
	return text[len(prefix):], true
}

// CompileConstraint compiles a named condition.
func CompileConstraint(name, text string, s Shape) (Check, error) {
	return compileCheck("CHECK constraint "+name, text, s)
}

func compileCheck(owner, text string, s Shape) (Check, error) {
	title := fmt.Sprintf("%s (%s)", owner, text)
	condition, err := expr.CompileIn(text, s.Schema, s.Properties[deltakey.TimeZone])
	if err == nil {
		condition, err = condition.AsCondition()
	}
	if err != nil {
		return Check{}, fmt.Errorf("%s cannot be evaluated: %w", title, err)
	}
	return Check{Title: title, condition: condition}, nil
}

// run reports the rows of b that fail the check.
func (c Check) run(b *batch.Batch, report Reporter) error {
	result, err := c.condition.Eval(b)
	if err != nil {
		return reportRowError(fmt.Errorf("%s fails: %w", c.Title, err), "", report)
	}
	for row, ok := range result.Bools {
		if !ok || result.IsNull(row) {
			report(row, c.fault(b, row, showValue(result, row)))
		}
	}
	return nil
}

func (c Check) fault(b *batch.Batch, row int, result string) refusal.Fault {
	var names, values []string
	for _, i := range c.condition.Columns() {
		names, values = append(names, b.Schema[i].Name), append(values, showValue(b.Columns[i], row))
	}
	return refusal.Fault{Column: strings.Join(names, ", "), Value: strings.Join(values, ", "), Rule: c.Title + " is " + result}
}
