package parquetio

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go/format"
	"pgregory.net/rapid"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/filestats"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog/schema"
)

func encodeBatch(t testkit.T, b *batch.Batch, options WriteOptions) ([]byte, *Writer) {
	t.Helper()
	var out bytes.Buffer
	w, err := NewWriter(&out, b.Schema, options)
	if err == nil {
		err = errors.Join(w.Write(b), w.Close())
	}
	testkit.Must(t, err)
	if w.Size() != int64(out.Len()) {
		t.Fatalf("Size is %d after writing %d bytes", w.Size(), out.Len())
	}
	return out.Bytes(), w
}

func openEncoded(t testkit.T, data []byte) *File {
	t.Helper()
	f, err := Open(bytes.NewReader(data), int64(len(data)))
	testkit.Must(t, err)
	return f
}

func decodeWhole(t testkit.T, f *File, options ReadOptions) *batch.Batch {
	t.Helper()
	all := batch.New(options.Schema)
	testkit.Must(t, f.Each(context.Background(), options, func(b *batch.Batch, _ int64) error {
		all.AppendRange(b, 0, b.Len)
		return nil
	}))
	return all
}

// sameMemory is a quick way to see that columns are equal. Equal ones may fail it.
func sameMemory(a, b *batch.Column) bool {
	return a.Len == b.Len && a.Type.Scale == b.Type.Scale && slices.Equal(a.Nulls, b.Nulls) && slices.Equal(a.Bools, b.Bools) &&
		slices.Equal(a.Ints, b.Ints) && slices.Equal(a.Floats, b.Floats) && slices.Equal(a.Wides, b.Wides) &&
		slices.Equal(a.Offsets, b.Offsets) && bytes.Equal(a.Bytes, b.Bytes) && slices.EqualFunc(a.Children, b.Children, sameMemory)
}

func requireSameRows(t testkit.T, got, want *batch.Batch) {
	t.Helper()
	if slices.EqualFunc(got.Columns, want.Columns, sameMemory) {
		return
	}
	a, b := testkit.Rows(got), testkit.Rows(want)
	if len(a) != len(b) {
		t.Fatalf("%d rows, want %d", len(a), len(b))
	}
	for i := range a {
		if a[i] != b[i] {
			t.Fatalf("row %d is %s, want %s", i, a[i], b[i])
		}
	}
}

// drawRepetitive draws rows with enough repeats for dictionaries to pay.
func drawRepetitive(t *rapid.T) *batch.Batch {
	few := testkit.DrawBatch(t, testkit.DrawSchema(t, 3), 1, 8)
	b := batch.New(few.Schema)
	b.AppendRows(few, rapid.SliceOfN(rapid.Int32Range(0, int32(few.Len-1)), 0, 200).Draw(t, "order"))
	b.AppendRange(few, 0, few.Len)
	return b
}

func TestWriterRoundTripsWithExactStatistics(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := drawRepetitive(t)
		options := WriteOptions{Zstd: rapid.Bool().Draw(t, "zstd"), RowGroupBytes: rapid.SampledFrom([]int64{0, 500}).Draw(t, "limit")}
		data, w := encodeBatch(t, b, options)
		requireSameRows(t, decodeWhole(t, openEncoded(t, data), ReadOptions{Schema: b.Schema, Exact: true}), b)
		if again, _ := encodeBatch(t, b, options); !bytes.Equal(again, data) {
			t.Fatal("the same rows gave other bytes")
		}
		for _, stats := range w.Stats() {
			c := b.Columns[b.Schema.Index(stats.Path[0])]
			for _, name := range stats.Path[1:] {
				c = c.Children[c.Type.Fields.Index(name)]
			}
			requireExactStats(t, stats, c)
		}
	})
}

func requireExactStats(t testkit.T, stats filestats.Column, c *batch.Column) {
	var nulls int64
	var hasNaN bool
	var rows []int
	for i := range c.Len {
		switch {
		case c.IsNull(i):
			nulls++
		case c.Layout() == batch.LayoutFloats && math.IsNaN(c.Floats[i]):
			hasNaN = true
		default:
			rows = append(rows, i)
		}
	}
	if stats.Nulls != nulls || stats.HasNaN != hasNaN || (stats.Min == nil) != (rows == nil) {
		t.Fatalf("%+v, want %d nulls, NaN %t and %d values", stats, nulls, hasNaN, len(rows))
	}
	order := func(i, j int) int { return scalar.Compare(c, i, c, j) }
	if rows != nil && (scalar.Compare(stats.Min, 0, c, slices.MinFunc(rows, order)) != 0 ||
		scalar.Compare(stats.Max, 0, c, slices.MaxFunc(rows, order)) != 0) {
		t.Fatalf("%v has the bounds %v and %v", stats.Path, stats.Min.Value(0), stats.Max.Value(0))
	}
}

// Pages wait in blocks, some uncompressed, and each row group is written while the next one grows.
func TestWriterRoundTripsLargeRowGroups(t *testing.T) {
	const rows = 150_000
	b, random := batch.New(testkit.Schema(t, "noise long, turning long, drifting int, edge long")), rand.New(rand.NewPCG(1, 2))
	for i := range int64(rows) {
		b.Columns[0].AppendInt(random.Int64())
		b.Columns[1].AppendInt(random.Int64() >> (i / 40_000 * 40))
		b.Columns[2].AppendInt(random.Int64N(100+i/50) - i/100) // outgrows the range of its first values
		b.Columns[3].AppendInt(math.MaxInt64 - 2 + random.Int64N(3+i/10_000))
	}
	b.Len = rows
	for _, limit := range []int64{0, 600 << 10} {
		data, _ := encodeBatch(t, b, WriteOptions{RowGroupBytes: limit})
		requireSameRows(t, decodeWhole(t, openEncoded(t, data), ReadOptions{Schema: b.Schema, Exact: true}), b)
	}
}

// failsOnce fails its nth call only, so a Writer that misses the error goes on to leave a hole in the file.
type failsOnce struct{ n, calls, bytes int }

func (f *failsOnce) Write(p []byte) (int, error) {
	if f.calls++; f.calls == f.n {
		return 0, io.ErrClosedPipe
	}
	f.bytes += len(p)
	return len(p), nil
}

func TestWriterBacklogIsBoundedCountedAndChecked(t *testing.T) {
	const limit = 512 << 10
	b, random := batch.New(testkit.Schema(t, "a long, b long")), rand.New(rand.NewPCG(1, 2))
	for ; b.Len < 2000; b.Len++ {
		b.Columns[0].AppendInt(random.Int64())
		b.Columns[1].AppendInt(random.Int64())
	}
	for n := 1; ; n++ {
		out := &failsOnce{n: n}
		w, err := NewWriter(out, b.Schema, WriteOptions{RowGroupBytes: limit})
		testkit.Must(t, err)
		for i := 0; i < 100 && w.Write(b) == nil; i++ {
			for j := range b.Len { // no repeats, or a dictionary would keep the row groups small
				b.Columns[1].Ints[j] = random.Int64()
			}
			if held := w.Size() - int64(out.bytes); held != int64(w.backlog.size)+w.Buffered() || held > limit+limit/4 {
				t.Fatalf("%d bytes are not yet written, with a backlog of %d and %d buffered", held, w.backlog.size, w.Buffered())
			}
		}
		if err := w.Close(); out.calls >= n && !errors.Is(err, io.ErrClosedPipe) {
			t.Fatalf("write %d failed, and Close returned %v", n, err)
		} else if out.calls < n {
			if groups := len(w.meta.footer.RowGroups); err != nil || w.Size() != int64(out.bytes) || groups < 3 {
				t.Fatalf("%v; Size is %d for %d bytes in %d row groups", err, w.Size(), out.bytes, groups)
			}
			return
		}
	}
}

func TestDictionaryHasEachNumberOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d, base := newOutDictionary(8), rapid.Int64().Draw(t, "base")
		entries := map[int64]int32{}
		for _, span := range []int64{4, 400} {
			numbers := rapid.SliceOfN(rapid.Int64Range(-span, span), 50, 300).Draw(t, "numbers")
			var values []byte
			for _, n := range numbers {
				values = binary.LittleEndian.AppendUint64(values, uint64(base+n))
			}
			indexes, _ := d.index(nil, values)
			for i, n := range numbers {
				if _, ok := entries[n]; !ok {
					entries[n] = int32(len(entries))
				}
				if indexes[i] != entries[n] || storedInt(d.values[8*indexes[i]:][:8]) != base+n {
					t.Fatalf("%d has entry %d, want %d", base+n, indexes[i], entries[n])
				}
			}
		}
	})
}

// orderLike returns rows with the mix of columns that business tables have.
func orderLike(t testkit.T, rows int) *batch.Batch {
	b := batch.New(testkit.Schema(t, `id long, customer int, price double, total decimal(12,2), region string,
		note string, day date, ts timestamp, paid boolean`))
	random := rand.New(rand.NewPCG(1, 2))
	c := b.Columns
	for b.Len = 0; b.Len < rows; b.Len++ {
		c[0].AppendInt(int64(b.Len))
		c[1].AppendInt(random.Int64N(100_000))
		c[2].AppendFloat(float64(random.IntN(1_000_000)) / 100)
		c[3].AppendInt(random.Int64N(100_000_000))
		c[4].AppendString([]string{"north", "south", "east", "west"}[random.IntN(4)])
		c[5].AppendString(fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64()))
		c[6].AppendInt(18_262 + random.Int64N(2000))
		c[7].AppendInt(1_577_836_800_000_000 + random.Int64N(170_000_000_000_000))
		c[8].AppendBool(random.IntN(2) == 0)
	}
	return b
}

func TestWriterKeepsOnlyDictionariesThatPay(t *testing.T) {
	data, _ := encodeBatch(t, orderLike(t, 70_000), WriteOptions{})
	var indexed []string
	for _, chunk := range openEncoded(t, data).meta.RowGroups[0].Columns {
		if chunk.MetaData.DictionaryPageOffset > 0 {
			indexed = append(indexed, chunk.MetaData.PathInSchema[0])
		}
	}
	if want := []string{"customer", "region", "day"}; !slices.Equal(indexed, want) {
		t.Errorf("dictionaries for %v, want %v", indexed, want)
	}
}

func TestWriterBoundsRowGroups(t *testing.T) {
	const limit = 200 << 10
	data, _ := encodeBatch(t, orderLike(t, 20_000), WriteOptions{RowGroupBytes: limit})
	groups := openEncoded(t, data).meta.RowGroups
	for _, group := range groups {
		if group.TotalCompressedSize > limit*3/2 || len(groups) < 4 {
			t.Fatalf("one of %d row groups has %d bytes", len(groups), group.TotalCompressedSize)
		}
	}
}

func TestWriterFooterHasNoBoundsBesideNaN(t *testing.T) {
	s := testkit.Schema(t, "a double, zero float")
	data, _ := encodeBatch(t, testkit.Batch(t, s, []any{1.0, float32(0)}, []any{math.NaN(), nil}), WriteOptions{})
	columns := openEncoded(t, data).meta.RowGroups[0].Columns
	if stats := columns[0].MetaData.Statistics; stats.MaxValue != nil || stats.Max != nil {
		t.Errorf("bounds that hide NaN: %+v", stats)
	}
	if stats := columns[1].MetaData.Statistics; !math.Signbit(storedFloat(stats.MinValue)) || stats.NullCount != 1 {
		t.Errorf("want -0 as the least of zeros, and one null: %+v", stats)
	}
}

func TestWriterStoresPhysicalNamesAndIDsButNoVoid(t *testing.T) {
	s := testkit.Schema(t, "nothing void, a int")
	s[1] = s[1].With("delta.columnMapping.physicalName", "col-1").With("delta.columnMapping.id", 7)
	data, w := encodeBatch(t, testkit.Batch(t, s, []any{nil, 1}), WriteOptions{Mapping: schema.MapByID})
	if leaves := openEncoded(t, data).leaves; len(leaves) != 1 || leaves[0].name != "col-1" || leaves[0].id != 7 {
		t.Errorf("stored %+v", leaves)
	}
	if stats := w.Stats(); len(stats) != 1 || stats[0].Path[0] != "a" {
		t.Errorf("statistics %+v", stats)
	}
}

func TestWriterRefuses(t *testing.T) {
	for _, ddl := range []string{"a void", "a array<void>", "a struct<b: void>, c int"} {
		if _, err := NewWriter(io.Discard, testkit.Schema(t, ddl), WriteOptions{}); err == nil {
			t.Errorf("a file of %s", ddl)
		}
	}
	for ddl, b := range map[string]*batch.Batch{
		"a int not null":            testkit.Batch(t, testkit.Schema(t, "a int"), []any{nil}),
		"a struct<b: int not null>": testkit.Batch(t, testkit.Schema(t, "a struct<b: int>"), []any{[]any{nil}}),
		"a string":                  testkit.Batch(t, testkit.Schema(t, "a int"), []any{1}),
	} {
		w, _ := NewWriter(io.Discard, testkit.Schema(t, ddl), WriteOptions{})
		if err := w.Write(b); err == nil || !strings.Contains(err.Error(), `column "a`) || w.Close() == nil {
			t.Errorf("%s: %v", ddl, err)
		}
	}
}

// mixedRows has zero values, nulls, nesting, many pages and a dictionary that overflows.
func mixedRows(t testkit.T, rows int) *batch.Batch {
	b := batch.New(testkit.Schema(t, `z long, a string, flag boolean, wide decimal(30,2), tiny byte not null,
		list array<struct<x: int, y: array<string>>>, m map<string, double>`))
	for i := range rows {
		row := []any{i, "", i%3 == 0, batch.Decimal{Unscaled: batch.Int128Of(int64(50 - i)), Scale: 2}, i % 100, []any{}, nil}
		if i%4 > 0 {
			row[1] = fmt.Sprintf("%060d", i/2)
			row[5] = []any{[]any{i % 5, []any{"p", nil}}, nil}
			row[6] = []batch.MapEntry{{Key: "k", Value: float64(i % 9)}}
		}
		if i%7 == 6 {
			row[0], row[1], row[2], row[3], row[5] = nil, nil, nil, nil, nil
		}
		testkit.Must(t, b.AppendRow(row...))
	}
	return b
}

// checkMixedRows takes a number of rows, then pairs of a file and k. The file
// must hold mixedRows, less every kth row unless k is 0.
const checkMixedRows = `
import sys
from decimal import Decimal
import duckdb, polars, pyarrow as pa, pyarrow.parquet as pq
def row(i):
    r = dict(z=i, a="", flag=i % 3 == 0, wide=Decimal(50 - i) / 100, tiny=i % 100, list=[], m=None)
    if i % 4:
        r.update(a=f"{i // 2:060d}", list=[dict(x=i % 5, y=["p", None]), None], m=[("k", float(i % 9))])
    if i % 7 == 6:
        r.update(z=None, a=None, flag=None, wide=None, list=None)
    return r
n = int(sys.argv[1])
whole = pa.Table.from_pylist([row(i) for i in range(n)], pq.read_schema(sys.argv[2]))
for path, k in zip(sys.argv[2::2], map(int, sys.argv[3::2])):
    want = whole.filter(pa.array([k == 0 or i % k > 0 for i in range(n)]))
    assert pq.read_table(path).equals(want), path
    assert duckdb.read_parquet(path).to_arrow_table().cast(want.schema).equals(want), path
    assert polars.read_parquet(path).write_ndjson() == polars.from_arrow(want).write_ndjson(), path
    meta = pq.read_metadata(path)
    stats = [meta.row_group(g).column(0).statistics for g in range(meta.num_row_groups)]
    z = want["z"].drop_null().to_pylist()
    got = min(s.min for s in stats), max(s.max for s in stats), sum(s.null_count for s in stats)
    assert got == (min(z), max(z), want["z"].null_count), (path, got)
`

func TestPeersReadWrittenAndCorrectedFiles(t *testing.T) {
	const rows = 40_000
	b := mixedRows(t, rows)
	snappy, _ := encodeBatch(t, b, WriteOptions{})
	zstd, _ := encodeBatch(t, b, WriteOptions{Zstd: true, RowGroupBytes: 500 << 10})
	if got := openEncoded(t, snappy).meta.RowGroups[0].Columns[1].MetaData.Encoding; len(got) != 3 {
		t.Fatalf("want a dictionary that gives way to plain pages, got %v", got)
	}
	args := []string{fmt.Sprint(rows)}
	add := func(data []byte, every int) {
		path := filepath.Join(t.TempDir(), "f.parquet")
		testkit.Must(t, os.WriteFile(path, data, 0o600))
		args = append(args, path, fmt.Sprint(every))
	}
	add(snappy, 0)
	add(zstd, 0)
	add(corrected(t, snappy, Target{Schema: b.Schema}, everyNthRow(rows, 30_000)).Bytes(), 30_000)
	add(corrected(t, zstd, Target{Schema: b.Schema}, everyNthRow(rows, 11)).Bytes(), 11)
	testkit.Python(t, checkMixedRows, args...)
}

func TestCopyRowGroupsReusesChunksAndRecomputesStatistics(t *testing.T) {
	b := orderLike(t, 30_000)
	data, _ := encodeBatch(t, b, WriteOptions{RowGroupBytes: 300 << 10})
	f := openEncoded(t, data)
	f.meta.RowGroups[0].Columns[0].MetaData.Statistics = format.Statistics{MinValue: make([]byte, 8), MaxValue: make([]byte, 8)}
	wider := slices.Clone(b.Schema)
	wider[1].Type.Kind = schema.Long

	var out bytes.Buffer
	w, _ := NewWriter(&out, wider, WriteOptions{})
	if !w.CanCopy(f, 0) {
		t.Fatal("cannot copy a file in stored form")
	}
	checked := 0
	count := func(b *batch.Batch) error { checked += b.Len; return nil }
	next, _ := w.CopyRowGroups(t.Context(), f, 0, 0, count) // an error comes back from Close
	last, _ := w.CopyRowGroups(t.Context(), f, next, math.MaxInt64, count)
	if err := w.Close(); err != nil || next != 1 || last != f.NumRowGroups() {
		t.Fatalf("copied up to row groups %d and %d: %v", next, last, err)
	}
	copied := openEncoded(t, out.Bytes())
	requireSameRows(t, decodeWhole(t, copied, ReadOptions{Schema: wider}), b)
	offset, size := f.chunkRange(0, 5)
	if checked != b.Len || !bytes.Contains(out.Bytes(), data[offset:offset+size]) {
		t.Errorf("checked %d rows, or did not reuse a chunk", checked)
	}
	if got := storedInt(copied.meta.RowGroups[0].Columns[0].MetaData.Statistics.MaxValue); got != f.RowGroupRows(0)-1 {
		t.Errorf("the footer's greatest id is %d", got)
	}
	for i, stats := range w.Stats() {
		requireExactStats(t, stats, b.Columns[i])
	}

	refusal := errors.New("refused")
	w, _ = NewWriter(io.Discard, b.Schema, WriteOptions{Zstd: true})
	if w.CanCopy(f, 0) {
		t.Error("can copy chunks of another codec")
	}
	testkit.WantError(t, testkit.ErrOf(w.CopyRowGroups(t.Context(), f, 0, math.MaxInt64, func(*batch.Batch) error { return refusal })), refusal)
}

// Whatever wrote a file, its copy holds the same rows in version 1 pages.
func TestCopyRowGroupsOfEveryWriter(t *testing.T) {
	forSampleFiles(t, func(t *testing.T, _ []byte, f *File, want *batch.Batch) {
		var out bytes.Buffer
		w, _ := NewWriter(&out, want.Schema, WriteOptions{KeepVoid: true})
		if _, err := w.CopyRowGroups(t.Context(), f, 0, math.MaxInt64, nil); errors.As(err, new(*ValueError)) {
			return
		}
		testkit.Must(t, w.Close())
		copied := openEncoded(t, out.Bytes())
		requireSameRows(t, decodeWhole(t, copied, ReadOptions{Schema: want.Schema}), want)
		for group := range copied.NumRowGroups() {
			for i, in := range copied.leaves {
				if _, ok, err := copied.surveyChunk(group, in, w.leaves[i]); !ok {
					t.Errorf("column %s is not in stored form: %v", in.path(), err)
				}
			}
		}
	})
}

// forSampleFiles runs test on each of the corpus's Parquet files that has Delta types.
func forSampleFiles(t *testing.T, test func(t *testing.T, data []byte, f *File, rows *batch.Batch)) {
	paths, _ := filepath.Glob(testkit.Shared(t, "corpus", "parquet") + "/*.parquet")
	tested := 0
	for _, path := range paths {
		data, err := os.ReadFile(path)
		testkit.Must(t, err)
		f := openEncoded(t, data)
		if s, err := f.Schema(); err == nil {
			tested++
			t.Run(filepath.Base(path), func(t *testing.T) { test(t, data, f, decodeWhole(t, f, ReadOptions{Schema: s})) })
		}
	}
	if tested < 60 {
		t.Errorf("tested only %d files", tested)
	}
}

func BenchmarkWriter(b *testing.B) {
	all := orderLike(b, 500_000)
	var parts []*batch.Batch
	for from := 0; from < all.Len; from += 10_000 {
		parts = append(parts, batch.New(all.Schema))
		parts[len(parts)-1].AppendRange(all, from, from+10_000)
	}
	b.ReportAllocs()
	for b.Loop() {
		w, _ := NewWriter(io.Discard, all.Schema, WriteOptions{})
		for _, part := range parts {
			_ = w.Write(part) // an error comes back from Close
		}
		testkit.Must(b, w.Close())
		b.ReportMetric(float64(w.Size())/float64(all.Len), "B/row")
	}
}

func BenchmarkCopyRowGroups(b *testing.B) {
	rows := orderLike(b, 500_000)
	data, _ := encodeBatch(b, rows, WriteOptions{RowGroupBytes: 8 << 20})
	f := openEncoded(b, data)
	b.ReportAllocs()
	for b.Loop() {
		w, _ := NewWriter(io.Discard, rows.Schema, WriteOptions{})
		testkit.Must(b, testkit.ErrOf(w.CopyRowGroups(b.Context(), f, 0, math.MaxInt64, nil)))
	}
}
