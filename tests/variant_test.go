package tests

import (
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

// Spark's row-based reader takes a variant's two fields by position. A snapshot has them in the other order.
func TestVariantsAreStoredInSparksOrder(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.write("rows.jsonl", `{"v":{"a":1},"s":{"list":[true,null]}}`+"\n"+`{"v":null,"s":null}`+"\n")
	e.sh(`deltafs create src/t --schema 'v variant, s struct<list array<variant>>'
		deltafs append src/t rows.jsonl
		deltafs cat src/t --format parquet > rows.parquet
		deltafs append src/t rows.parquet
		deltafs verify --deep src/t`)
	e.want("deltafs cat src/t --format jsonl", e.sh("cat rows.jsonl rows.jsonl"))
	e.mount()
	got := testkit.Python(t, `
import glob, sys
import pyarrow.parquet as pq
for directory in sys.argv[1:]:
    for path in glob.glob(directory + "/*.parquet"):
        row = pq.read_table(path).to_pylist()[0]
        print(*row["v"], *row["s"]["list"][0], row["s"]["list"][0]["value"].hex())
`, e.src+"/t", e.mnt+"/t/latest")
	const stored, served = "value metadata value metadata 04\n", "metadata value metadata value 04\n"
	if want := stored + stored + served + served; got != want {
		t.Fatalf("got:\n%swant:\n%s", got, want)
	}
}
