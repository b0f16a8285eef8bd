package expr

import (
	"fmt"
	"math/big"
	"slices"
	"time"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

// row is the state of a kernel that works a row at a time.
type row struct {
	args     []*batch.Column
	i        int
	out      *batch.Column
	hasNulls bool      // in any argument
	deadline time.Time // for the lambdas of this row

	// Scratch space, kept from row to row.
	buf      []byte
	x, y, z  big.Int
	state    any
	compiled [3]compiledArg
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
	if least, most := scalar.IntRange(r.out.Type.Kind); v < least || v > most {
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
			if err == nil && grows && r.out.MemorySize() > maxColumnSize {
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
	return nullAware(t, strict(fn), args...)
}

// nullAware is the node for a function that sees the rows with null arguments too.
func nullAware(t schema.Type, fn rowFunc, args ...*node) *node {
	return apply(node{typ: t, args: args}, eachRow(t, fn))
}
