package tests

import (
	"fmt"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

// The table has enough files to be packed, and to have its checkpoints written
// behind its commits. All but the dropped ones are only in the log.
func TestLargeTableListsEachDropAndKeepsItsCheckpoints(t *testing.T) {
	e := newEnv(t)
	e.sh("deltafs create src/t --schema 'p int, n int' --partition-by p --property delta.checkpointInterval=2")
	var log strings.Builder
	for i := range 10_100 {
		fmt.Fprintf(&log, `{"add":{"path":"p=%d/%d.parquet","partitionValues":{"p":"%[1]d"},"size":1,"modificationTime":1,"dataChange":true}}`+"\n", i%1010, i)
	}
	e.write("src/t/_delta_log/00000000000000000001.json", log.String())

	d := e.mount()
	for n := 1; n <= 5; n++ {
		e.want(fmt.Sprintf(`printf 'p,n\n7,%d\n-1,%[1]d\n' > mnt/t/incoming/%[1]d.csv
			for dir in p=7 p=-1 .; do ls -f mnt/t/latest/$dir | grep -vc '^\.'; done`, n), fmt.Sprint(10+n), fmt.Sprint(n), "1011")
	}
	e.want("ls -f mnt/t/versions/1/p=7 | grep -c parquet; cat mnt/t/where/p=-1.csv", "10", "p,n", "-1,1", "-1,2", "-1,3", "-1,4", "-1,5")
	d.stop()
	const hinted = `grep -o '"version":[0-9]*' src/t/_delta_log/_last_checkpoint`
	e.want(hinted, `"version":6`)

	e.sh(`printf 'p,n\n1,1\n' > one.csv; deltafs append src/t one.csv; deltafs append src/t one.csv`)
	e.want(hinted+"; rm src/t/_delta_log/*[0-7].json", `"version":8`)
	const count = "import sys, deltalake\nprint(len(set(deltalake.DeltaTable(sys.argv[1]).file_uris())))"
	if got := testkit.Python(t, count, e.src+"/t"); got != "10112\n" {
		t.Fatalf("delta-rs finds %s files in the checkpoint", got)
	}
}
