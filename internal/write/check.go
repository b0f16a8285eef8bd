package write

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

// check is a CHECK constraint or an invariant. A row passes only if the
// condition is true: null fails.
type check struct {
	title     string
	condition *expr.Expr
}

// invariant is the JSON in which a field's metadata holds a condition.
type invariant struct {
	Rule struct {
		Text string `json:"expression"`
	} `json:"expression"`
}

// compileChecks returns the invariants, then the constraints by name.
func compileChecks(s shape) ([]check, error) {
	var checks []check
	add := func(c check, err error) error {
		checks = append(checks, c)
		return err
	}
	err := walk(s.schema, func(path []string, _ schema.Kind, f schema.Field) error {
		if _, ok := f.Metadata[deltakey.Invariants]; !ok {
			return nil
		}
		var v invariant
		text, _ := f.Text(deltakey.Invariants)
		if err := json.Unmarshal([]byte(text), &v); err != nil {
			return fmt.Errorf("the invariant of %q cannot be read: %w", dotted(path), err)
		}
		return add(compileCheck("the invariant of "+dotted(path), v.Rule.Text, s))
	})
	for _, key := range slices.Sorted(maps.Keys(s.properties)) {
		if name, ok := constraintName(key); ok && err == nil {
			err = add(compileConstraint(name, s.properties[key], s))
		}
	}
	return checks, err
}

// constraintName returns the name of the constraint that a property defines, if it does.
func constraintName(property string) (string, bool) {
	return cutPrefixFold(property, deltakey.ConstraintPrefix)
}

func cutPrefixFold(text, prefix string) (rest string, ok bool) {
	if len(text) < len(prefix) || !strings.EqualFold(text[:len(prefix)], prefix) {
		return "", false
	}
	return text[len(prefix):], true
}

func compileConstraint(name, text string, s shape) (check, error) {
	return compileCheck("CHECK constraint "+name, text, s)
}

func compileCheck(owner, text string, s shape) (check, error) {
	title := fmt.Sprintf("%s (%s)", owner, text)
	condition, err := expr.CompileIn(text, s.schema, s.properties[deltakey.TimeZone])
	if err == nil {
		condition, err = condition.AsCondition()
	}
	if err != nil {
		return check{}, fmt.Errorf("%s cannot be evaluated: %w", title, err)
	}
	return check{title, condition}, nil
}

// run reports the rows of b that fail the check.
func (c check) run(b *batch.Batch, report Reporter) error {
	result, err := c.condition.Eval(b)
	if err != nil {
		return reportRowError(fmt.Errorf("%s fails: %w", c.title, err), "", report)
	}
	for row, ok := range result.Bools {
		if ok && !result.IsNull(row) {
			continue
		}
		var names, values []string
		for _, i := range c.condition.Columns() {
			names, values = append(names, b.Schema[i].Name), append(values, showValue(b.Columns[i], row))
		}
		report(row, refusal.Fault{
			Column: strings.Join(names, ", "),
			Value:  strings.Join(values, ", "),
			Rule:   c.title + " is " + showValue(result, row),
		})
	}
	return nil
}
