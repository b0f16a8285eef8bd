package rules

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/expr"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/txlog/schema"
)

// limits holds what a field's declaration forbids: nulls, and strings that are
// longer than their char(n) or varchar(n).
type limits struct {
	path     string
	notNull  bool
	needed   string // the path of a NOT NULL field that a null here would make null
	sized    string // such as "varchar(5)", or empty
	length   int
	children []*limits // nil for a child without limits
}

// limitsOf returns the limits of a column and the fields inside it, or nil if there are none.
func limitsOf(f schema.Field) (*limits, error) {
	l, err := describeLimits(f, f.Name)
	if err != nil {
		return nil, err
	}
	l.spreadNotNull(f.Type)
	return l.prune(), nil
}

// spreadNotNull forbids null in the structs around a NOT NULL field, as Spark
// does. That stops at an array, a map or a user-defined type.
func (l *limits) spreadNotNull(t schema.Type) {
	if t.Kind != schema.Struct || t.IsUserDefined() {
		return
	}
	for i, child := range l.children {
		child.spreadNotNull(t.Fields[i].Type)
		if child.notNull {
			l.needed = cmp.Or(l.needed, child.path)
		}
		l.needed = cmp.Or(l.needed, child.needed)
	}
}

func describeLimits(f schema.Field, path string) (*limits, error) {
	l := &limits{path: path, notNull: !f.Nullable}
	for _, inner := range f.Type.Fields {
		child, err := describeLimits(inner, path+"."+inner.Name)
		if err != nil {
			return nil, err
		}
		l.children = append(l.children, child)
	}
	declared, ok := f.Text(deltakey.SizedType)
	if !ok {
		return l, nil
	}
	leaves, types := l.stringLeaves(f.Type), expr.SizedStrings(declared)
	if len(leaves) != len(types) {
		return nil, fmt.Errorf("the declared type %q does not fit %s", declared, f.Type)
	}
	for i, t := range types {
		if t.Name != "" {
			leaves[i].sized, leaves[i].length = t.Name, t.Length
		}
	}
	return l, nil
}

func (l *limits) stringLeaves(t schema.Type) (leaves []*limits) {
	if t.Kind == schema.String {
		return []*limits{l}
	}
	for i, child := range l.children {
		leaves = append(leaves, child.stringLeaves(t.Fields[i].Type)...)
	}
	return leaves
}

// prune drops the branches that forbid nothing.
func (l *limits) prune() *limits {
	needed := l.notNull || l.sized != ""
	for i, child := range l.children {
		l.children[i] = child.prune()
		needed = needed || l.children[i] != nil
	}
	if !needed {
		return nil
	}
	return l
}

// check reports the values that break the limits. Those marked in absent lie
// in a null struct, and are not values at all.
func (l *limits) check(column *batch.Column, absent []bool, report Reporter) {
	if (l.notNull || l.needed != "") && column.HasNulls() {
		fault := refusal.Fault{Kind: refusal.NotNull, Column: l.path, Rule: "the column is NOT NULL"}
		if !l.notNull {
			fault.Kind, fault.Rule = refusal.Other, fmt.Sprintf("the struct cannot be null, since %s is NOT NULL", l.needed)
		}
		for i, null := range column.Nulls {
			if null && (len(absent) == 0 || !absent[i]) {
				report(i, fault)
			}
		}
	}
	if l.sized != "" {
		l.checkLengths(column, report)
	}
	absent = column.Nulls
	if column.Layout() == batch.LayoutList {
		outer := report
		absent, report = nil, func(element int, fault refusal.Fault) {
			outer(sort.Search(column.Len, func(i int) bool { return int(column.Offsets[i+1]) > element }), fault)
		}
	}
	for i, child := range l.children {
		if child != nil {
			child.check(column.Children[i], absent, report)
		}
	}
}

func (l *limits) checkLengths(column *batch.Column, report Reporter) {
	for i := range column.Len {
		value := column.BytesAt(i)
		if len(value) <= l.length {
			continue
		}
		if n := utf8.RuneCount(value); n > l.length {
			report(i, refusal.Fault{
				Column: l.path,
				Value:  refusal.Shorten(value),
				Rule:   fmt.Sprintf("%d characters do not fit %s", n, l.sized),
			})
		}
	}
}

// DeclareLengths repeats on a column the lengths of the strings inside it, since
// Spark looks for them nowhere else.
func DeclareLengths(f schema.Field) schema.Field {
	if l, err := describeLimits(f, f.Name); err == nil && f.Type.Kind.IsNested() && f.Metadata[deltakey.SizedType] == nil &&
		slices.ContainsFunc(l.stringLeaves(f.Type), func(leaf *limits) bool { return leaf.sized != "" }) {
		return f.With(deltakey.SizedType, l.spell(f.Type))
	}
	return f
}

// KeepLengths returns wider, which is f with more struct fields, with the lengths that f declares.
func KeepLengths(f, wider schema.Field) schema.Field {
	if l, err := limitsOf(f); err == nil && f.Metadata[deltakey.SizedType] != nil {
		return wider.With(deltakey.SizedType, l.spell(wider.Type))
	}
	return wider
}

// WithLengths returns f, declaring these types for the strings in it, in order.
func WithLengths(f schema.Field, types []expr.SizedString) schema.Field {
	f = f.With(deltakey.SizedType, nil)
	l, err := describeLimits(f, f.Name)
	if err != nil || !slices.ContainsFunc(types, func(t expr.SizedString) bool { return t.Name != "" }) {
		return f
	}
	leaves := l.stringLeaves(f.Type)
	for i := range min(len(leaves), len(types)) {
		leaves[i].sized = types[i].Name
	}
	return f.With(deltakey.SizedType, l.spell(f.Type))
}

// ValidateLengths refuses declared lengths that do not fit the field's type.
func ValidateLengths(f schema.Field) error {
	_, err := limitsOf(f)
	return err
}

// spell returns t as Spark declares it, with the lengths that l gives its
// strings. The type may have gained struct fields since l was made.
func (l *limits) spell(t schema.Type) string {
	if l != nil && l.sized != "" {
		return l.sized
	}
	if !t.Kind.IsNested() {
		return t.String()
	}
	parts := make([]string, len(t.Fields))
	for i, f := range t.Fields {
		var child *limits
		if l != nil && i < len(l.children) {
			child = l.children[i]
		}
		if parts[i] = child.spell(f.Type); t.Kind == schema.Struct {
			parts[i] = "`" + strings.ReplaceAll(f.Name, "`", "``") + "`:" + parts[i]
		}
	}
	return t.Kind.String() + "<" + strings.Join(parts, ",") + ">"
}
