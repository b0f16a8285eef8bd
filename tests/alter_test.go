package tests

import (
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

func TestAMountFollowsChangesOfColumns(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.write("a.csv", "id,Score,note\n1,NA,x\n2,7,y\n")
	e.sh(`deltafs create src/t --schema 'id long, Score string, note string'; deltafs append src/t a.csv`)
	e.mount()
	const readParquet = `
import sys
import pyarrow.parquet as pq
print(pq.read_table(sys.argv[1]).to_pylist())
`
	wantParquet := func(dir, want string) {
		t.Helper()
		if got := testkit.Python(t, readParquet, e.mnt+"/t/"+dir); got != want+"\n" {
			t.Fatalf("%s: got %s, want %s", dir, got, want)
		}
	}

	e.sh(`cat mnt/t/latest.csv; deltafs alter mnt/t --set-type score=double --add-constraint 'q=score is null or score > 0'`)
	testkit.Python(t, `
import sys
import deltalake, pyarrow as pa
deltalake.write_deltalake(sys.argv[1], pa.table({"id": [3], "Score": [0.5], "note": ["z"]}), mode="append")
`, e.src+"/t")
	e.sh(`deltafs alter mnt/t --set delta.columnMapping.mode=name --rename-column id=key --drop-column note
		printf 'key,score\n4,1.5\n' > mnt/t/incoming/b.csv`)
	e.want(`cat mnt/t/latest.csv`, "key,Score", "1,", "2,7.0", "3,0.5", "4,1.5")
	e.want(`cat mnt/t/versions/1.csv`, e.sh("cat a.csv"))
	wantParquet("versions/2", "[{'id': 1, 'Score': None, 'note': 'x'}, {'id': 2, 'Score': 7.0, 'note': 'y'}]")
	e.want(`deltafs delete mnt/t --where 'key <> 2' > /dev/null; cat mnt/t/latest.csv`, "key,Score", "2,7.0")
	wantParquet("latest", "[{'key': 2, 'Score': 7.0}]")

	e.sh(`deltafs create src/copy --schema @mnt/t/schema.json; deltafs append src/copy mnt/t/latest.csv`)
	e.want(`deltafs cat src/copy`, "key,Score", "2,7.0")
}
