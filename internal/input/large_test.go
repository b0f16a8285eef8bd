package input

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog/schema"
)

func requireRefusal(t *testing.T, err error, parts ...string) {
	t.Helper()
	if _, ok := errors.AsType[*refusal.Error](err); !ok {
		t.Fatalf("got %v, want a rejection", err)
	}
	testkit.WantMessage(t, err, parts...)
}

// repeated returns a head, then row for each number below count, then a tail.
func repeated(head, row string, count int, tail string) []byte {
	data := []byte(head)
	for i := range count {
		data = fmt.Appendf(data, row, i)
	}
	return append(data, tail...)
}

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = w.Write(data)
	w.Close()
	return out.Bytes()
}

func zstded(data []byte) []byte {
	w, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest))
	defer w.Close()
	return w.EncodeAll(data, nil)
}

func TestRowsOfManyBlocksArriveInOrderWithTheirLines(t *testing.T) {
	const count = 40_000
	filler := strings.Repeat("x", 100)
	fields := testkit.Schema(t, "id int, note string")
	twoLines := repeated("id,note\r\n", "%d,\""+filler+"\r\n\"\"\"\r\n", count, "")
	for name, c := range map[string]struct {
		data        []byte
		first, step int64
	}{
		"csv":   {twoLines, 2, 2},
		"gzip":  {gzipped(twoLines), 2, 2},
		"zstd":  {zstded(twoLines), 2, 2},
		"jsonl": {repeated("", `{"id":%d,"note":"`+filler+"\"}\n", count, ""), 1, 1},
		"array": {repeated("[\n", `{"id":%d,`+"\n"+`"note":"}\"`+filler+"\"},\n", count-1, fmt.Sprintf(`{"id":%d}]`, count-1)), 2, 2},
	} {
		var next, done int64
		src := sourceOf(name, c.data)
		opts := Options{Schema: fields, Progress: func(n, _ int64) { done = n }}
		report, err := Read(t.Context(), src, opts, func(chunk *Chunk) error {
			for row, id := range chunk.Batch.Columns[0].Ints {
				if id != next || chunk.Line(row) != c.first+c.step*id {
					return fmt.Errorf("row %d has the id %d and the line %d", next, id, chunk.Line(row))
				}
				next++
			}
			return nil
		})
		if err != nil || next != count || report.Rows != count || done != src.Size {
			t.Errorf("%s: %d rows, %+v, progress %d: %v", name, next, report, done, err)
		}
	}
}

func TestTheEarliestFaultsAreListedAndAllAreCounted(t *testing.T) {
	data := repeated("a,b\n", "x%d,"+strings.Repeat("y", 100)+"\n", 30_000, "1,good\n")
	_, err := Read(t.Context(), sourceOf("f", data), Options{Schema: testkit.Schema(t, "a int, b string")}, func(c *Chunk) error {
		for row := range c.Batch.Len {
			c.Faults.Add(refusal.Fault{File: "f", Line: c.Line(row), Rule: "the caller's own"})
		}
		return nil
	})
	requireRefusal(t, err, "line 2,", "line 21,", "30001 faults in all; the first 20")
}

func TestTheEndOfALargeFileCounts(t *testing.T) {
	filler := strings.Repeat("x", 200)
	large := func(first, last string) Source {
		return sourceOf("f", repeated("a\tb\n", first+"\t%d"+filler+"\n", 25_000, last+"\tend\n"))
	}
	t.Run("it settles the dates", func(t *testing.T) {
		rows, err := readAll(large("03/04/2020", "31/01/2020"), testkit.Schema(t, "a date, b string"), nil)
		if err != nil || rows.Row(0)[0] != time.Date(2020, 4, 3, 0, 0, 0, 0, time.UTC) {
			t.Fatal(err)
		}
	})
	t.Run("a late decimal comma puts earlier points in doubt", func(t *testing.T) {
		_, err := readAll(large("1.234", "12,5"), testkit.Schema(t, "a double, b string"), nil)
		requireRefusal(t, err, "line 25002", "deltafs.csv.decimal")
	})
	t.Run("two encodings", func(t *testing.T) {
		_, err := readAll(large("é", "\xe9"), testkit.Schema(t, "a string, b string"), nil)
		requireRefusal(t, err, "deltafs.csv.encoding")
	})
	t.Run("inference", func(t *testing.T) {
		fields, err := Infer(t.Context(), []Source{large("1", "007")}, nil, nil)
		if err != nil || fields.String() != "a string, b string" {
			t.Fatal(fields, err)
		}
	})
}

func TestSeveralFilesShareOneInferredSchema(t *testing.T) {
	narrow := testkit.Batch(t, testkit.Schema(t, "p short not null"), []any{1})
	wide := testkit.Batch(t, testkit.Schema(t, "p long"), []any{1})
	fields, err := Infer(t.Context(), []Source{
		sourceOf("a", []byte("n,s\n1,\n")), sourceOf("b", []byte(`{"N":0.5,"s":true}`)),
		render(t, "c", narrow, nil), render(t, "d", wide, nil),
	}, nil, nil)
	if err != nil || fields.String() != "p long, n double, s boolean" {
		t.Fatal(fields, err)
	}
}

func TestEveryFormatMayBeCompressed(t *testing.T) {
	rows := testkit.Batch(t, testkit.Schema(t, "a int, b string"), []any{1, "x,y"}, []any{nil, ""})
	for _, name := range viewNames {
		plain := render(t, name, rows, nil)
		data, _ := io.ReadAll(io.NewSectionReader(plain.Data, 0, plain.Size))
		for _, packed := range [][]byte{gzipped(data), zstded(data)} {
			back, err := readAll(sourceOf("misnamed.txt", packed), rows.Schema, nil)
			if err != nil || !slices.Equal(testkit.Rows(back), testkit.Rows(rows)) {
				t.Errorf("%s: %q, %v", name, testkit.Rows(back), err)
			}
			_, err = readAll(sourceOf("cut", packed[:len(packed)-3]), rows.Schema, nil)
			requireRefusal(t, err, "cut short")
		}
	}
}

func TestLimitsAreRefusedByName(t *testing.T) {
	megabyte := zstded(bytes.Repeat([]byte(strings.Repeat("x", 1023)+"\n"), 1024))
	for want, data := range map[string][]byte{
		"limit of 32 MiB":        slices.Concat(zstded([]byte("a\n\"")), bytes.Repeat(megabyte, 33)),
		"limit of 16384 columns": repeated("a", ",c%d", codec.MaxColumns, "\n"),
		"16384 columns":          repeated("", "{\"k%d\":1}\n", codec.MaxColumns+1, ""),
		"deeper than the limit":  []byte(strings.Repeat(`{"a":`, 100_000)),
		"decompresses to more":   slices.Concat(zstded([]byte("a\n")), bytes.Repeat(megabyte, 257)),
		"limit of 4096 bytes":    []byte(strings.Repeat("x", 5000) + ",b\n1,2\n"),
		"lines are blank":        append(bytes.Repeat([]byte("\n"), 100_000), "a\n1\n"...),
	} {
		_, err := Infer(t.Context(), []Source{sourceOf("f", data)}, nil, nil)
		requireRefusal(t, err, want)
	}
	fields := testkit.Schema(t, string(repeated("a array<struct<z int", ", f%d int", 2000, ">>")))
	_, err := readAll(sourceOf("f", []byte(`{"a":[`+strings.Repeat("null,", 10_000)+`null]}`)), fields, nil)
	requireRefusal(t, err, "leave out more than the limit")
}

func TestHugeRecordsLoadAmongSmallOnes(t *testing.T) {
	huge := "1," + strings.Repeat("x", hugeBlockBytes+1) + "\n"
	small := strings.Repeat("2,"+strings.Repeat("y", 1000)+"\n", 3000)
	rows, err := readAll(sourceOf("f", []byte("a,b\n"+small+huge+huge+small+small+small)), testkit.Schema(t, "a int, b string"), nil)
	if err != nil || rows.Len != 12_002 || len(rows.Columns[1].BytesAt(3001)) != hugeBlockBytes+1 {
		t.Fatal(rows.Len, err)
	}
}

func TestTheWidestFileLoads(t *testing.T) {
	src := sourceOf("f", slices.Concat(repeated("a", ",c%d", codec.MaxColumns-1, "\n"), repeated("1", ",%d", codec.MaxColumns-1, "\n")))
	fields, err := Infer(t.Context(), []Source{src}, nil, nil)
	testkit.Must(t, err)
	if rows, err := readAll(src, fields, nil); err != nil || rows.Columns[codec.MaxColumns-1].Ints[0] != codec.MaxColumns-2 {
		t.Fatal(err)
	}
}

type failingReader struct {
	io.ReaderAt
	from int64
	err  error
}

func (r failingReader) ReadAt(p []byte, offset int64) (int, error) {
	if offset+int64(len(p)) > r.from {
		return 0, r.err
	}
	return r.ReaderAt.ReadAt(p, offset)
}

func TestFailuresThatAreNotTheFilesFaultAreNotRejections(t *testing.T) {
	src, opts := sourceOf("f", orders(60_000)), Options{Schema: testkit.Schema(t, ordersSchema)}
	errDisk := errors.New("the disk failed")
	ignore := func(*Chunk) error { return nil }
	testkit.WantError(t, testkit.ErrOf(Read(t.Context(), src, opts, func(*Chunk) error { return errDisk })), errDisk)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	testkit.WantError(t, testkit.ErrOf(Read(ctx, src, opts, func(*Chunk) error { cancel(); return nil })), context.Canceled)
	for cause, want := range map[error]error{errDisk: errDisk, io.EOF: io.ErrUnexpectedEOF} {
		failing := Source{Data: failingReader{src.Data, src.Size / 2, cause}, Size: src.Size}
		if _, err := Read(t.Context(), failing, opts, ignore); !errors.Is(err, want) {
			t.Errorf("%v became %v", cause, err)
		}
	}
}

const ordersSchema = "id long, customer int, price double, total decimal(12,2), region string, note string, " +
	"day date, ts timestamp, paid boolean"

func orders(count int) []byte {
	random := rand.New(rand.NewPCG(1, 2))
	data := []byte("id,customer,price,total,region,note,day,ts,paid\n")
	start := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	for i := range count {
		note := fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64())
		if random.IntN(20) == 0 {
			note = `"rush, ` + note + `"`
		}
		data = fmt.Appendf(data, "%d,%d,%v,%.2f,%s,%s,%s,%s,%t\n", 1e6+i, random.IntN(1e5), float64(random.IntN(1e6))/100,
			float64(random.IntN(1e8))/100, []string{"north", "south", "east", "west"}[random.IntN(4)], note,
			start.AddDate(0, 0, random.IntN(2000)).Format(time.DateOnly),
			start.Add(time.Duration(random.Int64N(17e16))).Format("2006-01-02 15:04:05.999999+00"), random.IntN(2) == 0)
	}
	return data
}

func TestParsingAllocatesNothingForEachValue(t *testing.T) {
	const count = 8000
	fields := testkit.Schema(t, ordersSchema)
	rows, err := readAll(sourceOf("f", orders(count)), fields, nil)
	testkit.Must(t, err)
	for _, name := range []string{"latest.csv", "latest.jsonl"} {
		src := render(t, name, rows, nil)
		if n := testing.AllocsPerRun(2, func() { discard(t, src, fields) }); n > count/4 {
			t.Errorf("%s: %.0f allocations for %d rows", name, n, count)
		}
	}
}

func discard(t testing.TB, src Source, fields schema.Schema) {
	testkit.Must(t, testkit.ErrOf(Read(t.Context(), src, Options{Schema: fields}, func(*Chunk) error { return nil })))
}

func BenchmarkRead(b *testing.B) {
	fields := testkit.Schema(b, ordersSchema)
	large := sourceOf("f", orders(200_000))
	rows, _ := readAll(sourceOf("f", orders(50_000)), fields, nil)
	for name, src := range map[string]Source{
		"csv": large, "one row": sourceOf("f", orders(1)),
		"jsonl": render(b, "latest.jsonl", rows, nil), "xlsx": render(b, "latest.xlsx", rows, nil),
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(src.Size)
			b.ReportAllocs()
			for b.Loop() {
				discard(b, src, fields)
			}
		})
	}
}

func BenchmarkInfer(b *testing.B) {
	src := sourceOf("f", orders(200_000))
	b.SetBytes(src.Size)
	for b.Loop() {
		testkit.Must(b, testkit.ErrOf(Infer(b.Context(), []Source{src}, nil, nil)))
	}
}
