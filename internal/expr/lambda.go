package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/txlog/schema"
)

// arrow names the call that stands for a lambda. Its arguments are the body,
// and then the names of the parameters as strings.
const arrow = "->"

// lambda parses "x -> body" or "(x, y) -> body". It returns nil if neither comes next.
func (p *parser) lambda() *syntax {
	names, end := []token{p.peek()}, 1
	if p.peek().is("(") {
		for names = []token{p.ahead(1)}; p.ahead(end + 1).is(","); end += 2 {
			names = append(names, p.ahead(end+2))
		}
		if end += 2; !p.ahead(end - 1).is(")") {
			return nil
		}
	}
	if !p.ahead(end).is(arrow) || slices.ContainsFunc(names, func(t token) bool { return t.kind != tokenWord && t.kind != tokenName }) {
		return nil
	}
	p.tokens = p.tokens[end+1:]
	tree := call(arrow, p.expression())
	for _, name := range names {
		tree.args = append(tree.args, stringSyntax(name.text))
	}
	return tree
}

func isLambda(tree *syntax) bool { return tree.form == formCall && tree.text == arrow }

// higherOrderFunction takes values, and then one or more lambdas.
type higherOrderFunction struct {
	kinds       []schema.Kind // of the values; void for any
	mostLambdas int
	build       func(*higherOrderCall) (*node, error)
}

// higherOrder is filled at start-up, since its functions lead back to it through the binder.
var higherOrder map[string]higherOrderFunction

func init() {
	of := func(build func(*higherOrderCall) (*node, error), kinds ...schema.Kind) higherOrderFunction {
		return higherOrderFunction{kinds, 1, build}
	}
	fold := higherOrderFunction{[]schema.Kind{schema.Array, schema.Void}, 2, aggregate}
	higherOrder = map[string]higherOrderFunction{
		"transform": of(transformPart(0), schema.Array), "filter": of(filterList, schema.Array),
		"exists": of(quantified(true), schema.Array), "forall": of(quantified(false), schema.Array),
		"aggregate": fold, "reduce": fold, "array_sort": of(sortBy, schema.Array), "zip_with": of(zipWith, schema.Array, schema.Array),
		"transform_keys": of(transformPart(0), schema.Map), "transform_values": of(transformPart(1), schema.Map),
		"map_filter": of(filterList, schema.Map), "map_zip_with": of(mapZipWith, schema.Map, schema.Map),
	}
}

// higherOrderCall is a call whose lambdas wait for the types of their parameters.
type higherOrderCall struct {
	binder  *binder
	args    []*node   // the values, and then the columns that the lambdas read
	trees   []*syntax // of args
	lambdas []*syntax
}

func (b *binder) callWithLambdas(tree *syntax) (*node, error) {
	f, ok := higherOrder[tree.text]
	values := slices.IndexFunc(tree.args, isLambda)
	c := &higherOrderCall{binder: b, trees: slices.Clone(tree.args[:values]), lambdas: tree.args[values:]}
	if !ok || values != len(f.kinds) || len(c.lambdas) > f.mostLambdas || !isLambda(c.lambdas[len(c.lambdas)-1]) {
		return nil, fmt.Errorf("%s takes no lambda there", tree.text)
	}
	for i, kind := range f.kinds {
		arg, err := b.bind(tree.args[i])
		if err == nil && (arg.unit != noUnit || kind != schema.Void && arg.typ.Kind != kind) {
			err = fmt.Errorf("%s does not take a value of type %s there", tree.text, arg.typ)
		}
		if err != nil {
			return nil, err
		}
		c.args = append(c.args, arg)
	}
	n, err := f.build(c)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", tree.text, err)
	}
	return n, b.followCollation(call(tree.text, c.trees...), c.args, n)
}

// lambda is an expression over a batch whose first columns are its parameters.
type lambda struct {
	*node
	params   int
	width    int
	captured map[int]int // for each further column that it reads, the argument of the call that has it
}

// bind compiles a lambda that names the first least, or more, of the offered parameters.
func (c *higherOrderCall) bind(which, least int, offered ...schema.Type) (*lambda, error) {
	body, names := c.lambdas[which].args[0], c.lambdas[which].args[1:]
	if len(names) < least || len(names) > len(offered) {
		return nil, fmt.Errorf("the lambda takes %s, not %d", function{least: least, most: len(offered)}.arity(), len(names))
	}
	inner := *c.binder
	inner.schema, inner.used, inner.bound, inner.inputs = nil, map[int]bool{}, map[*syntax]*node{}, map[*syntax]*node{}
	for i, name := range names {
		if inner.schema.Index(name.text) >= 0 {
			return nil, fmt.Errorf("the lambda has two parameters named %q", name.text)
		}
		inner.schema = append(inner.schema, schema.Field{Name: name.text, Type: offered[i], Nullable: true})
	}
	for _, f := range c.binder.schema {
		if !slices.ContainsFunc(names, func(name *syntax) bool { return strings.EqualFold(name.text, f.Name) }) {
			inner.schema = append(inner.schema, f)
		}
	}
	root, err := inner.bind(body)
	if err == nil && root.unit != noUnit {
		err = errors.New("a lambda cannot give an interval")
	}
	if err != nil {
		return nil, err
	}
	c.binder.folded, c.binder.zone = inner.folded, inner.zone
	maps.Copy(c.binder.bound, inner.bound) // so that checkParts sees the body too
	l := &lambda{root, len(names), len(inner.schema), map[int]int{}}
	for _, index := range slices.Sorted(maps.Keys(inner.used)) {
		if index >= l.params {
			tree := &syntax{form: formColumn, text: inner.schema[index].Name}
			column, err := c.binder.bind(tree)
			if err != nil {
				return nil, err
			}
			l.captured[index], c.args, c.trees = len(c.args), append(c.args, column), append(c.trees, tree)
		}
	}
	return l, nil
}

// run evaluates the lambda, within one row, for each value of the parameters.
func (l *lambda) run(r *row, params ...*batch.Column) (_ *batch.Column, err error) {
	b := &batch.Batch{Columns: make([]*batch.Column, l.width), Len: params[0].Len}
	if b.Len == 0 {
		return batch.NewColumn(l.typ), nil
	}
	if time.Now().After(r.deadline) {
		return nil, fmt.Errorf("the lambdas took more than %v on one row", maxValueTime)
	}
	copy(b.Columns, params[:l.params])
	for index, arg := range l.captured {
		if b.Columns[index], err = r.repeated(arg, b.Len); err != nil {
			return nil, err
		}
	}
	values, err := l.eval(&frame{batch: b, len: b.Len, deadline: r.deadline})
	if err != nil {
		return nil, errors.Unwrap(err) // its row is a position in the list
	}
	return expand(values, b.Len)
}

// node is null where one of the first lists arguments is.
func (c *higherOrderCall) node(t schema.Type, lists int, fn rowFunc) *node {
	args := c.args
	return newNode(node{typ: t, args: args, eval: func(f *frame) (*batch.Column, error) {
		return f.run(eachRow(t, func(r *row) error {
			if r.isNull(0) || r.isNull(lists-1) {
				return r.putNull()
			}
			if r.deadline = f.deadline; r.deadline.IsZero() {
				r.deadline = time.Now().Add(maxValueTime)
			}
			return fn(r)
		}), args)
	}})
}
