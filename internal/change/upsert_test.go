package change

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/write"
)

func TestUpsertByTwoKeysFromSeveralFiles(t *testing.T) {
	f := newTable(t, "a string, b decimal(4,2), v int", "a")
	f.append("a,b,v x,1.5,1 x,2,2 y,1.5,3 ,1.5,4")
	want(t, "result", f.ok(f.upsert("B,a", "a,b,v x,1.50,10", `{"a":"y","b":2,"v":null}`)), "rows +2 -1, files +3 -1")
	f.wantRows("x,1.50,10 x,2.00,2 y,1.50,3 y,2.00,null null,1.50,4")
	parameters := f.commit(2).Info.Parameters
	want(t, "sources", parameters["deltafs.source"], `["in1.csv","in2.jsonl"]`)
	want(t, "no rows", f.ok(f.upsert("a", "a,b,v")), "nothing")
}

func TestUpsertRefusals(t *testing.T) {
	f := newTable(t, "id int, v int default 1, m map<string,int>")
	f.append("id,v,m 1,1,")
	f.refused(`in1.csv, column "v": the column is missing`)(f.upsert("id", "id,m 1,"))
	f.refused(`in1.jsonl, line 2, column "v": the column is missing`)(f.upsert("id", `{"id":1,"v":1,"m":null} {"id":2,"m":null}`))
	f.refused(`in1.csv, line 3, column "id": a key cannot be null`)(f.upsert("id", "id,v,m 1,1, ,2,"))
	f.refused(`line 4, column "id", value "5": duplicate key: line 2 has it too`)(f.upsert("id", "id,v,m 5,1, 6,1, 05,2,"))
	f.refused(`in2.csv, line 2, column "id,v", value "5,1": duplicate key: line 3 of in1.csv`)(f.upsert("id,v", "id,v,m 4,1, 5,1,", "id,v,m 5,1,"))
	f.refused("in1.csv, line 2", "in2.csv, line 2", "2 faults")(f.upsert("id", "id,v,m 1,x,", "id,v,m ,1,"))
	f.refused(`"nope": the key is not a column`)(f.upsert("nope", "id,v,m 1,1,"))
	f.refused("named twice")(f.upsert("id,ID", "id,v,m 1,1,"))
	f.refused("a key cannot be of type map")(f.upsert("m", "id,v,m 1,1,"))
	f.refused("extra")(f.upsert("id", "id,v,m,extra 1,1,,1"))
}

func TestUpsertReplacesEveryRowOfAKey(t *testing.T) {
	f := newTable(t, "id int, v int", withFeed, withTracking)
	f.append("id,v 1,1 1,2", "id,v 1,3")
	want(t, "result", f.ok(f.upsert("id", "id,v 1,4")), "rows +1 -3, files +1 -2")
	want(t, "rows, ids and versions", sorted(f.read(f.adds(), scan.Options{RowIDs: true})), "1,4,0,3")
	want(t, "change data", f.changeFiles(), "1,1,update_preimage 1,2,delete 1,3,delete 1,4,update_postimage")
}

func TestUpsertKeepsIdentitiesAndComputesGeneratedColumns(t *testing.T) {
	f := newTable(t, "id long generated always as identity, name string, folded string generated always as (lower(name))")
	f.append("name Ann Bob")
	f.ok(f.upsert("folded", "name Cy BOB"))
	f.wantRows("1,Ann,ann 2,BOB,bob 3,Cy,cy")
	f.ok(f.upsert("id", "id,name 1,Anne"))
	f.refused("line 2", "GENERATED ALWAYS AS IDENTITY")(f.upsert("id", "id,name 9,Di"))
	f.refused("a key cannot be null")(f.upsert("id", "name Di"))
	f.append("name Di")
	f.wantRows("1,Anne,anne 2,BOB,bob 3,Cy,cy 4,Di,di")
}

func TestUpsertOfManyKeys(t *testing.T) {
	f := newTable(t, "id long", withTracking)
	f.append(numbers("id", 0, 20_000))
	want(t, "result", f.ok(f.upsert("id", numbers("id", 5_000, 30_000))), "rows +25000 -15000, files +2 -1")
	rows := f.read(f.adds(), scan.Options{RowIDs: true})
	want(t, "rows", len(rows), 30_000)
	for _, row := range rows[:20_000] {
		cells := strings.Split(row, ",")
		want(t, "row id", cells[1], cells[0])
	}
}

func TestUpsertCreatesATable(t *testing.T) {
	f := open(t, filepath.Join(t.TempDir(), "table"))
	testkit.WantMessage(t, testkit.ErrOf(f.upsert("id", "id,v 1,a 1,b")), "duplicate key")
	f.ok(Load(t.Context(), f.Table, files("id,v 1,a"), LoadOptions{Keys: []string{"id"}, AppendOptions: write.AppendOptions{CommitID: "first"}}))
	f.ok(Load(t.Context(), f.Table, files("id,v 1,b"), LoadOptions{Keys: []string{"id"}, AppendOptions: write.AppendOptions{CommitID: "second"}}))
	f.wantRows("1,b")
	want(t, "ids", f.commit(0).Info.ID+" "+f.commit(1).Info.ID, "first second")
}
