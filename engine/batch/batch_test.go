package batch_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog/schema"
)

func Example() {
	s, _ := schema.ParseDDL("number int, name string")
	b := batch.New(s)
	_ = b.AppendRow(9, "Lacazette")
	_ = b.AppendRow(14, nil)
	fmt.Println(b.Columns[0].Ints, b.Row(1))
	fmt.Println(b.AppendRow("8", "Ramsey"))
	// Output:
	// [9 14] [14 <nil>]
	// column "number": the string 8 is not a value of type integer
}

func TestCopiesMatchAListOfRows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := testkit.DrawSchema(t, 2)
		got, want := batch.New(s), []string{}
		for range 5 {
			src := testkit.DrawBatch(t, s, 1, 5)
			rows, row := testkit.Rows(src), rapid.IntRange(0, src.Len-1).Draw(t, "row")
			switch rapid.IntRange(0, 3).Draw(t, "operation") {
			case 0:
				got.AppendRange(src, row, src.Len)
				want = append(want, rows[row:]...)
			case 1:
				picks := rapid.SliceOf(rapid.Int32Range(0, int32(src.Len-1))).Draw(t, "picks")
				got.AppendRows(src, picks)
				for _, pick := range picks {
					want = append(want, rows[pick])
				}
			case 2:
				n := rapid.IntRange(0, 9).Draw(t, "times")
				for i, c := range got.Columns {
					c.AppendRepeat(src.Columns[i], row, n)
				}
				got.Len += n
				want = append(want, slices.Repeat(rows[row:row+1], n)...)
			case 3:
				got.Reset()
				want = nil
			}
			if have := testkit.Rows(got.Clone()); !slices.Equal(have, want) {
				t.Fatalf("got %q, want %q", have, want)
			}
		}
	})
}

func TestInexactValueLeavesTheBatchUnchanged(t *testing.T) {
	for typ, value := range map[string]any{
		"byte":          128,
		"float":         0.1,
		"string":        "\xff",
		"decimal(3,1)":  batch.Decimal{Unscaled: batch.Int128Of(125), Scale: 2},
		"decimal(3,2)":  10,
		"date":          time.Unix(1, 0).UTC(),
		"timestamp":     time.Unix(0, 1),
		"array<int>":    []any{1, "2"},
		"map<int, int>": []batch.MapEntry{{Key: 1, Value: 1}, {Key: nil, Value: 2}},
		"struct<a int>": []any{1, 2},
	} {
		b := testkit.Batch(t, testkit.Schema(t, "first string, v "+typ), []any{"kept", nil})
		size := b.MemorySize()
		if err := b.AppendRow("dropped", value); err == nil || b.Len != 1 || b.MemorySize() != size {
			t.Errorf("%s took %v: error %v, %d rows", typ, value, err, b.Len)
		}
	}
}
