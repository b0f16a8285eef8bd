package parquetio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/testkit"
)

func TestDamagedFilesAreRefused(t *testing.T) {
	good := func() forged { return forgeColumn(format.Int32, nil, int32(1), int32(2)) }
	change := func(edit func(*forged)) []byte {
		file := good()
		edit(&file)
		return file.bytes(t)
	}
	list := []format.SchemaElement{forgeLeaf("l", format.Repeated, format.Int32, nil)}
	twoFields := func(def1, def2 string) []byte {
		file := forged{rows: 2, schema: []format.SchemaElement{forgeGroup("s", format.Optional, 2, nil)}}
		for i, def := range []string{def1, def2} {
			file.schema = append(file.schema, forgeLeaf("ab"[i:i+1], format.Required, format.Int32, nil))
			file.chunks = append(file.chunks, []forgedPage{forgePage(2, format.Plain, forgeLevels(def), forgePlain(int32(1), int32(2)))})
		}
		return file.bytes(t)
	}
	for want, data := range map[string][]byte{
		"has only 0 bytes":          nil,
		"does not end with PAR1":    good().bytes(t)[:30],
		"is encrypted":              []byte("PARE\x00\x00\x00\x00\x00\x00\x00\x00PARE"),
		"longer than the file":      []byte("PAR1\xff\xff\xff\x7fPAR1"),
		"schema is cut short":       change(func(f *forged) { f.top = 2 }),
		"has 0 columns":             change(func(f *forged) { f.chunks = nil }),
		"fewer rows than its row":   change(func(f *forged) { f.rows = 3 }),
		"more rows than its row":    change(func(f *forged) { f.rows = 1 }),
		"ends before its values do": change(func(f *forged) { f.chunks[0][0].body = []byte{1, 2, 3, 4, 5} }),
		"fails its checksum":        change(func(f *forged) { f.chunks[0][0].header.CRC = 1 }),
		"cannot be decompressed":    change(func(f *forged) { f.codec = format.Snappy }),
		"LZO compression":           change(func(f *forged) { f.codec = format.LZO }),
		"encoding 77":               change(func(f *forged) { f.chunks[0][0].header.DataPageHeader.V.Encoding = 77 }),
		"its dictionary lacks": change(func(f *forged) {
			f.chunks[0] = []forgedPage{forgeDictionary(int32(5)), forgePage(2, format.RLEDictionary, []byte{1}, forgeRun(2, 1))}
		}),
		"column l.element: damaged": forgeNested(1, list, "10", "11", 1, 2).bytes(t),
		"do not fit the schema":     forgeNested(1, list, "01", "01", 1).bytes(t),
		"nested field disagree":     twoFields("01", "11"),
		"field disagree":            twoFields("11", "01"),
	} {
		expectOutcome(t, outcome(data, ReadOptions{}), "error: "+want)
	}
}

func TestFilesThatExpandEnormouslyAreRefusedUnderAMemoryCap(t *testing.T) {
	withPages := func(leaf format.SchemaElement, codec format.CompressionCodec, pages ...forgedPage) []byte {
		return forged{rows: 1, codec: codec, schema: []format.SchemaElement{leaf}, chunks: [][]forgedPage{pages}}.bytes(t)
	}
	number, texts := forgeLeaf("v", format.Required, format.Int64, nil), forgeLeaf("v", format.Repeated, format.ByteArray, nil)
	claiming := func(size int32, body []byte) forgedPage {
		p := forgePage(1, format.Plain, body)
		p.header.UncompressedPageSize = size
		return p
	}
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write(make([]byte, 80<<20))
	_ = zipper.Close()
	encoder, _ := zstd.NewWriter(nil)
	hugeDictionary := forgeDictionary(int64(1))
	hugeDictionary.header.DictionaryPageHeader.V.NumValues = math.MaxInt32
	const many = 1 << 30
	emptyChunks := append(binary.AppendUvarint([]byte{0x49, 0x1c, 0x19, 0xfc}, 1<<20), make([]byte, 1<<20+2)...)
	deep := forged{schema: append(slices.Repeat([]format.SchemaElement{forgeGroup("s", format.Required, 1, nil)}, 5000), number)}

	for name, data := range map[string][]byte{
		"a footer's list":     endWithFooter([]byte(fileMagic), []byte{0x49, 0xfc, 0xff, 0xff, 0xff, 0xff, 0x07, 0}),
		"empty column chunks": endWithFooter([]byte(fileMagic), emptyChunks),
		"a footer's nesting":  endWithFooter([]byte(fileMagic), bytes.Repeat([]byte{0xfc}, 1<<20)),
		"a schema's nesting":  deep.bytes(t),
		"rows":                forged{rows: 1 << 60, schema: []format.SchemaElement{number}}.bytes(t),
		"a page":              withPages(number, format.Zstd, claiming(math.MaxInt32, []byte{1})),
		"a snappy page":       withPages(number, format.Snappy, claiming(200<<20, binary.AppendUvarint(nil, 200<<20))),
		"a gzip stream":       withPages(number, format.Gzip, claiming(8, zipped.Bytes())),
		"a zstd stream":       withPages(number, format.Zstd, claiming(8, encoder.EncodeAll(make([]byte, 80<<20), nil))),
		"a dictionary":        withPages(number, format.Uncompressed, hugeDictionary, forgePage(1, format.RLEDictionary, []byte{0}, forgeRun(1, 0))),
		"deltas":              withPages(number, format.Uncompressed, forgePage(many, format.DeltaBinaryPacked, binary.AppendUvarint([]byte{0x80, 1, 4}, many), []byte{0})),
		"one row's strings": withPages(texts, format.Uncompressed, forgeDictionary(strings.Repeat("x", 1<<20)), forgePage(many, format.RLEDictionary,
			forgePrefixed(append(forgeRun(1, 0), forgeRun(many-1, 1)...)), forgePrefixed(forgeRun(many, 1)), []byte{1}, forgeRun(many, 0))),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := decodeAll(data, ReadOptions{})
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; used > 32<<20 || !errors.Is(err, ErrTooLarge) && !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: allocated %d bytes, and got %v", name, used, err)
		}
	}
}

// readWhatever reads the start of any bytes, and uses every value that comes back.
func readWhatever(data []byte) error {
	b, err := decodeAll(data, ReadOptions{MaxRows: 300, Exact: len(data)%2 == 0, SkipRows: int64(len(data) % 3)})
	if err == nil {
		testkit.Rows(b)
	}
	return err
}

func TestChangedBytesNeverCauseAPanic(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(testkit.Shared(t, "corpus", "parquet"), "*.parquet"))
	random, refused := rand.New(rand.NewPCG(1, 2)), 0
	for _, path := range paths {
		original, err := os.ReadFile(path)
		testkit.Must(t, err)
		for round := 0; round < 100 && len(original) < 20<<10; round++ {
			data := slices.Clone(original)
			for range 1 + random.IntN(3) {
				data[random.IntN(len(data))] ^= 1 << random.IntN(8)
			}
			if readWhatever(data) != nil {
				refused++
			}
		}
	}
	if refused == 0 {
		t.Error("no change was noticed")
	}
}

func FuzzReadFile(f *testing.F) {
	f.Add(storeRows(f, "a long, b string, c decimal(30,2), d boolean", []any{1, "x", 2, true}, []any{nil, "x", nil, nil}))
	f.Add(storeRows(f, "m map<string, array<struct<x: int, y: float>>>", []any{[]batch.MapEntry{{Key: "k", Value: []any{nil, []any{1, 2.0}}}}}, []any{nil}))
	f.Add(forgeColumn(format.Int96, nil, forgedInt96{1000, julianDayOf1970}).bytes(f))
	f.Add(shreddedSample().bytes(f))
	for _, encoding := range []format.Encoding{format.DeltaLengthByteArray, format.DeltaByteArray} {
		lengths := []byte{0x80, 1, 4, 2, 0, 2, 0, 0, 0, 0} // 0, 1
		file := forgeColumn(format.ByteArray, nil, "", "")
		file.chunks[0][0] = forgePage(2, encoding, lengths, lengths, []byte("ab"))
		f.Add(file.bytes(f))
	}
	f.Fuzz(func(_ *testing.T, data []byte) { _ = readWhatever(data) })
}
