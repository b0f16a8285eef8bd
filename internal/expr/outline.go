package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ErrUsesNow refuses an expression where its values must not change.
var ErrUsesNow = errors.New("it depends on the current time, but the rows of a version must never change")

// Outline checks what it can of an expression without a schema, and returns the columns that
// it names outside its lambdas. It refuses the current time.
func Outline(text string) (columns []string, err error) {
	tree, err := parse(text)
	b, seen := newBinder(nil, ""), map[*syntax]bool{}
	for todo := []*syntax{tree}; err == nil && len(todo) > 0; todo = todo[1:] {
		tree := todo[0]
		if seen[tree] || isLambda(tree) {
			continue
		}
		seen[tree], todo = true, append(todo, tree.args...)
		_, known := functions[tree.text]
		name := strings.ToLower(tree.text)
		switch isCall := tree.form == formCall; {
		case (isCall && len(tree.args) == 0 || tree.form == formColumn && strings.HasPrefix(name, "current_")) && b.clock(name) != nil:
			err = ErrUsesNow
		case tree.form == formColumn:
			columns = append(columns, tree.text)
		case isCall && !known && !slices.ContainsFunc(tree.args, isLambda):
			err = fmt.Errorf("unknown function %q", tree.text)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("expression %s: %w", quote(text), err)
	}
	return columns, nil
}
