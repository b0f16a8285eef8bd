package change

import (
	"context"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/expr"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

const (
	// maxKeyBytes limits the memory that a load takes for its keys: their
	// values, keyOverhead for each, and what it keeps with them.
	maxKeyBytes = 1 << 30
	keyOverhead = 48
)

// keySet numbers the keys of a load's rows in the order that they come.
// Once it is built, find may be called concurrently.
type keySet struct {
	columns []int // their positions in the table
	padding []expr.Padding
	values  *batch.Batch
	hashes  []uint32
	slots   []int32 // an open hash table of key numbers plus one
	seed    maphash.Seed
	hold    *parallel.Hold // kept until the load ends
}

func newKeySet(ctx context.Context, s schema.Schema, names []string) (*keySet, error) {
	k := &keySet{slots: make([]int32, 1024), seed: maphash.MakeSeed(), hold: parallel.NewHold(ctx)}
	var fields schema.Schema
	for _, name := range names {
		fault := refusal.Fault{Column: name, Remedy: "choose the keys from " + strings.Join(s.Names(), ", ")}
		switch i := s.Index(name); {
		case i < 0:
			fault.Rule = "the key is not a column of the table"
		case slices.Contains(k.columns, i):
			fault.Rule = "the key is named twice"
		case s[i].Type.Contains(schema.Map) || s[i].Type.Contains(schema.Variant):
			fault.Rule = fmt.Sprintf("a key cannot be of type %s", s[i].Type)
		case expr.Collation(s[i]) != "":
			fault.Rule = "deltafs cannot match keys by the collation " + expr.Collation(s[i])
		default:
			k.padding = append(k.padding, expr.PaddingOf(s[i]))
			k.columns, fields = append(k.columns, i), append(fields, s[i])
			continue
		}
		return nil, refusal.New(fault)
	}
	k.values = batch.New(fields)
	return k, nil
}

// padded returns b with its char keys as they compare. The other methods take such a batch.
func (k *keySet) padded(b *batch.Batch) (_ *batch.Batch, err error) {
	out := &batch.Batch{Schema: b.Schema, Columns: slices.Clone(b.Columns), Len: b.Len}
	for i, column := range k.columns {
		if b.Columns[column] != nil && err == nil {
			out.Columns[column], err = k.padding[i].Apply(b.Columns[column])
		}
	}
	return out, err
}

// hash uses, and returns, buf as scratch space.
func (k *keySet) hash(buf []byte, b *batch.Batch, row int) (uint32, []byte) {
	buf = buf[:0]
	for _, column := range k.columns {
		buf = scalar.AppendKey(buf, b.Columns[column], row)
	}
	return uint32(maphash.Bytes(k.seed, buf)), buf
}

// find returns the number of a row's key, or -1 and the slot where it belongs.
func (k *keySet) find(hash uint32, b *batch.Batch, row int) (key, slot int) {
	mask := len(k.slots) - 1
	for slot = int(hash) & mask; k.slots[slot] != 0; slot = (slot + 1) & mask {
		if key = int(k.slots[slot]) - 1; k.hashes[key] == hash && k.equal(key, b, row) {
			return key, slot
		}
	}
	return -1, slot
}

// lookUp overwrites dst with the rows of b, which need not be padded, that have
// keys of the set. It also returns those keys' numbers.
func (k *keySet) lookUp(b *batch.Batch, dst []int32) (rows []int32, keys []int, err error) {
	if b, err = k.padded(b); err != nil {
		return nil, nil, err
	}
	var hash uint32
	var buf []byte
	rows = dst[:0]
	for row := range b.Len {
		hash, buf = k.hash(buf, b, row)
		if key, _ := k.find(hash, b, row); key >= 0 {
			rows, keys = append(rows, int32(row)), append(keys, key)
		}
	}
	return rows, keys, nil
}

func (k *keySet) equal(key int, b *batch.Batch, row int) bool {
	for i, column := range k.columns {
		if scalar.Compare(k.values.Columns[i], key, b.Columns[column], row) != 0 {
			return false
		}
	}
	return true
}

// insert adds a row's key. If that was there, it returns its number, and otherwise -1.
func (k *keySet) insert(hash uint32, b *batch.Batch, row int) (earlier int) {
	earlier, slot := k.find(hash, b, row)
	if earlier >= 0 {
		return earlier
	}
	for i, column := range k.columns {
		k.values.Columns[i].AppendRange(b.Columns[column], row, row+1)
	}
	k.values.Len++
	k.hashes, k.slots[slot] = append(k.hashes, hash), int32(k.values.Len)
	if 2*k.values.Len > len(k.slots) {
		k.grow()
	}
	return -1
}

func (k *keySet) grow() {
	k.slots = make([]int32, 2*len(k.slots))
	mask := len(k.slots) - 1
	for key, hash := range k.hashes {
		slot := int(hash) & mask
		for k.slots[slot] != 0 {
			slot = (slot + 1) & mask
		}
		k.slots[slot] = int32(key + 1)
	}
}

// checkSize counts more bytes, which are kept with the keys, too.
func (k *keySet) checkSize(more int) error {
	if size := more + k.values.MemorySize() + keyOverhead*k.values.Len; size <= maxKeyBytes {
		return k.hold.Raise(int64(size))
	}
	return refusal.New(refusal.Fault{
		Rule:   fmt.Sprintf("the keys of one load, with any values to set, may take %d MiB of memory, which key %d passes", maxKeyBytes>>20, k.values.Len),
		Remedy: "split the input",
	})
}

// show spells a key for a message.
func (k *keySet) show(key int) (names, values string) {
	parts := make([]string, len(k.columns))
	for i, c := range k.values.Columns {
		parts[i] = showValue(c, key)
	}
	return strings.Join(k.values.Schema.Names(), ","), strings.Join(parts, ",")
}

func showValue(c *batch.Column, row int) string {
	switch {
	case c.IsNull(row):
		return "null"
	case len(c.Children) > 0:
		return fmt.Sprint(c.Value(row))
	}
	return string(scalar.AppendText(nil, c, row))
}

// joinCondition spells the match of keys as the condition of a MERGE.
func (k *keySet) joinCondition() string {
	var conditions []string
	for _, name := range k.values.Schema.Names() {
		quoted := "`" + strings.ReplaceAll(name, "`", "``") + "`"
		conditions = append(conditions, "target."+quoted+" = source."+quoted)
	}
	return strings.Join(conditions, " AND ")
}

// mayBeIn returns a test of whether a file with some bounds may hold any of the keys.
func (k *keySet) mayBeIn() func(bounds func([]string) expr.Bounds) bool {
	sets, hasNull := make([]*expr.ValueSet, len(k.columns)), make([]bool, len(k.columns))
	for i, c := range k.values.Columns {
		if hasNull[i] = c.HasNulls(); hasNull[i] {
			c = withoutNulls(c)
		}
		sets[i] = expr.NewValueSet(k.values.Schema[i], c)
	}
	return func(bounds func([]string) expr.Bounds) bool {
		for i, set := range sets {
			if !set.MayMatch(bounds) && (!hasNull[i] || !mayHoldNull(bounds([]string{k.values.Schema[i].Name}))) {
				return false
			}
		}
		return true
	}
}

func mayHoldNull(b expr.Bounds) bool {
	if b.Constant {
		return b.Min.IsNull(0)
	}
	return b.Nulls != 0
}

func withoutNulls(c *batch.Column) *batch.Column {
	values := batch.NewColumn(c.Type)
	for row := range c.Len {
		if !c.IsNull(row) {
			values.AppendRange(c, row, row+1)
		}
	}
	return values
}
