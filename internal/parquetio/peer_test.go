package parquetio

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog/schema"
)

//go:embed testdata/reference.py
var referenceScript string

// decodeAll reads a whole file, by default as the types that it has.
func decodeAll(data []byte, opts ReadOptions) (*batch.Batch, error) {
	f, err := Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	if opts.Schema == nil {
		if opts.Schema, err = f.Schema(); err != nil {
			return nil, err
		}
	}
	all := batch.New(opts.Schema)
	return all, f.Each(context.Background(), opts, func(b *batch.Batch, _ int64) error {
		all.AppendRange(b, 0, b.Len)
		return nil
	})
}

func decodePath(t *testing.T, path string, opts ReadOptions) *batch.Batch {
	t.Helper()
	data, err := os.ReadFile(path)
	testkit.Must(t, err)
	b, err := decodeAll(data, opts)
	if err != nil {
		t.Fatalf("%s: %v", filepath.Base(path), err)
	}
	return b
}

// referenceValue spells a value as reference.py does.
func referenceValue(c *batch.Column, i int) any {
	if c.IsNull(i) {
		return nil
	}
	switch c.Layout() {
	case batch.LayoutBools:
		return c.Bools[i]
	case batch.LayoutInts:
		return strconv.FormatInt(c.Ints[i], 10)
	case batch.LayoutWides:
		return c.Wides[i].Big().String()
	case batch.LayoutBytes:
		return hex.EncodeToString(c.BytesAt(i))
	case batch.LayoutFloats:
		if math.IsNaN(c.Floats[i]) {
			return "NaN"
		}
		return fmt.Sprintf("%016x", math.Float64bits(c.Floats[i]))
	case batch.LayoutStruct:
		return referenceFields(c, i)
	}
	entries := []any{}
	for at, end := c.Span(i); at < end; at++ {
		if c.Type.Kind == schema.Map {
			entries = append(entries, referenceFields(c, at))
		} else {
			entries = append(entries, referenceValue(c.Children[0], at))
		}
	}
	return entries
}

func referenceFields(c *batch.Column, i int) (fields []any) {
	for _, child := range c.Children {
		fields = append(fields, referenceValue(child, i))
	}
	return fields
}

func parseReference(t *testing.T, line string) (columns [][]any) {
	t.Helper()
	testkit.Must(t, json.Unmarshal([]byte(line), &columns))
	return columns
}

// matchReference compares got with rows from up to to of the reference.
func matchReference(t *testing.T, got *batch.Batch, want [][]any, from, to int) {
	t.Helper()
	if len(got.Columns) != len(want) || got.Len != to-from {
		t.Fatalf("got %d columns of %d rows, want %d of %d", len(got.Columns), got.Len, len(want), to-from)
	}
	for j, c := range got.Columns {
		for i := range got.Len {
			if value := referenceValue(c, i); !reflect.DeepEqual(value, want[j][from+i]) {
				t.Fatalf("column %s, row %d: got %v, want %v", got.Schema[j].Name, from+i, value, want[j][from+i])
			}
		}
	}
}

func TestCorpusFilesReadAsInPyarrow(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob(filepath.Join(testkit.Shared(t, "corpus", "parquet"), "*.parquet"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no corpus files: %v", err)
	}
	lines := strings.Split(testkit.Python(t, referenceScript, append([]string{"read"}, paths...)...), "\n")
	for i, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want := parseReference(t, lines[i])
			if filepath.Base(path) == "int96_from_spark.parquet" {
				want[0][5] = "9089380393200000000" // the year 290000 that Spark wrote, which pyarrow misreads
			}
			rows := len(want[0])
			matchReference(t, decodePath(t, path, ReadOptions{Exact: true}), want, 0, rows)
			matchReference(t, decodePath(t, path, ReadOptions{BatchRows: 7, SkipRows: int64(rows / 2)}), want, rows/2, rows)
		})
	}
}

func TestEveryEncodingAndCodecAtAnyOffset(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	want := parseReference(t, testkit.Python(t, referenceScript, "write", dir))
	paths, _ := filepath.Glob(filepath.Join(dir, "*.parquet"))
	if len(paths) == 0 {
		t.Fatal("pyarrow wrote no files")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			matchReference(t, decodePath(t, path, ReadOptions{}), want, 0, len(want[0]))
			matchReference(t, decodePath(t, path, ReadOptions{RowGroups: []int{1}, BatchRows: 1}), want, 450, len(want[0]))
			for _, skip := range []int{1, 61, 200, 449, 450, 600} {
				opts := ReadOptions{SkipRows: int64(skip), MaxRows: 70, BatchRows: 33}
				matchReference(t, decodePath(t, path, opts), want, skip, skip+70)
			}
		})
	}
}
