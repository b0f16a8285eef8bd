package parquetio

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"pgregory.net/rapid"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog/schema"
)

// memorySink assembles a corrected file, and counts what it took from the original.
type memorySink struct {
	bytes.Buffer
	original []byte
	reused   int64
	deferred int64
}

func (s *memorySink) Defer(offset, size int64) error {
	f, err := Open(bytes.NewReader(s.original), int64(len(s.original)))
	if err != nil {
		return err
	}
	page := make([]byte, size)
	err = f.ConvertPage(page, offset)
	s.deferred += size
	s.Write(page)
	return err
}

func (s *memorySink) Reuse(offset, size int64) error {
	s.reused += size
	_, err := s.Write(s.original[offset : offset+size])
	return err
}

func corrected(t testkit.T, data []byte, target Target, deleted *roaring64.Bitmap) *memorySink {
	t.Helper()
	sink := &memorySink{original: data}
	testkit.Must(t, Correct(context.Background(), openEncoded(t, data), target, deleted, sink))
	return sink
}

func everyNthRow(rows, n int) *roaring64.Bitmap {
	deleted := roaring64.New()
	for row := 0; row < rows; row += n {
		deleted.AddInt(row)
	}
	return deleted
}

func withoutRows(b *batch.Batch, deleted *roaring64.Bitmap) *batch.Batch {
	kept := batch.New(b.Schema)
	for row := range b.Len {
		if !deleted.ContainsInt(row) {
			kept.AppendRange(b, row, row+1)
		}
	}
	return kept
}

// evolve returns fields as a later version might have them: reordered, dropped,
// added, widened or no longer NOT NULL, at any depth.
func evolve(t *rapid.T, fields schema.Schema) schema.Schema {
	fields = rapid.Permutation(fields).Draw(t, "order")
	fields = fields[:rapid.IntRange(0, len(fields)).Draw(t, "kept")]
	for i := range fields {
		fields[i] = evolveField(t, fields[i])
	}
	if len(fields) == 0 || rapid.Bool().Draw(t, "add") {
		fields = append(fields, schema.Field{Name: "added", Type: testkit.DrawSchema(t, 1)[0].Type, Nullable: true})
	}
	return fields
}

func evolveField(t *rapid.T, f schema.Field) schema.Field {
	change := rapid.Bool().Draw(t, "change")
	f.Nullable = f.Nullable || change
	switch kind := f.Type.Kind; {
	case kind == schema.Struct:
		f.Type.Fields = evolve(t, f.Type.Fields)
	case kind.IsNested():
		f.Type.Fields = slices.Clone(f.Type.Fields)
		last := &f.Type.Fields[len(f.Type.Fields)-1]
		*last = evolveField(t, *last)
	case change && (kind == schema.Byte || kind == schema.Integer || kind == schema.Float):
		f.Type.Kind++
	case change && kind == schema.Decimal:
		f.Type.Precision = rapid.IntRange(f.Type.Precision, schema.MaxPrecision).Draw(t, "precision")
	}
	return f
}

func TestCorrectedFileHoldsWhatAScanGives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := drawRepetitive(t)
		data, _ := encodeBatch(t, b, WriteOptions{RowGroupBytes: rapid.SampledFrom([]int64{0, 500}).Draw(t, "limit")})
		target := Target{Schema: evolve(t, b.Schema)}
		deleted := roaring64.BitmapOf(rapid.SliceOf(rapid.Uint64Range(0, uint64(b.Len-1))).Draw(t, "deleted")...)
		want := withoutRows(decodeWhole(t, openEncoded(t, data), ReadOptions{Schema: target.Schema}), deleted)

		f := openEncoded(t, corrected(t, data, target, deleted).Bytes())
		stored, err := f.Schema()
		if ok, _ := f.Conforms(target); err != nil || !ok || !stored.Equal(target.Schema) {
			t.Fatalf("the corrected file has %s (%v, conforms %t), want %s", stored, err, ok, target.Schema)
		}
		requireSameRows(t, decodeWhole(t, f, ReadOptions{Schema: stored}), want)
	})
}

// Engines answer min and max from footers, so a deleted row may not linger there.
func TestFilteredChunksHaveTheStatisticsOfTheirRows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := drawRepetitive(t)
		b.AppendRange(b.Clone(), 0, 1)
		deleted := roaring64.BitmapOf(rapid.SliceOfN(rapid.Uint64Range(0, uint64(b.Len-2)), 1, 50).Draw(t, "deleted")...)
		whole, _ := encodeBatch(t, b, WriteOptions{})
		kept, _ := encodeBatch(t, withoutRows(b, deleted), WriteOptions{})
		want := openEncoded(t, kept).meta.RowGroups[0].Columns
		for i, got := range openEncoded(t, corrected(t, whole, Target{Schema: b.Schema}, deleted).Bytes()).meta.RowGroups[0].Columns {
			if !reflect.DeepEqual(got.MetaData.Statistics, want[i].MetaData.Statistics) {
				t.Fatalf("column %d has %+v, want %+v", i, got.MetaData.Statistics, want[i].MetaData.Statistics)
			}
		}
	})
}

func TestCorrectFiltersPagesOfEveryWriter(t *testing.T) {
	forSampleFiles(t, func(t *testing.T, data []byte, _ *File, rows *batch.Batch) {
		for _, deleted := range []*roaring64.Bitmap{roaring64.New(), everyNthRow(rows.Len, 3)} {
			f := openEncoded(t, corrected(t, data, Target{Schema: rows.Schema}, deleted).Bytes())
			requireSameRows(t, decodeWhole(t, f, ReadOptions{Schema: rows.Schema}), withoutRows(rows, deleted))
			if f.meta.KeyValueMetadata != nil {
				t.Errorf("kept the embedded schemas %v", f.meta.KeyValueMetadata)
			}
		}
	})
}

func TestConforms(t *testing.T) {
	const stored = "id int not null, s struct<a: string, b: timestamp>"
	data, _ := encodeBatch(t, batch.New(testkit.Schema(t, stored)), WriteOptions{})
	for ddl, want := range map[string]bool{
		stored: true,
		"id int not null, s struct<a: string not null, b: timestamp>": true,
		"id int, s struct<a: string, b: timestamp>":                   false,
		"ID int not null, s struct<a: string, b: timestamp>":          false,
		"s struct<a: string, b: timestamp>, id int not null":          false,
		"id int not null, s struct<b: timestamp, a: string>":          false,
		"id int not null, s struct<a: binary, b: timestamp>":          false,
		"id int not null, s struct<a: string, b: timestamp_ntz>":      false,
		"id long not null, s struct<a: string, b: timestamp>":         false,
		"id int not null, s struct<a: string>":                        false,
		stored + ", more void":                                        false,
	} {
		if got, err := openEncoded(t, data).Conforms(Target{Schema: testkit.Schema(t, ddl)}); err != nil || got != want {
			t.Errorf("%s: %t, %v", ddl, got, err)
		}
	}
}

func TestCorrectMakesOnlyWhatDiffers(t *testing.T) {
	b := orderLike(t, 20_000)
	data, _ := encodeBatch(t, b, WriteOptions{RowGroupBytes: 200 << 10})
	renamed, widened := slices.Clone(b.Schema), slices.Clone(b.Schema)
	renamed[5] = renamed[5].With("delta.columnMapping.physicalName", "note")
	renamed[5].Name = "remark"
	widened[1].Type.Kind = schema.Long
	for name, test := range map[string]struct {
		target  Target
		deleted *roaring64.Bitmap
		percent int
	}{
		"renamed":     {Target{Schema: renamed, Mapping: schema.MapByName}, roaring64.New(), 1},
		"widened":     {Target{Schema: widened}, roaring64.New(), 12},
		"one deleted": {Target{Schema: b.Schema}, roaring64.BitmapOf(7), 20},
	} {
		sink := corrected(t, data, test.target, test.deleted)
		if made := sink.Len() - int(sink.reused); made*100 > test.percent*len(data) {
			t.Errorf("%s: made %d bytes for a file of %d", name, made, len(data))
		}
		if again := corrected(t, data, test.target, test.deleted); !bytes.Equal(again.Bytes(), sink.Bytes()) {
			t.Errorf("%s: two corrections differ", name)
		}
		f := openEncoded(t, sink.Bytes())
		requireSameRows(t, decodeWhole(t, f, ReadOptions{Schema: test.target.Schema}), withoutRows(b, test.deleted))
		for _, chunk := range f.meta.RowGroups[1].Columns {
			if chunk.MetaData.Statistics.MaxValue == nil {
				t.Errorf("%s: %v lost its statistics", name, chunk.MetaData.PathInSchema)
			}
		}
	}
}

type failingSink struct{ error }

func (s failingSink) Reuse(_, _ int64) error { return s.error }

func (s failingSink) Defer(_, _ int64) error { return s.error }

func (s failingSink) Write(p []byte) (int, error) {
	if len(p) > len(fileMagic) {
		return 0, s.error
	}
	return len(p), nil
}

func TestCorrectFails(t *testing.T) {
	b := orderLike(t, 20_000)
	data, _ := encodeBatch(t, b, WriteOptions{})
	f, target, deleted := openEncoded(t, data), Target{Schema: b.Schema}, roaring64.BitmapOf(1)
	testkit.WantMessage(t, Correct(t.Context(), f, target, roaring64.BitmapOf(20_000), &memorySink{}), "row 20000")
	full := errors.New("full")
	testkit.WantError(t, Correct(t.Context(), f, target, deleted, failingSink{full}), full)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	testkit.WantError(t, Correct(ctx, f, target, deleted, &memorySink{}), context.Canceled)
}

// A damaged file gives an error or the rows that a Reader finds in it.
func FuzzCorrect(f *testing.F) {
	data, _ := encodeBatch(f, mixedRows(f, 40), WriteOptions{})
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := Open(bytes.NewReader(data), int64(len(data)))
		if err != nil || file.NumRows() == 0 || file.NumRows() > 10_000 {
			return
		}
		s, err := file.Schema()
		sink := &memorySink{original: data}
		if err != nil || len(s) == 0 || Correct(t.Context(), file, Target{Schema: s}, roaring64.BitmapOf(0), sink) != nil {
			return
		}
		if got, err := Open(bytes.NewReader(sink.Bytes()), int64(sink.Len())); err == nil && got.NumRows() != file.NumRows()-1 {
			t.Errorf("%d rows after deleting one of %d", got.NumRows(), file.NumRows())
		}
	})
}

func BenchmarkCorrectDeletedRows(b *testing.B) {
	rows := orderLike(b, 500_000)
	data, _ := encodeBatch(b, rows, WriteOptions{})
	f, deleted, sink := openEncoded(b, data), everyNthRow(rows.Len, 100), &memorySink{original: data}
	b.ReportAllocs()
	for b.Loop() {
		sink.Reset()
		testkit.Must(b, Correct(b.Context(), f, Target{Schema: rows.Schema}, deleted, sink))
	}
}

const writeArrowTypes = `
import sys
import pyarrow as pa, pyarrow.parquet as pq
plain = [pa.bool_(), pa.int8(), pa.float64(), pa.string(), pa.large_string(), pa.string_view(), pa.binary(),
         pa.date32(), pa.decimal128(9, 2), pa.timestamp("us"), pa.timestamp("us", "UTC"), pa.large_list(pa.int32()),
         pa.map_(pa.string(), pa.struct({"a": pa.list_(pa.string())}))]
category = pa.dictionary(pa.int32(), pa.string())
for name, types in dict(plain=[], category=[category], nested=[pa.struct({"a": category})], date64=[pa.date64()],
                        zoned=[pa.timestamp("us", "Asia/Tokyo")], fixed=[pa.list_(pa.int32(), 2)],
                        duration=[pa.duration("us")], wide=[pa.decimal256(9, 2)]).items():
    fields = {f"c{i}": t for i, t in enumerate(plain + types)}
    pq.write_table(pa.schema(fields).empty_table(), f"{sys.argv[1]}/{name}")
`

func TestEmbeddedArrowSchemaWithOtherTypesNeedsCorrecting(t *testing.T) {
	dir := t.TempDir()
	testkit.Python(t, writeArrowTypes, dir)
	for _, name := range strings.Fields("plain category nested date64 zoned fixed duration wide") {
		data, err := os.ReadFile(filepath.Join(dir, name))
		testkit.Must(t, err)
		f := openEncoded(t, data)
		s, _ := f.Schema()
		if ok, err := f.Conforms(Target{Schema: s}); err != nil || ok != (name == "plain") {
			t.Errorf("%s conforms: %t, %v", name, ok, err)
		}
	}
}

func FuzzArrowSchema(f *testing.F) {
	f.Add("/////7AAAAAQAAAAAAAKAAwABgAFAAgACgAAAAABBAAMAAAACAAIAAAABAAIAAAABAAAAAEAAAAEAAAA1P///wAAAQwUAAAAHAAA" +
		"AAQAAAABAAAAJAAAAAEAAABhAAAABAAEAAQAAAAQABQACAAGAAcADAAAABAAEAAAAAAAAQoQAAAAIAAAAAQAAAAAAAAABAAAAGl0" +
		"ZW0AAAAACAAMAAYACAAIAAAAAAACAAQAAAADAAAAVVRDAA==")
	f.Fuzz(func(t *testing.T, text string) {
		if isPlainArrowSchema(text, 4) && !isPlainArrowSchema(text, 100) {
			t.Error("room for more fields made a schema less plain")
		}
		if found := findDurations(text, 4); len(found) > 4 {
			t.Errorf("%d durations in at most 4 fields", len(found))
		}
	})
}
