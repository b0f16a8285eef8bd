package parquetio

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"

	"github.com/deltafs/deltafs/internal/testkit"
)

func TestConcurrentReadersSeekInListsThatSpanPages(t *testing.T) {
	// Row i holds 3i, 3i+1 and 3i+2, and only one page in three begins with a row.
	const rows, pageLevels = 2000, 250
	file := forged{rows: rows, schema: []format.SchemaElement{forgeLeaf("l", format.Repeated, format.Int32, nil)}, chunks: [][]forgedPage{nil}}
	repetitions := strings.Repeat("011", rows)
	for start := 0; start < len(repetitions); start += pageLevels {
		values := make([]int32, pageLevels)
		for i := range values {
			values[i] = int32(start + i)
		}
		file.chunks[0] = append(file.chunks[0], forgePage(pageLevels, format.Plain,
			forgeLevels(repetitions[start:start+pageLevels]), forgePrefixed(forgeRun(pageLevels, 1)), forgePlain(values)))
	}
	data := file.bytes(t)
	f, err := Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	s := testkit.Schema(t, "l array<int>")
	var readers errgroup.Group
	for _, row := range []int64{900, 1, 83, 84, 249, 250, 251, rows - 1, 1250} {
		readers.Go(func() error {
			r, err := f.Read(ReadOptions{Schema: s, SkipRows: row, MaxRows: 1})
			if err != nil {
				return err
			}
			defer r.Close()
			b, err := r.Next()
			if err == nil && !slices.Equal(b.Columns[0].Children[0].Ints, []int64{3 * row, 3*row + 1, 3*row + 2}) {
				t.Errorf("row %d is %v", row, b.Row(0))
			}
			return err
		})
	}
	if err := readers.Wait(); err != nil {
		t.Error(err)
	}
}
