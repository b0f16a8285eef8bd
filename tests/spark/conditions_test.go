//go:build spark

package spark

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/txlog/schema"
)

// condition is SQL, and the rows for which it is true.
type condition struct {
	sql     string
	matches func(row) bool
}

var everyRow = condition{"true", func(row) bool { return true }}

// leaf is a column or a struct's field whose values have an order.
type leaf struct {
	sql  string
	typ  schema.Type
	path []int
}

func leaves(fields schema.Schema, prefix string, path ...int) (found []leaf) {
	for i, f := range fields {
		name, path := prefix+quoteName(f.Name), append(slices.Clip(path), i)
		if f.Type.Kind == schema.Struct {
			found = append(found, leaves(f.Type.Fields, name+".", path...)...)
		} else if !f.Type.Kind.IsNested() && f.Type.Kind != schema.Variant {
			found = append(found, leaf{name, f.Type, path})
		}
	}
	return found
}

func (l leaf) of(r row) (value any) {
	value = r
	for _, i := range l.path {
		if value == nil {
			return nil
		}
		value = value.([]any)[i]
	}
	return value
}

// order compares two values of one type as Spark does.
func order(a, b any) int {
	switch a := a.(type) {
	case bool:
		return cmp.Compare(sqlValue(a, schema.Type{}), sqlValue(b, schema.Type{}))
	case int64:
		return cmp.Compare(a, b.(int64))
	case float64:
		if math.IsNaN(a) || math.IsNaN(b.(float64)) {
			return cmp.Compare(b.(float64), a) // Go puts NaN first, and Spark last
		}
		return cmp.Compare(a, b.(float64))
	case batch.Decimal:
		return a.Unscaled.Big().Cmp(b.(batch.Decimal).Unscaled.Big())
	case []byte:
		return bytes.Compare(a, b.([]byte))
	case time.Time:
		return a.Compare(b.(time.Time))
	}
	return cmp.Compare(a.(string), b.(string))
}

// comparison draws a condition on l that is true of r.
func (m *model) comparison(l leaf, r row) condition {
	value := l.of(r)
	// Parquet's filters, which Spark uses, tell 0.0 from -0.0.
	if value == nil || value == 0.0 {
		test := map[bool]string{true: " IS NULL", false: " IS NOT NULL"}[value == nil]
		return condition{l.sql + test, func(r row) bool { return (l.of(r) == nil) == (value == nil) }}
	}
	side := m.dice.IntN(3) - 1
	return condition{l.sql + []string{" <= ", " = ", " >= "}[side+1] + sqlValue(value, l.typ), func(r row) bool {
		return l.of(r) != nil && slices.Contains([]int{0, side}, order(l.of(r), value))
	}}
}

// narrowCondition draws a condition on every leaf that is true of some row. A
// reader that skips the row's file for any wrong bound or partition value fails it.
func (m *model) narrowCondition() condition {
	r := pick(m, m.rows[len(m.rows)/2:]...)
	var terms []condition
	var texts []string
	for _, l := range leaves(m.columns, "") {
		term := m.comparison(l, r)
		terms, texts = append(terms, term), append(texts, term.sql)
	}
	return condition{strings.Join(texts, " AND "), func(r row) bool {
		return !slices.ContainsFunc(terms, func(c condition) bool { return !c.matches(r) })
	}}
}

// someRows draws a condition that is true of at least one row, and of at most half.
func (m *model) someRows() condition {
	for {
		candidates := leaves(m.columns, "")
		if len(m.partitionBy) > 0 && m.dice.IntN(3) == 0 {
			candidates = slices.DeleteFunc(candidates, func(l leaf) bool { return !m.isPartition(m.columns[l.path[0]]) })
		}
		if c := m.comparison(pick(m, candidates...), pick(m, m.rows...)); len(m.matching(c)) <= (len(m.rows)+1)/2 {
			return c
		}
	}
}

func (m *model) matching(c condition) []row {
	return slices.DeleteFunc(slices.Clone(m.rows), func(r row) bool { return !c.matches(r) })
}
