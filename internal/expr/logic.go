package expr

import (
	"fmt"
	"slices"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/txlog/schema"
)

var logicFunctions = catalog{
	"and":        logical(1, many, func(args []*node) *node { return junction(false, args...) }),
	"or":         logical(1, many, func(args []*node) *node { return junction(true, args...) }),
	"not":        logical(1, 1, func(args []*node) *node { return not(args[0]) }),
	"isnull":     {1, 1, true, func(args []*node) (*node, error) { return isNull(args[0]), nil }},
	"is unknown": {1, 1, true, func(args []*node) (*node, error) { return isNull(args[0]), nil }},
	"isnotnull":  {1, 1, true, func(args []*node) (*node, error) { return not(isNull(args[0])), nil }},
	"case when":  {3, many, true, caseWhen},
	"if":         {3, 3, true, caseWhen},
	"iff":        {3, 3, true, caseWhen},
	"coalesce":   {1, many, true, coalesce},
	"nvl":        {2, 2, true, coalesce},
	"ifnull":     {2, 2, true, coalesce},
	"nvl2": {3, 3, true, func(args []*node) (*node, error) {
		return caseWhen([]*node{not(isNull(args[0])), args[1], args[2]})
	}},
	"nullif": {2, 2, true, func(args []*node) (*node, error) {
		same, err := compare(args[0], args[1], equal)
		if err != nil {
			return nil, err
		}
		return caseWhen([]*node{same, nullOf(voidType), args[0]})
	}},
}

func logical(least, most int, build func([]*node) *node) function {
	return function{least, most, false, func(args []*node) (*node, error) {
		for i, arg := range args {
			var err error
			if args[i], err = condition(arg); err != nil {
				return nil, err
			}
		}
		return build(args), nil
	}}
}

func condition(n *node) (*node, error) {
	if n.typ.Kind != schema.Boolean && n.typ.Kind != schema.Void {
		return nil, fmt.Errorf("a condition must be boolean, not %s", n.typ)
	}
	return convert(n, booleanType)
}

// test is the node for a condition on one argument that cannot fail.
func test(arg *node, judge func(*statistics) outcomes, fn func(*batch.Column) *batch.Column) *node {
	n := node{typ: booleanType, args: []*node{arg}, safe: true, judge: judge}
	return apply(n, func(args []*batch.Column) (*batch.Column, error) { return fn(args[0]), nil })
}

func not(arg *node) *node {
	judge := func(s *statistics) outcomes { return s.outcomes(arg).negated() }
	return test(arg, judge, func(c *batch.Column) *batch.Column {
		out := make([]bool, c.Len)
		for i, v := range c.Bools {
			out[i] = !v
		}
		return truthColumn(out, c)
	})
}

func isNull(arg *node) *node {
	judge := func(s *statistics) outcomes { return s.isNull(arg) }
	return test(arg, judge, func(c *batch.Column) *batch.Column {
		out := make([]bool, c.Len)
		copy(out, c.Nulls)
		return truthColumn(out)
	})
}

// isTrue turns a null into false.
func isTrue(arg *node) *node {
	judge := func(s *statistics) outcomes {
		o := s.outcomes(arg)
		return outcomes{isTrue: o.isTrue, isFalse: o.isFalse || o.isNull}
	}
	return test(arg, judge, func(c *batch.Column) *batch.Column { return truthColumn(c.Bools) })
}

// junction is OR if decisive is true, and AND if it is false. An operand that
// may fail is evaluated only for the rows that the ones before it left open.
func junction(decisive bool, args ...*node) *node {
	if len(args) == 1 {
		return args[0]
	}
	n := node{typ: booleanType, args: args, safe: true}
	n.judge = func(s *statistics) outcomes { return s.junction(decisive, args) }
	n.eval = func(f *frame) (*batch.Column, error) {
		decided, unknown := make([]bool, f.len), make([]bool, f.len)
		for i, arg := range args {
			if err := decide(f, arg, i > 0 && !arg.safe, decisive, decided, unknown); err != nil {
				return nil, err
			}
		}
		for i, d := range decided {
			unknown[i] = unknown[i] && !d
			decided[i] = d == decisive && !unknown[i]
		}
		out := &batch.Column{Type: booleanType, Len: f.len, Bools: decided}
		if slices.Contains(unknown, true) {
			out.Nulls = unknown
		}
		return out, nil
	}
	return newNode(n)
}

// decide marks the rows for which arg is decisive, and those for which it is null.
func decide(f *frame, arg *node, onlyOpen, decisive bool, decided, unknown []bool) error {
	var open []int32
	if onlyOpen {
		for i, d := range decided {
			if !d {
				open = append(open, int32(i))
			}
		}
		if len(open) == 0 {
			return nil
		}
		f = f.narrow(open)
	}
	c, err := arg.eval(f)
	if err != nil {
		return err
	}
	for i, m := 0, mask(c); i < f.len; i++ {
		at := i
		if onlyOpen {
			at = int(open[i])
		}
		if c.IsNull(i & m) {
			unknown[at] = true
		} else {
			decided[at] = toInt(decided[at])|toInt(c.Bools[i&m] == decisive) != 0
		}
	}
	return nil
}

// branchMerger assembles a column whose rows come from different branches.
type branchMerger struct {
	frame  *frame
	open   []int32 // the rows that have no value yet
	pieces *batch.Column
	source []int32 // for each row, the position of its value in pieces
}

func newBranchMerger(f *frame, t schema.Type) *branchMerger {
	return &branchMerger{frame: f, open: sequence(f.len), pieces: batch.NewColumn(t), source: make([]int32, f.len)}
}

// settle closes the open rows for which done holds, and returns them.
func (p *branchMerger) settle(done func(i int) bool) []int32 {
	var settled []int32
	open := p.open[:0]
	for i, row := range p.open {
		if done(i) {
			settled = append(settled, row)
		} else {
			open = append(open, row)
		}
	}
	p.open = open
	return settled
}

// fill evaluates n for some rows, and takes its values as theirs.
func (p *branchMerger) fill(rows []int32, n *node) (*batch.Column, error) {
	f := p.frame.narrow(rows)
	values, err := n.eval(f)
	if err != nil {
		return nil, err
	}
	if p.pieces.MemorySize()+values.MemorySize()*(len(rows)/values.Len) > maxColumnSize {
		return nil, f.locate(errColumnSize)
	}
	for i, row := range rows {
		p.source[row] = int32(p.pieces.Len + i&mask(values))
	}
	p.pieces.AppendRange(values, 0, values.Len)
	return values, nil
}

func (p *branchMerger) column() *batch.Column { return copyRows(p.pieces, p.source) }

// caseWhen takes conditions and results in turn, and last the result for ELSE.
func caseWhen(args []*node) (*node, error) {
	var conditions, results []*node
	for ; len(args) > 1; args = args[2:] {
		c, err := condition(args[0])
		if err != nil {
			return nil, err
		}
		conditions, results = append(conditions, c), append(results, args[1])
	}
	conditions = append(conditions, boolOf(true))
	results, err := unifyBranches(append(results, args[0]))
	if err != nil {
		return nil, err
	}
	t := results[0].typ
	return newNode(node{typ: t, args: slices.Concat(conditions, results), eval: func(f *frame) (*batch.Column, error) {
		p := newBranchMerger(f, t)
		for i := 0; len(p.open) > 0; i++ {
			truth, err := conditions[i].eval(f.narrow(p.open))
			if err != nil {
				return nil, err
			}
			if taken := p.settle(func(i int) bool { return truth.Bools[i&mask(truth)] }); len(taken) > 0 {
				if _, err := p.fill(taken, results[i]); err != nil {
					return nil, err
				}
			}
		}
		return p.column(), nil
	}}), nil
}

func coalesce(args []*node) (*node, error) {
	args, err := unifyBranches(args)
	if err != nil {
		return nil, err
	}
	t := args[0].typ
	return newNode(node{typ: t, args: args, eval: func(f *frame) (*batch.Column, error) {
		p := newBranchMerger(f, t)
		for i := 0; i < len(args) && len(p.open) > 0; i++ {
			values, err := p.fill(p.open, args[i])
			if err != nil {
				return nil, err
			}
			p.settle(func(i int) bool { return !values.IsNull(i & mask(values)) })
		}
		return p.column(), nil
	}}), nil
}
