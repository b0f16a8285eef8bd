package expr

import (
	"errors"
	"fmt"
	"math/big"
	"slices"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/txlog/schema"
)

// node is a typed operation. Its eval gives a column with a value for each row
// of the frame, or with a single value that stands for all of them. Nodes and
// the columns that they give are never changed.
type node struct {
	typ    schema.Type
	unit   unit // set for an interval, whose typ is long
	args   []*node
	eval   func(*frame) (*batch.Column, error)
	kernel kernel // set if eval only runs it on the arguments

	value *batch.Column // set for a constant
	// A column, or a struct field in one, has its path and a way to find it in a batch.
	path []string
	find func(*batch.Batch) *batch.Column

	safe     bool // no row can make it fail
	constant bool // it reads no column
	steps    int  // operations for one row

	// For data skipping: an ordered node's kernel gives no less for a greater
	// argument, and null only for null. A judge bounds the results of a condition.
	ordered bool
	judge   func(*statistics) outcomes
}

// newNode completes n from its arguments. A constant is evaluated at once, but
// if that fails the error waits for a row that needs the value.
func newNode(n node) *node {
	n.steps, n.constant = 1, n.path == nil
	for _, arg := range n.args {
		n.steps = min(n.steps+arg.steps, MaxSteps+1)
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
	folded := constant(value)
	folded.unit = n.unit
	return folded
}

func constant(value *batch.Column) *node {
	return &node{
		typ: value.Type, value: value, safe: true, constant: true, steps: 1,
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

// typeName names the node's type in a message.
func (n *node) typeName() string {
	if n.unit != noUnit {
		return "interval"
	}
	return n.typ.String()
}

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
	return &frame{batch: f.batch, rows: rows, len: len(rows)}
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

var errColumnSize = fmt.Errorf("the values for one batch of rows exceed %d MiB", MaxColumnSize>>20)

// expand repeats a value that stands for n rows.
func expand(c *batch.Column, n int) (*batch.Column, error) {
	if c.Len == n {
		return c, nil
	}
	if c.MemorySize()*n > MaxColumnSize {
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
	n.eval = func(f *frame) (*batch.Column, error) {
		values := make([]*batch.Column, len(n.args))
		for i, arg := range n.args {
			var err error
			if values[i], err = arg.eval(f); err != nil {
				return nil, err
			}
		}
		result, err := k(values)
		return result, f.locate(err)
	}
	return newNode(n)
}

// row is the state of a kernel that works a row at a time.
type row struct {
	args     []*batch.Column
	i        int
	out      *batch.Column
	hasNulls bool // in any argument

	// Scratch space, kept from row to row.
	buf     []byte
	x, y, z big.Int
	state   any
}

// rowFunc appends one value to r.out, or fails without doing so.
type rowFunc func(r *row) error

func (r *row) at(arg int) (*batch.Column, int) { return r.args[arg], r.i & mask(r.args[arg]) }

func (r *row) isNull(arg int) bool   { c, i := r.at(arg); return c.IsNull(i) }
func (r *row) bool(arg int) bool     { c, i := r.at(arg); return c.Bools[i] }
func (r *row) int(arg int) int64     { c, i := r.at(arg); return c.Ints[i] }
func (r *row) float(arg int) float64 { c, i := r.at(arg); return c.Floats[i] }
func (r *row) bytes(arg int) []byte  { c, i := r.at(arg); return c.BytesAt(i) }

func (r *row) putNull() error          { r.out.AppendNull(); return nil }
func (r *row) putBool(v bool) error    { r.out.AppendBool(v); return nil }
func (r *row) putBytes(v []byte) error { r.out.AppendBytes(v); return nil }

// putBuilt appends a value that was built on r.buf[:0], and keeps its memory.
func (r *row) putBuilt(v []byte) error {
	r.buf = v
	return r.putBytes(v)
}

// putCopy appends value i of c.
func (r *row) putCopy(c *batch.Column, i int) error {
	r.out.AppendRange(c, i, i+1)
	return nil
}

// putInt appends an integer or a time, if the result's type can hold it.
func (r *row) putInt(v int64) error {
	if least, most := intRange(r.out.Type.Kind); v < least || v > most {
		return r.overflow()
	}
	r.out.AppendInt(v)
	return nil
}

// putChecked is putInt for the result of checked arithmetic.
func (r *row) putChecked(v int64, ok bool) error {
	if !ok {
		return r.overflow()
	}
	return r.putInt(v)
}

// putFloat rounds to single precision for a float.
func (r *row) putFloat(v float64) error {
	if r.out.Type.Kind == schema.Float {
		v = float64(float32(v))
	}
	r.out.AppendFloat(v)
	return nil
}

func (r *row) overflow() error { return overflow(r.out.Type) }

func overflow(t schema.Type) error { return fmt.Errorf("the result overflows type %s", t) }

// reserve returns an empty column with room for n values.
func reserve(t schema.Type, n int) *batch.Column {
	c := batch.NewColumn(t)
	switch c.Layout() {
	case batch.LayoutBools:
		c.Bools = make([]bool, 0, n)
	case batch.LayoutInts:
		c.Ints = make([]int64, 0, n)
	case batch.LayoutFloats:
		c.Floats = make([]float64, 0, n)
	case batch.LayoutWides:
		c.Wides = make([]batch.Int128, 0, n)
	case batch.LayoutBytes, batch.LayoutList:
		c.Offsets = slices.Grow(c.Offsets, n)
	}
	return c
}

// eachRow makes a kernel that calls fn for every row, nulls included.
func eachRow(t schema.Type, fn rowFunc) kernel {
	return func(args []*batch.Column) (*batch.Column, error) {
		n := rowCount(args)
		r := &row{args: args, out: reserve(t, n), hasNulls: slices.ContainsFunc(args, (*batch.Column).HasNulls)}
		grows := r.out.Layout() >= batch.LayoutBytes
		for ; r.i < n; r.i++ {
			err := fn(r)
			if err == nil && grows && r.out.MemorySize() > MaxColumnSize {
				err = errColumnSize
			}
			if err != nil {
				return nil, &RowError{Row: r.i, Err: err}
			}
		}
		return r.out, nil
	}
}

// strict makes fn give null wherever an argument is null.
func strict(fn rowFunc) rowFunc {
	return func(r *row) error {
		for arg := 0; r.hasNulls && arg < len(r.args); arg++ {
			if r.isNull(arg) {
				return r.putNull()
			}
		}
		return fn(r)
	}
}

// rowwise is the node for a strict function of type t.
func rowwise(t schema.Type, fn rowFunc, args ...*node) *node {
	return apply(node{typ: t, args: args}, eachRow(t, strict(fn)))
}
