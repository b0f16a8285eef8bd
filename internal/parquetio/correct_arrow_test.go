package parquetio

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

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
		if err != nil {
			t.Fatal(err)
		}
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
	})
}
