package change

import (
	"fmt"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit/tabletest"
	"github.com/deltafs/deltafs/txlog"
)

// Spark reads such a value in its session's zone, so a Z after it would move the rows in time.
func TestRewritesKeepPartitionTimesThatHaveNoZone(t *testing.T) {
	const local, zoned = "2021-09-08 11:11:11", "2021-09-08T11:11:11.000000Z"
	f := newTable(t, "at timestamp, v int", "at", "delta.enableChangeDataFeed=true")
	for v := range 4 {
		f.append(fmt.Sprintf("at,v %s,%d", zoned, v))
	}
	tx := &txlog.Transaction{}
	for _, add := range f.adds()[:2] {
		respelt := *add
		respelt.PartitionValues = map[string]string{"at": local}
		tx.Adds = append(tx.Adds, &respelt)
	}
	tabletest.Commit(t, f.Table, tx)
	wantValues := func(after string, values ...string) {
		t.Helper()
		var got []string
		for _, add := range f.adds() {
			got = append(got, add.PartitionValues["at"])
		}
		want(t, after, sorted(got), sorted(values))
	}

	f.ok(f.optimize(""))
	wantValues("after optimize", local, zoned)
	f.ok(f.delete("v = 0"))
	wantValues("after delete", local, zoned)
	want(t, "change file", f.commit(f.snap().Version()).CDC[0].PartitionValues["at"], local)
	f.ok(f.update("v = 1", "at = timestamp '2022-01-01 00:00:00'"))
	wantValues("after a move", "2022-01-01T00:00:00.000000Z", zoned)
}
