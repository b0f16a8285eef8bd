package tests

import (
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

// expandingFiles writes small Parquet files that stand for much more.
const expandingFiles = `
import os, sys
import pyarrow as pa, pyarrow.parquet as pq

def write(name, names, **options):
    table = pa.table({"id": [0] * len(names), "name": names})
    pq.write_table(table, os.path.join(sys.argv[1], name), store_schema=False, write_statistics=False, **options)

repeated = pa.DictionaryArray.from_arrays(pa.array([0] * 100_000, "int32"), ["a" * 500_000])
write("repeated.parquet", repeated, compression="snappy")
write("row.parquet", ["a" * (60 << 20)], compression="zstd", use_dictionary=False)
write("page.parquet", ["a" * (80 << 20)], compression="zstd", use_dictionary=False)
`

func TestParquetThatExpandsEnormouslyIsRefused(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	testkit.Python(t, expandingFiles, e.dir)
	for name, cause := range map[string]string{
		"repeated.parquet": "the limit for its size", "row.parquet": "its rows need more", "page.parquet": "its pages need more",
	} {
		e.wantFailure(`cp `+name+` $in/`, "Bad message")
		wantPhrases(t, e.sh(`cat $rej/`+name+`.error`), cause)
	}
	e.want(`ls -A src/t`, "_delta_log")
}
