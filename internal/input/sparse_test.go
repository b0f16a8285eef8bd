package input

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec/xlsx"
	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog/schema"
)

func longColumns(count int) (fields schema.Schema) {
	for i := range count {
		fields = append(fields, schema.Field{Name: fmt.Sprint("k", i), Type: schema.Type{Kind: schema.Long}, Nullable: true})
	}
	return fields
}

// firstColumnOnly returns a file in each format, whose rows have a value in the first of the fields.
func firstColumnOnly(t *testing.T, fields schema.Schema, rows int) map[string][]byte {
	b := batch.New(fields)
	for b.Len < rows {
		b.Columns[0].AppendInt(int64(b.Len))
		b.Len++
	}
	for _, column := range b.Columns[1:] {
		column.AppendNulls(rows)
	}
	var sheet, stored bytes.Buffer
	book, err := xlsx.NewEncoder(&sheet, fields)
	testkit.Must(t, err)
	testkit.Must(t, book.Write(b))
	testkit.Must(t, book.Close())
	w, err := parquetio.NewWriter(&stored, fields, parquetio.WriteOptions{})
	testkit.Must(t, err)
	testkit.Must(t, w.Write(b))
	testkit.Must(t, w.Close())
	return map[string][]byte{
		"a.xlsx": sheet.Bytes(), "a.parquet": stored.Bytes(),
		"a.csv": repeated("k0\n", "%d\n", rows, ""), "a.jsonl": repeated("", "{\"k0\":%d}\n", rows, ""),
	}
}

func TestColumnsThatAreAlmostAllAbsentAreNotInferred(t *testing.T) {
	wide, long := firstColumnOnly(t, longColumns(4000), 1), firstColumnOnly(t, longColumns(1), 5000)
	cases := map[string][]Source{
		"keys":   {sourceOf("a.jsonl", repeated("", "{\"k%d\":1}\n", 16_000, ""))},
		"nested": {sourceOf("a.jsonl", repeated("", "{\"a\":{\"k%d\":1}}\n", 16_000, ""))},
		"listed": {sourceOf("a.json", repeated(`{"a":[`, `{"k%d":1},`, 16_000, "{}]}"))},
	}
	for _, name := range []string{"a.xlsx", "a.parquet"} {
		cases[name] = []Source{sourceOf(name, wide[name]), sourceOf(name, long[name])}
	}
	cases["a.csv"] = []Source{sourceOf("a.parquet", wide["a.parquet"]), sourceOf("a.csv", long["a.csv"])}
	for name, sources := range cases {
		t.Run(name, func(t *testing.T) {
			_, err := Infer(t.Context(), sources, nil, nil)
			requireRefusal(t, err, "fewer than the limit of 1 in 1000")
		})
	}
	// Fewer keys pass, and so do columns that the table has.
	for keys, existing := range map[int]schema.Schema{4000: nil, 16_000: longColumns(15_999)} {
		fields, err := Infer(t.Context(), []Source{sourceOf("a.jsonl", repeated("", "{\"k%d\":1}\n", keys, ""))}, existing, nil)
		if err != nil || len(fields) != keys {
			t.Errorf("%d keys gave %d columns: %v", keys, len(fields), err)
		}
	}
}

func TestBatchesOfAWideTableStaySmallWhateverTheFileLacks(t *testing.T) {
	table := longColumns(4000)
	for name, data := range firstColumnOnly(t, table[:1], 3000) {
		report, err := Read(t.Context(), sourceOf(name, data), Options{Schema: table}, func(chunk *Chunk) error {
			if values := chunk.Batch.Len * len(table); values > 4<<20 {
				t.Errorf("%s: a batch has %d values", name, values)
			}
			return nil
		})
		if err != nil || report.Rows != 3000 {
			t.Errorf("%s: %d rows: %v", name, report.Rows, err)
		}
	}
}

func TestAbsentKeysAreNullAndMissing(t *testing.T) {
	rng, table := rand.New(rand.NewPCG(1, 2)), longColumns(6)
	var text []byte
	var present []int // for each line, a bit for each column
	for line := range 6000 {
		present, text = append(present, rng.IntN(64)&rng.IntN(64)), append(text, '{')
		for i := range table {
			if present[line]>>i&1 != 0 {
				text = fmt.Appendf(text, `"k%d":%d,`, i, line)
			}
		}
		if line%100 == 7 && present[line]&1 == 0 {
			text = append(text, `"k0":"bad"`...)
		}
		text = append(bytes.TrimSuffix(text, []byte(",")), "}\n"...)
	}
	report, err := Read(t.Context(), sourceOf("a.jsonl", text), Options{Schema: table}, func(chunk *Chunk) error {
		for row := range chunk.Batch.Len {
			line := chunk.Line(row) - 1
			for i, column := range chunk.Batch.Columns {
				absent, missing := present[line]>>i&1 == 0, len(chunk.Missing[i]) > 0 && chunk.Missing[i][row]
				if missing != absent || column.IsNull(row) != absent || !absent && column.Ints[row] != line {
					t.Fatalf("line %d, column %d: got %v, missing %v", line+1, i, column.Value(row), missing)
				}
			}
		}
		return nil
	})
	requireRefusal(t, err, "bad")
	if want := int64(6000 - bytes.Count(text, []byte("bad"))); report.Rows != want {
		t.Errorf("got %d rows, want %d", report.Rows, want)
	}
}
