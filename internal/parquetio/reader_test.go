package parquetio

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog/schema"
)

func storeRows(t testkit.T, ddl string, rows ...[]any) []byte {
	data, _ := encodeBatch(t, testkit.Batch(t, testkit.Schema(t, ddl), rows...), WriteOptions{})
	return data
}

// outcome returns a file's rows, or the error that reading it gives.
func outcome(data []byte, opts ReadOptions) string {
	b, err := decodeAll(data, opts)
	if err != nil {
		return "error: " + err.Error()
	}
	return strings.Join(testkit.Rows(b), " ")
}

// expectOutcome compares rows exactly, and an error with part of its text.
func expectOutcome(t *testing.T, got, want string) {
	t.Helper()
	part, isError := strings.CutPrefix(want, "error: ")
	if got != want && (!isError || !strings.HasPrefix(got, "error: ") || !strings.Contains(got, part)) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAnyRangeOfRowsReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows := testkit.DrawBatch(t, testkit.DrawSchema(t, 3), 1, 40)
		skip := rapid.IntRange(0, rows.Len).Draw(t, "skip")
		opts := ReadOptions{Schema: rows.Schema, SkipRows: int64(skip), BatchRows: rapid.IntRange(0, 9).Draw(t, "batch"), Exact: true}
		data, _ := encodeBatch(t, rows, WriteOptions{})
		if got, want := outcome(data, opts), strings.Join(testkit.Rows(rows)[skip:], " "); got != want {
			t.Fatalf("got  %s\nwant %s", got, want)
		}
	})
}

func TestFieldsMatchWithoutCaseAndAbsentOnesAreNullAtAnyDepth(t *testing.T) {
	data := storeRows(t, "id int, s struct<a: int>, l array<struct<a: int>>, m map<int, struct<a: int>>",
		[]any{1, []any{2}, []any{[]any{3}, nil}, []batch.MapEntry{{Key: 4, Value: []any{5}}}},
		[]any{6, nil, []any{}, nil})
	for ddl, want := range map[string]string{
		"later string, ID long":          "[null,1] [null,6]",
		"S struct<b: date, A: int>":      "[[null,2]] [null]",
		"s struct<b: array<int>>":        "[[null]] [null]",
		"l array<struct<b: int>>":        "[[[null],null]] [[]]",
		"m map<long, struct<b: int>>":    "[[4:[null]]] [null]",
		"id void, s struct<a: void>":     "[null,[null]] [null,null]",
		"s int":                          "error: column s is stored as struct<a",
		"id array<int>":                  "error: column id is stored as int",
		"l array<struct<a: string>>":     "error: column l.element.a is stored as int",
		"l map<int, int>":                "error: cannot be read as map<int",
		"s variant":                      "error: cannot be read as variant",
		"m map<int, struct<a: boolean>>": "error: column m.value.a",
	} {
		expectOutcome(t, outcome(data, ReadOptions{Schema: testkit.Schema(t, ddl)}), want)
	}
	expectOutcome(t, outcome(data, ReadOptions{Schema: schema.Schema{}}), "[] []")
}

func TestNamesThatDifferOnlyByCaseNeedAnExactMatch(t *testing.T) {
	file := forged{rows: 1, top: 2}
	for i, name := range []string{"ab", "AB"} {
		file.schema = append(file.schema, forgeLeaf(name, format.Required, format.Int32, nil))
		file.chunks = append(file.chunks, []forgedPage{forgePage(1, format.Plain, forgePlain(int32(i)))})
	}
	expectOutcome(t, outcome(file.bytes(t), ReadOptions{Schema: testkit.Schema(t, "AB int")}), "[1]")
	expectOutcome(t, outcome(file.bytes(t), ReadOptions{Schema: testkit.Schema(t, "Ab int")}), "error: several columns")
}

func TestColumnMapping(t *testing.T) {
	field := func(name, physical string, id int) schema.Field {
		return testkit.Schema(t, name+" int")[0].With("delta.columnMapping.physicalName", physical).With("delta.columnMapping.id", id)
	}
	stored := schema.Schema{field("a", "col-1", 1), field("b", "col-2", 2)}
	data, _ := encodeBatch(t, testkit.Batch(t, stored, []any{10, 20}), WriteOptions{Mapping: schema.MapByID})
	wanted := schema.Schema{field("x", "col-1", 2), field("y", "col-2", 3), field("a", "col-4", 4)}
	expectOutcome(t, outcome(data, ReadOptions{Schema: wanted, Mapping: schema.MapByID}), "[20,null,null]")
	expectOutcome(t, outcome(data, ReadOptions{Schema: wanted, Mapping: schema.MapByName}), "[10,20,null]")
	expectOutcome(t, outcome(storeRows(t, "x int", []any{1}), ReadOptions{Schema: wanted, Mapping: schema.MapByID}), "error: no field ids")
}

func TestLegacyListForms(t *testing.T) {
	list := forgeGroup("l", format.Optional, 1, &format.ListType{})
	number := forgeLeaf("n", format.Required, format.Int32, nil)
	for name, c := range map[string]struct {
		inner []format.SchemaElement
		want  string
	}{
		"three levels":  {[]format.SchemaElement{forgeGroup("bag", format.Repeated, 1, nil), number}, "[[1,2]] [[]] [null]"},
		"two levels":    {[]format.SchemaElement{forgeLeaf("array", format.Repeated, format.Int32, nil)}, "[[1,2]] [[]] [null]"},
		"avro struct":   {[]format.SchemaElement{forgeGroup("array", format.Repeated, 1, nil), number}, "[[[1],[2]]] [[]] [null]"},
		"thrift struct": {[]format.SchemaElement{forgeGroup("l_tuple", format.Repeated, 1, nil), number}, "[[[1],[2]]] [[]] [null]"},
	} {
		t.Run(name, func(t *testing.T) {
			file := forgeNested(3, append([]format.SchemaElement{list}, c.inner...), "0100", "2210", 1, 2)
			expectOutcome(t, outcome(file.bytes(t), ReadOptions{}), c.want)
		})
	}
}

func TestARowMaySpanPages(t *testing.T) {
	file := forgeNested(2, []format.SchemaElement{forgeLeaf("l", format.Repeated, format.Int32, nil)}, "01", "11", 1, 2)
	file.chunks[0] = append(file.chunks[0],
		forgePage(1, format.Plain, forgeLevels("1"), forgeLevels("1"), forgePlain(int32(3))),
		forgePage(0, format.Plain),
		forgePage(2, format.Plain, forgeLevels("10"), forgeLevels("11"), forgePlain(int32(4), int32(5))))
	expectOutcome(t, outcome(file.bytes(t), ReadOptions{BatchRows: 1}), "[[1,2,3,4]] [[5]]")
	expectOutcome(t, outcome(file.bytes(t), ReadOptions{SkipRows: 1}), "[[5]]")
}

func TestObsoleteBitPackedLevels(t *testing.T) {
	p := forgePage(5, format.Plain, []byte{0b10_01_00_10, 0b01_000000}, forgePlain(int32(7), int32(8)))
	p.header.DataPageHeader.V.DefinitionLevelEncoding = format.BitPacked
	file := forged{rows: 5, chunks: [][]forgedPage{{p}}, schema: []format.SchemaElement{
		forgeGroup("s", format.Optional, 1, nil), forgeLeaf("n", format.Optional, format.Int32, nil),
	}}
	expectOutcome(t, outcome(file.bytes(t), ReadOptions{}), "[[7]] [[null]] [null] [[8]] [[null]]")
}

type readCounter struct {
	io.ReaderAt
	reads, bytes int
}

func (r *readCounter) ReadAt(p []byte, offset int64) (int, error) {
	r.reads, r.bytes = r.reads+1, r.bytes+len(p)
	return r.ReaderAt.ReadAt(p, offset)
}

func TestAFooterCostsOneReadAndSkippedPagesAreNotRead(t *testing.T) {
	const pages, each = 20, 50_000
	file := forgeColumn(format.Int64, nil)
	file.rows, file.chunks[0] = pages*each, nil
	for i := range int64(pages) {
		file.chunks[0] = append(file.chunks[0], forgePage(each, format.Plain, forgePlain(slices.Repeat([]int64{i}, each))))
	}
	data := file.bytes(t)
	source := &readCounter{ReaderAt: bytes.NewReader(data)}
	f, err := Open(source, int64(len(data)))
	if err != nil || source.reads != 1 {
		t.Fatalf("Open made %d reads: %v", source.reads, err)
	}
	r, err := f.Read(ReadOptions{Schema: testkit.Schema(t, "v long"), SkipRows: file.rows - 1})
	testkit.Must(t, err)
	defer r.Close()
	if b, err := r.Next(); err != nil || b.Columns[0].Ints[0] != pages-1 || r.Position() != file.rows-1 || source.bytes > len(data)/4 {
		t.Errorf("read %d of %d bytes for the row at %d: %v", source.bytes, len(data), r.Position(), err)
	}
}

func TestAFooterLongerThanTheFirstRead(t *testing.T) {
	file := forgeColumn(format.Int32, nil, int32(7))
	file.footer = map[string]string{"comment": strings.Repeat("x", 3*minTailBytes)}
	expectOutcome(t, outcome(file.bytes(t), ReadOptions{}), "[7]")
}

func TestBatchesOfLongValuesStaySmall(t *testing.T) {
	const rows, size = 300, 1 << 20
	file := forgeColumn(format.ByteArray, nil)
	file.rows, file.chunks[0] = rows, []forgedPage{
		forgeDictionary(strings.Repeat("x", size)), forgePage(rows, format.RLEDictionary, []byte{1}, forgeRun(rows, 0)),
	}
	f := openEncoded(t, file.bytes(t))
	r, err := f.Read(ReadOptions{Schema: testkit.Schema(t, "v string")})
	testkit.Must(t, err)
	defer r.Close()
	for seen := 0; seen < rows; {
		b, err := r.Next()
		testkit.Must(t, err)
		if seen += b.Len; len(b.Columns[0].Bytes) != b.Len*size || b.MemorySize() > 2*targetBatchBytes {
			t.Fatalf("%d rows take %d bytes", b.Len, b.MemorySize())
		}
	}
}

// BenchmarkReadFile decodes rows like those of an orders table.
func BenchmarkReadFile(b *testing.B) {
	rows := orderLike(b, 200_000)
	data, _ := encodeBatch(b, rows, WriteOptions{})
	b.SetBytes(int64(rows.MemorySize()))
	b.ReportAllocs()
	for b.Loop() {
		n := 0
		err := openEncoded(b, data).Each(b.Context(), ReadOptions{Schema: rows.Schema}, func(read *batch.Batch, _ int64) error { n += read.Len; return nil })
		if err != nil || n != rows.Len {
			b.Fatal(n, err)
		}
	}
}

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
	f := openEncoded(t, file.bytes(t))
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
