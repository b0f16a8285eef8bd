package expr

import (
	"errors"
	"fmt"
	"time"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/txlog/schema"
)

// node is a typed operation. Its eval gives a column with a value for each row
// of the frame, or with a single value that stands for all of them. Nodes and
// the columns that they give are never changed.
type node struct {
	typ    schema.Type
	unit   unit // the fields of typ, if that is an interval
	args   []*node
	eval   func(*frame) (*batch.Column, error)
	kernel kernel // set if eval only runs it on the arguments

	value *batch.Column // set for a constant
	// A column, or a struct field in one, has its path and a way to find it in a batch.
	path []string
	find func(*batch.Batch) *batch.Column

	safe     bool // no row can make it fail
	constant bool // it reads no column
	literal  bool // it is a number as written, and not computed
	steps    int  // operations for one row

	// make_interval has no type here. It has the months, days and rest by which it moves a time.
	calendar []*node

	// For data skipping: an ordered node's kernel gives no less for a greater
	// argument, and null only for null. A judge bounds the results of a condition.
	ordered bool
	judge   func(*statistics) outcomes
}

// newNode completes n from its arguments. A constant is evaluated at once, but
// if that fails the error waits for a row that needs the value.
func newNode(n node) *node {
	n.unit, n.steps, n.constant = unitOf(n.typ), 1, n.path == nil
	for _, arg := range n.args {
		n.steps = min(n.steps+arg.steps, maxSteps+1)
		n.constant = n.constant && arg.constant
		n.safe = n.safe && arg.safe
	}
	if !n.constant {
		return &n
	}
	value, err := n.eval(&frame{len: 1})
	if err != nil {
		cause := errors.Unwrap(err)
		return &node{typ: n.typ, unit: n.unit, constant: true, steps: 1,
			eval: func(f *frame) (*batch.Column, error) { return nil, f.locate(cause) }}
	}
	return constant(value)
}

func constant(value *batch.Column) *node {
	return &node{
		typ: value.Type, unit: unitOf(value.Type), value: value, safe: true, constant: true, steps: 1,
		eval: func(*frame) (*batch.Column, error) { return value, nil },
	}
}

// failure returns the error of a constant that could not be evaluated.
func (n *node) failure() error {
	if !n.constant {
		return nil
	}
	_, err := n.eval(&frame{len: 1})
	return errors.Unwrap(err)
}

func (n *node) isNull() bool { return n.value != nil && n.value.IsNull(0) }

func nullOf(t schema.Type) *node {
	c := batch.NewColumn(t)
	c.AppendNull()
	return constant(c)
}

func intOf(t schema.Type, v int64) *node {
	return constant(&batch.Column{Type: t, Len: 1, Ints: []int64{v}})
}

func boolOf(v bool) *node {
	return constant(&batch.Column{Type: booleanType, Len: 1, Bools: []bool{v}})
}

func bytesOf(t schema.Type, v string) *node {
	c := batch.NewColumn(t)
	c.AppendString(v)
	return constant(c)
}

// frame is the rows, at least one, for which a node is evaluated.
type frame struct {
	batch *batch.Batch
	rows  []int32 // positions in batch; nil for all of it
	len   int
	// fixed, if set, stands in for batch: it gives the one value of a column.
	fixed func(path []string) *batch.Column
	// deadline, within a lambda, is when the outermost call runs out of time for its row.
	deadline time.Time
}

// narrow returns the frame of some of f's rows, given in order.
func (f *frame) narrow(picked []int32) *frame {
	if len(picked) == f.len {
		return f
	}
	rows := make([]int32, len(picked))
	for i, row := range picked {
		if rows[i] = row; f.rows != nil {
			rows[i] = f.rows[row]
		}
	}
	return &frame{batch: f.batch, rows: rows, len: len(rows), deadline: f.deadline}
}

// locate turns a kernel's error into a *RowError with a position in the batch.
func (f *frame) locate(err error) error {
	if err == nil {
		return nil
	}
	located := RowError{Err: err}
	if e, ok := errors.AsType[*RowError](err); ok {
		located = *e
	}
	if f.rows != nil {
		located.Row = int(f.rows[located.Row])
	}
	return &located
}

// mask is for indexing: row i of c is at i & mask(c), even if c has one value for all rows.
func mask(c *batch.Column) int {
	if c.Len == 1 {
		return 0
	}
	return -1
}

var errColumnSize = fmt.Errorf("the values for one batch of rows exceed %d MiB", maxColumnSize>>20)

// expand repeats a value that stands for n rows.
func expand(c *batch.Column, n int) (*batch.Column, error) {
	if c.Len == n {
		return c, nil
	}
	if c.MemorySize()*n > maxColumnSize {
		return nil, errColumnSize
	}
	all := batch.NewColumn(c.Type)
	all.AppendRepeat(c, 0, n)
	return all, nil
}

func sequence(n int) []int32 {
	rows := make([]int32, n)
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}

// kernel computes a column from whole columns. A *RowError from it counts rows within them.
type kernel func(args []*batch.Column) (*batch.Column, error)

func rowCount(args []*batch.Column) int {
	n := 1
	for _, arg := range args {
		n = max(n, arg.Len)
	}
	return n
}

// apply completes n with an eval that evaluates all its arguments and then runs k.
func apply(n node, k kernel) *node {
	n.kernel = k
	n.eval = func(f *frame) (*batch.Column, error) { return f.run(k, n.args) }
	return newNode(n)
}

// run evaluates args, and gives their values to k.
func (f *frame) run(k kernel, args []*node) (*batch.Column, error) {
	values := make([]*batch.Column, len(args))
	for i, arg := range args {
		var err error
		if values[i], err = arg.eval(f); err != nil {
			return nil, err
		}
	}
	result, err := k(values)
	return result, f.locate(err)
}

func copyRows(c *batch.Column, rows []int32) *batch.Column {
	some := batch.NewColumn(c.Type)
	some.AppendRows(c, rows)
	return some
}
