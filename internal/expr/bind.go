package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

// binder turns syntax into nodes.
type binder struct {
	schema schema.Schema
	now    time.Time
	used   map[int]bool      // the columns read
	bound  map[*syntax]*node // BETWEEN and CASE use one tree several times
	depth  int
	folded int // bytes of constants so far

	zone       sessionZone
	collations map[*syntax]string
	inputs     map[*syntax]*node // the columns and struct fields read
	spellings  map[int]string    // if not nil, gathers the schema's spelling of each name, by the offset of its end
	trimmings  map[int]trimming  // likewise, for the compared columns

}

func newBinder(s schema.Schema, zone string) *binder {
	if zone == "UTC" {
		zone = ""
	}
	now := time.Now()
	return &binder{schema: s, now: now, used: map[int]bool{}, zone: sessionZone{name: zone, now: now}}
}

func (b *binder) compile(text string) (*node, error) {
	if len(text) > maxLength {
		return nil, fmt.Errorf("it is longer than %d bytes", maxLength)
	}
	tree, err := parse(text)
	if err != nil {
		return nil, err
	}
	b.bound, b.inputs, b.collations = map[*syntax]*node{}, map[*syntax]*node{}, map[*syntax]string{}
	return b.bind(tree)
}

func (b *binder) bind(tree *syntax) (*node, error) {
	if n, ok := b.bound[tree]; ok {
		return n, nil
	}
	if b.depth++; b.depth > maxDepth {
		return nil, errTooDeep
	}
	n, err := b.bindWithArguments(tree)
	b.depth--
	if err != nil {
		return nil, err
	}
	if n.value != nil {
		b.folded += n.value.MemorySize()
	}
	if n.steps > maxSteps || b.folded > maxColumnSize || n.path == nil && spareFields(n.typ, maxFields) < 0 {
		return nil, errors.New("the expression is too complex")
	}
	b.bound[tree] = n
	return n, nil
}

// maxFields is the most fields, at all depths, of a computed value. Each lambda can double them.
const maxFields = 1 << 16

// spareFields subtracts the fields of t from limit, and stops once that is negative.
func spareFields(t schema.Type, limit int) int {
	for i := 0; i < len(t.Fields) && limit >= 0; i++ {
		limit = spareFields(t.Fields[i].Type, limit-1)
	}
	return limit
}

func (b *binder) bindWithArguments(tree *syntax) (*node, error) {
	if isLambda(tree) {
		return nil, errors.New("a lambda can only be an argument of a function such as transform")
	}
	if tree.form == formCall && slices.ContainsFunc(tree.args, isLambda) {
		return b.callWithLambdas(tree)
	}
	args := make([]*node, len(tree.args))
	for i, arg := range tree.args {
		var err error
		if args[i], err = b.bind(arg); err != nil {
			return nil, err
		}
	}
	return b.bindInTable(tree, args)
}

// bindInTable adds what a table declares beyond its types: the lengths of char
// columns, collations and a time zone.
func (b *binder) bindInTable(tree *syntax, args []*node) (*node, error) {
	given := slices.Clone(args)
	b.padOperands(tree, args)
	b.noteTrimming(tree, given, args)
	n, err := b.bindOne(tree, slices.Clone(args))
	if err != nil {
		return nil, err
	}
	b.noteSpelling(tree, args)
	if n.path != nil && !slices.Contains(args, n) {
		if tree.form == formField {
			delete(b.inputs, tree.args[0])
		}
		n = b.padding(n.path).reading(n)
		b.inputs[tree] = n
	}
	if err := b.followCollation(tree, args, n); err != nil {
		return nil, err
	}
	return b.zone.adjust(tree, args, n)
}

func (b *binder) bindOne(tree *syntax, args []*node) (*node, error) {
	switch tree.form {
	case formColumn:
		return b.column(tree.text)
	case formField:
		return field(args[0], tree.text)
	case formNumber:
		return numberLiteral(tree.text)
	case formString, formQuoted:
		return stringLiteral(tree.text)
	case formKeyword:
		if tree.text == "null" {
			return nullOf(voidType), nil
		}
		return boolOf(tree.text == "true"), nil
	case formCast, formTryCast:
		t, err := schema.ParseType(tree.text)
		if u := unitNamed(tree.text); u != noUnit {
			t, err = u.typ(), nil
		}
		if err != nil {
			return nil, err
		}
		return cast(args[0], t, tree.form == formTryCast)
	}
	return b.call(tree, args)
}

func (b *binder) call(tree *syntax, args []*node) (*node, error) {
	if now := b.clock(tree.text); now != nil && len(args) == 0 {
		b.zone.noteNow(now)
		return now, nil
	}
	fn, ok := functions[tree.text]
	switch _, needsLambda := higherOrder[tree.text]; {
	case !ok && needsLambda:
		return nil, fmt.Errorf("%s takes a lambda, such as x -> x > 0", tree.text)
	case !ok:
		return nil, fmt.Errorf("unknown function %q", tree.text)
	case len(args) < fn.least || len(args) > fn.most:
		return nil, fmt.Errorf("%s takes %s, not %d", tree.text, fn.arity(), len(args))
	case !fn.intervals && slices.ContainsFunc(args, func(arg *node) bool { return arg.unit != noUnit }):
		return nil, fmt.Errorf("%s does not take an interval", tree.text)
	}
	if tree.text == "struct" {
		args = nameFields(tree.args, args)
	}
	n, err := fn.build(args)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", tree.text, err)
	}
	// Spark takes "name" <> 'x' for two strings, which would match every row.
	if n.constant && n.typ.Kind == schema.Boolean {
		for _, arg := range tree.args {
			if arg.form == formQuoted && b.schema.Index(arg.text) >= 0 {
				return nil, fmt.Errorf("%q is a string: write the column as `%s`, or the string in single quotes", arg.text, arg.text)
			}
		}
	}
	return n, nil
}

// clock returns the named reading of the current time, or nil.
func (b *binder) clock(name string) *node {
	switch name {
	case "current_timestamp", "now":
		return intOf(timestampType, b.now.UnixMicro())
	case "localtimestamp":
		return intOf(localTimestampType, b.now.UnixMicro())
	case "current_date", "curdate":
		return intOf(dateType, scalar.FloorDiv(b.now.UnixMicro(), microsPerDay))
	case "unix_timestamp":
		return intOf(longType, b.now.Unix())
	}
	return nil
}

func (b *binder) column(name string) (*node, error) {
	index := b.schema.Index(name)
	if index < 0 {
		if lower := strings.ToLower(name); strings.HasPrefix(lower, "current_") || lower == "localtimestamp" {
			if now := b.clock(lower); now != nil {
				b.zone.noteNow(now)
				return now, nil
			}
		}
		return nil, unknownName("column", name, b.schema)
	}
	b.used[index] = true
	f := b.schema[index]
	return reference(f.Type, []string{f.Name}, func(b *batch.Batch) *batch.Column { return b.Columns[index] }), nil
}

func unknownName(what, name string, fields schema.Schema) error {
	const shown = 30
	names := fields.Names()
	if len(names) == 0 {
		return fmt.Errorf("unknown %s %q: none can be used here", what, name)
	}
	if len(names) > shown {
		names = append(names[:shown], "...")
	}
	return fmt.Errorf("unknown %s %q: the %ss are %s", what, name, what, strings.Join(names, ", "))
}

// reference is the node for stored values, which find picks out of a batch.
func reference(t schema.Type, path []string, find func(*batch.Batch) *batch.Column) *node {
	return newNode(node{typ: t, path: path, find: find, safe: true, eval: func(f *frame) (*batch.Column, error) {
		if f.fixed != nil {
			return f.fixed(path), nil
		}
		all := find(f.batch)
		if f.rows == nil {
			return all, nil
		}
		some := batch.NewColumn(t)
		some.AppendRows(all, f.rows)
		return some, nil
	}})
}

// field selects from a struct, from each struct of an array, or from a map.
func field(from *node, name string) (*node, error) {
	switch t := from.typ; {
	case t.Kind == schema.Map:
		return subscript([]*node{from, bytesOf(stringType, name)})
	case t.Kind == schema.Array && t.Fields[0].Type.Kind == schema.Struct:
		return elementFields(from, name)
	case t.Kind != schema.Struct:
		return nil, fmt.Errorf("a value of type %s has no field %q", from.typ, name)
	}
	index := from.typ.Fields.Index(name)
	if index < 0 {
		return nil, unknownName("field", name, from.typ.Fields)
	}
	f := from.typ.Fields[index]
	if from.path != nil {
		path := append(slices.Clone(from.path), f.Name)
		return reference(f.Type, path, func(b *batch.Batch) *batch.Column { return from.find(b).Children[index] }), nil
	}
	return apply(node{typ: f.Type, args: []*node{from}, safe: true}, func(args []*batch.Column) (*batch.Column, error) {
		return args[0].Children[index], nil
	}), nil
}

func elementFields(from *node, name string) (*node, error) {
	fields := from.typ.Fields[0].Type.Fields
	index := fields.Index(name)
	if index < 0 {
		return nil, unknownName("field", name, fields)
	}
	return listOf(from, fields[index].Type, func(list *batch.Column) *batch.Column {
		return list.Children[0].Children[index]
	}), nil
}

// nameFields gives struct(a, 1) the arguments of named_struct('a', a, 'col2', 1).
func nameFields(trees []*syntax, values []*node) []*node {
	var args []*node
	for i, tree := range trees {
		name := fmt.Sprintf("col%d", i+1)
		if tree.form == formColumn || tree.form == formField {
			name = tree.text
		} else if tree.form == formCall && tree.text == "field name" {
			name = tree.args[1].text
		}
		args = append(args, bytesOf(stringType, name), values[i])
	}
	return args
}
