package parquetio

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/format"

	"github.com/deltafs/deltafs/internal/testkit"
)

// writeInt96 stores the same rows in each form: plain, dictionary and both in one
// chunk; required, optional, all null and nested; with every codec and page version.
const writeInt96 = `
import random, sys
import pyarrow as pa, pyarrow.parquet as pq
random.seed(1)
kind, rows = pa.timestamp("us", "UTC"), 3000
def time(): return random.randrange(-62135596800_000000, 253402300799_000000)
def maybe(value): return None if random.random() < .2 else value
few = [time() for _ in range(5)]
columns = [
    (pa.field("required", kind, False), time), (pa.field("full", kind), time), (pa.field("some", kind), lambda: maybe(time())),
    (pa.field("few", kind), lambda: maybe(random.choice(few))), (pa.field("none", kind), lambda: None),
    (pa.field("list", pa.list_(kind)), lambda: maybe([maybe(time()) for _ in range(random.randrange(3))])),
    (pa.field("struct", pa.struct({"at": kind})), lambda: maybe({"at": maybe(time())})),
]
table = pa.table([[make() for _ in range(rows)] for _, make in columns], schema=pa.schema(f for f, _ in columns))
pq.write_table(table, sys.argv[1] + "/rows")
for codec in "none snappy zstd gzip lz4".split():
    for version, dictionary in ("1.0", True), ("1.0", False), ("2.0", True):
        pq.write_table(table, f"{sys.argv[1]}/{codec}-{version}-{dictionary}.parquet", use_deprecated_int96_timestamps=True,
            store_schema=False, compression=codec, data_page_version=version, use_dictionary=dictionary, row_group_size=2000,
            data_page_size=2000, dictionary_pagesize_limit=3000, write_batch_size=100, write_page_checksum=True)
`

const compareWithRows = `
import glob, sys
import duckdb, polars, pyarrow.parquet as pq
want = pq.read_table(sys.argv[1] + "/rows")
for file in glob.glob(sys.argv[1] + "/*.parquet"):
    for reader, got in dict(pyarrow=pq.read_table(file), DuckDB=duckdb.read_parquet(file).to_arrow_table(),
                            Polars=polars.read_parquet(file).to_arrow()).items():
        if not got.cast(want.schema).equals(want):
            print(reader, "misreads", file)
`

func TestDeferredPagesGivePlainReadersTheRows(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testkit.Python(t, writeInt96, dir)
	paths, _ := filepath.Glob(dir + "/*.parquet")
	for _, path := range paths {
		data, err := os.ReadFile(path)
		testkit.Must(t, err)
		s, err := openEncoded(t, data).Schema()
		testkit.Must(t, err)
		sink := corrected(t, data, Target{Schema: s}, nil)
		if made := int64(sink.Len()) - sink.deferred; made > 2500 {
			t.Errorf("%s: made %d of %d bytes at once", filepath.Base(path), made, sink.Len())
		}
		testkit.Must(t, os.WriteFile(path, sink.Bytes(), 0o600))
	}
	if faults := testkit.Python(t, compareWithRows, dir); faults != "" || len(paths) != 15 {
		t.Errorf("in %d files: %s", len(paths), faults)
	}
}

// forgeInt96 is a file too large to be rewritten at once, whose rows are all at noon of a Julian day.
func forgeInt96(day int32) forged {
	const rows = maxEagerFile/int96Bytes + 1
	return forged{
		rows: rows, schema: []format.SchemaElement{forgeLeaf("v", format.Optional, format.Int96, nil)},
		chunks: [][]forgedPage{{
			forgePage(rows, format.Plain, forgePrefixed(forgeRun(rows, 1)), bytes.Repeat(forgePlain(int64(43200e9), day), rows)),
		}},
	}
}

func TestDeferredPagesHoldWhatAScanGives(t *testing.T) {
	const year1500 = 2_268_933
	for name, test := range map[string]struct {
		day    int32
		footer map[string]string
		fault  string
	}{
		"modern":       {day: year1500},
		"legacy":       {day: year1500, footer: map[string]string{sparkVersionKey: "2.4.0", sparkTimeZoneKey: "UTC"}},
		"unknown zone": {day: year1500, footer: map[string]string{sparkVersionKey: "2.4.0"}, fault: "legacy calendar"},
		"too late":     {day: 1 << 30, fault: "column v: value Julian day 1073741824 is out of range"},
	} {
		t.Run(name, func(t *testing.T) {
			file := forgeInt96(test.day)
			file.footer = test.footer
			data := file.bytes(t)
			f, sink := openEncoded(t, data), &memorySink{original: data}
			s, _ := f.Schema()
			err := Correct(t.Context(), f, Target{Schema: s}, nil, sink)
			if sink.deferred == 0 {
				t.Fatalf("nothing was deferred: %v", err)
			}
			if test.fault != "" {
				testkit.WantMessage(t, err, test.fault)
				return
			}
			testkit.Must(t, err)
			requireSameRows(t, decodeWhole(t, openEncoded(t, sink.Bytes()), ReadOptions{Schema: s}), decodeWhole(t, f, ReadOptions{Schema: s}))
		})
	}
}

func TestConvertPageRefusesWhatCorrectDidNotDefer(t *testing.T) {
	f := openEncoded(t, forgeInt96(julianDayOf1970).bytes(t))
	testkit.WantMessage(t, f.ConvertPage(make([]byte, 100), 4), "not the expected 100")
	testkit.WantMessage(t, f.ConvertPage(make([]byte, 100), 0), "no INT96 column")
}

// A damaged chunk gives an error, or pages of the sizes that were promised.
func FuzzDeferChunk(f *testing.F) {
	file := forgeInt96(0)
	file.rows, file.chunks = 3, [][]forgedPage{{forgePage(3, format.Plain, forgeLevels("101"), make([]byte, 2*int96Bytes))}}
	f.Add(file.bytes(f))
	p := &file.chunks[0][0]
	file.codec, p.header.UncompressedPageSize, p.body = format.Snappy, int32(len(p.body)), s2.EncodeSnappy(nil, p.body)
	f.Add(file.bytes(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := Open(bytes.NewReader(data), int64(len(data)))
		if err != nil || file.NumRowGroups() == 0 || len(file.leaves) != 1 || file.leaves[0].storage != storedInt96 {
			return
		}
		chunk, pages, _ := deferChunk(t.Context(), file, 0, file.leaves[0], &outLeaf{outNode: new(outNode)})
		for _, p := range pages {
			chunk.CompressedSize -= p.size
			if err := file.ConvertPage(make([]byte, p.size), p.offset); err != nil && file.NumRowGroups() == 1 &&
				strings.Contains(err.Error(), "not the expected") {
				t.Error(err)
			}
		}
		if chunk.CompressedSize != 0 {
			t.Errorf("the chunk's size is off by %d", chunk.CompressedSize)
		}
	})
}

func FuzzFirstLiteral(f *testing.F) {
	for _, text := range []string{"", "abc", strings.Repeat("ab", 100), string(forgePlain(slices.Repeat([]any{"x"}, 3)...)) + strings.Repeat(writeInt96, 2)} {
		f.Add(s2.EncodeSnappy(nil, []byte(text)))
	}
	f.Fuzz(func(t *testing.T, block []byte) {
		start := firstLiteral(block)
		if size, _ := s2.DecodedLen(block); size > 1<<20 {
			return
		}
		if whole, err := s2.Decode(nil, block); err == nil && (!bytes.HasPrefix(whole, start) || len(whole) > 0 && len(start) == 0) {
			t.Errorf("%q does not start %q", start, whole)
		}
	})
}
