package write

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"math/big"
	"slices"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/definition"
	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog/schema"
)

// LoadBatches passes rows from memory to load, as a temporary Parquet
// file, since a lost race may need them a second time.
func LoadBatches(ctx context.Context, t *table.Table, batches iter.Seq2[*batch.Batch, error], load func([]input.Source) (commit.Result, error)) (commit.Result, error) {
	file, err := t.Cache.TempFile()
	if err != nil {
		return commit.Result{}, err
	}
	defer file.Close()
	size, err := encodeBatches(ctx, file, batches)
	if err != nil {
		return commit.Result{}, err
	}
	var sources []input.Source
	if size > 0 {
		sources = []input.Source{{Data: file, Size: size}}
	}
	return load(sources)
}

// encodeBatches writes nothing if there is no batch.
func encodeBatches(ctx context.Context, out io.Writer, batches iter.Seq2[*batch.Batch, error]) (size int64, err error) {
	var (
		encoder *parquetio.Writer
		first   schema.Schema
	)
	for b, err := range batches {
		if err != nil {
			return 0, err
		}
		if encoder == nil {
			first = b.Schema
			if err := definition.CheckSchema(first); err != nil {
				return 0, err
			}
			if encoder, err = parquetio.NewWriter(out, input.Nullable(first), parquetio.WriteOptions{KeepVoid: true}); err != nil {
				return 0, err
			}
		}
		if err := cmp.Or(ctx.Err(), checkBatch(b, first)); err != nil {
			return 0, err
		}
		if err := encoder.Write(b); err != nil {
			return 0, err
		}
	}
	if encoder == nil {
		return 0, nil
	}
	err = encoder.Close()
	return encoder.Size(), err
}

// checkBatch refuses a batch that a caller has put together wrongly.
func checkBatch(b *batch.Batch, want schema.Schema) error {
	if !b.Schema.Equal(want) || len(b.Columns) != len(want) {
		return fmt.Errorf("a batch has %d columns as (%s), but the first has (%s)", len(b.Columns), b.Schema, want)
	}
	for i, f := range want {
		if !wellFormed(b.Columns[i], batch.NewColumn(f.Type), b.Len) {
			return fmt.Errorf("column %q of a batch does not hold %d values of type %s", f.Name, b.Len, f.Type)
		}
	}
	return nil
}

// wellFormed reports whether c holds n values, and is of the same type as model.
func wellFormed(c, model *batch.Column, n int) bool {
	if c == nil || c.Len != n || !c.Type.Equal(model.Type) || len(c.Children) != len(model.Children) ||
		len(c.Nulls) != 0 && len(c.Nulls) != n {
		return false
	}
	switch c.Layout() {
	case batch.LayoutBools:
		return len(c.Bools) == n
	case batch.LayoutInts:
		return len(c.Ints) == n && intsFit(c)
	case batch.LayoutFloats:
		return len(c.Floats) == n
	case batch.LayoutWides:
		return len(c.Wides) == n && decimalsFit(c)
	case batch.LayoutBytes, batch.LayoutList:
		if len(c.Offsets) != n+1 || c.Offsets[0] != 0 || !slices.IsSorted(c.Offsets) {
			return false
		}
		if n = int(c.Offsets[n]); c.Layout() == batch.LayoutBytes {
			return n <= len(c.Bytes)
		}
	}
	for i, child := range c.Children {
		if !wellFormed(child, model.Children[i], n) {
			return false
		}
	}
	return true
}

// intsFit reports whether the values lie in the range of the column's type.
func intsFit(c *batch.Column) bool {
	if c.Type.Kind == schema.Decimal {
		return decimalsFit(c)
	}
	spare := map[schema.Kind]int{schema.Byte: 56, schema.Short: 48, schema.Integer: 32, schema.Date: 32}[c.Type.Kind]
	return !slices.ContainsFunc(c.Ints, func(v int64) bool { return v<<spare>>spare != v })
}

func decimalsFit(c *batch.Column) bool {
	high, _ := batch.Int128FromBig(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(c.Type.Precision)), nil))
	for i := range c.Len {
		if v := c.DecimalAt(i); v.Compare(high) >= 0 || v.Compare(high.Neg()) <= 0 {
			return false
		}
	}
	return true
}
