package change

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/testkit"
)

// step is an operation of the story, and what it leaves.
type step struct {
	run func(*fixture) (commit.Result, error)
	// Rows are id, part, value, then the version that last changed the row.
	rows, changes string
}

// story starts at version 3, after storyTable's two appends.
var story = []step{
	{
		func(f *fixture) (commit.Result, error) { return f.delete("v = 20") },
		"1,a,10,1 3,a,null,1 4,b,40,1 5,b,50,1 6,a,60,2 7,null,70,2 8,c,80,2",
		"2,a,20,delete",
	},
	{
		func(f *fixture) (commit.Result, error) { return f.update("id IN (1, 4)", "v = v + 1", "part = 'b'") },
		"1,b,11,4 3,a,null,1 4,b,41,4 5,b,50,1 6,a,60,2 7,null,70,2 8,c,80,2",
		"1,a,10,update_preimage 1,b,11,update_postimage 4,b,40,update_preimage 4,b,41,update_postimage",
	},
	{
		func(f *fixture) (commit.Result, error) { return f.upsert("id", "v,id,part 61,6,a 90,9,c 12,1,b") },
		"1,b,12,5 3,a,null,1 4,b,41,4 5,b,50,1 6,a,61,5 7,null,70,2 8,c,80,2 9,c,90,5",
		"1,b,11,update_preimage 1,b,12,update_postimage 6,a,60,update_preimage 6,a,61,update_postimage 9,c,90,insert",
	},
	{
		func(f *fixture) (commit.Result, error) { return f.optimize("") },
		"1,b,12,5 3,a,null,1 4,b,41,4 5,b,50,1 6,a,61,5 7,null,70,2 8,c,80,2 9,c,90,5", "",
	},
	{
		func(f *fixture) (commit.Result, error) { return f.delete("part IS NULL OR id = 5") },
		"1,b,12,5 3,a,null,1 4,b,41,4 6,a,61,5 8,c,80,2 9,c,90,5",
		"5,b,50,delete 7,null,70,delete",
	},
	{
		func(f *fixture) (commit.Result, error) { return f.optimize("", "v", "id") },
		"1,b,12,5 3,a,null,1 4,b,41,4 6,a,61,5 8,c,80,2 9,c,90,5", "",
	},
}

const firstStepVersion = 3

func storyTable(t *testing.T, settings []string) *fixture {
	f := newTable(t, "id int, part string, v long", settings...)
	f.append("id,part,v 1,a,10 2,a,20 3,a, 4,b,40 5,b,50", "id,part,v 6,a,60 7,,70 8,c,80")
	return f
}

// values leaves the versions out of a step's rows.
func (s step) values() string {
	rows := strings.Fields(s.rows)
	for i, row := range rows {
		rows[i] = row[:strings.LastIndex(row, ",")]
	}
	return sorted(rows)
}

// combinations returns every subset of the settings.
func combinations(settings ...string) [][]string {
	all := [][]string{nil}
	for _, setting := range settings {
		for _, others := range all {
			all = append(all, append(slices.Clone(others), setting))
		}
	}
	return all
}

// checkTracking wants each row to have the row id that it first had, and the step's version.
func checkTracking(f *fixture, ids map[string]string, rows string) {
	var got []string
	for _, row := range f.read(f.adds(), scan.Options{RowIDs: true}) {
		cells := strings.Split(row, ",")
		key, rowID := cells[0], cells[3]
		if ids[key] == "" {
			want(f.t, "row id "+rowID+" is new", ids["#"+rowID], "")
			ids[key], ids["#"+rowID] = rowID, key
		}
		want(f.t, "row id of "+key, rowID, ids[key])
		got = append(got, strings.Join(slices.Delete(cells, 3, 4), ","))
	}
	if rows != "" {
		want(f.t, "rows and their versions", sorted(got), rows)
	}
}

func TestEachOperationWithEachFeature(t *testing.T) {
	all := combinations("part", "delta.columnMapping.mode=name", withVectors, withFeed, withTracking)
	all = append(all, []string{"part", "delta.columnMapping.mode=id", withVectors, withFeed, withTracking})
	for _, settings := range all {
		t.Run(strings.Join(settings, ","), func(t *testing.T) {
			t.Parallel()
			f, ids := storyTable(t, settings), map[string]string{}
			tracked := slices.Contains(settings, withTracking)
			if tracked {
				checkTracking(f, ids, "")
			}
			for i, s := range story {
				f.ok(s.run(f))
				want(t, "version", f.snap().Version(), int64(firstStepVersion+i))
				f.wantRows(s.values())
				if !slices.Contains(settings, withFeed) {
					s.changes = ""
				}
				want(t, "change data", f.changeFiles(), s.changes)
				if tracked {
					checkTracking(f, ids, s.rows)
				}
				hasVector := slices.ContainsFunc(f.adds(), hasVector)
				want(t, fmt.Sprint("vectors after step ", i), hasVector, slices.Contains(settings, withVectors) && i != 3 && i != 5)
			}
			f.wantNoOrphans()
		})
	}
}

// peerScript prints, for each table, what delta-rs reads at each version and in
// the feed. Under column mapping its feed is nulls, so pyarrow reads the change files.
const peerScript = `
import json, sys
from urllib.parse import unquote
import pyarrow as pa, pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder

def spell(rows):
    return " ".join(sorted(",".join("null" if v is None else str(v) for v in row) for row in rows))

def change_files(path, table, version):
    names = [f.metadata["delta.columnMapping.physicalName"] for f in table.schema().fields] + ["_change_type"]
    for line in open(f"{path}/_delta_log/{version:020}.json"):
        if cdc := json.loads(line).get("cdc"):
            for row in pq.ParquetFile(f"{path}/{unquote(cdc['path'])}").read().to_pylist():
                yield [(row | cdc["partitionValues"])[name] for name in names]

for path in sys.argv[3:]:
    seen = []
    for version in range(int(sys.argv[1]), int(sys.argv[2])):
        table = DeltaTable(path, version=version)
        rows = pa.table(QueryBuilder().register("t", table).execute("select id, part, v from t").read_all()).to_pylist()
        if "delta.columnMapping.mode" in table.metadata().configuration:
            changes = change_files(path, table, version)
        else:
            feed = pa.table(table.load_cdf(starting_version=version, ending_version=version).read_all())
            changes = (row.values() for row in feed.select(["id", "part", "v", "_change_type"]).to_pylist())
        seen.append([spell(row.values() for row in rows), spell(changes)])
    print(json.dumps(seen))
`

func TestDeltaRsReadsTheSameRowsAndFeed(t *testing.T) {
	testkit.PythonPath(t)
	t.Parallel()
	// Whole partitions go, and new keys come, without change files.
	steps := append(slices.Clone(story), step{
		func(f *fixture) (commit.Result, error) { return f.delete("part = 'c'") },
		"1,b,12,5 3,a,null,1 4,b,41,4 6,a,61,5", "8,c,80,delete 9,c,90,delete",
	}, step{
		func(f *fixture) (commit.Result, error) { return f.upsert("id", "id,part,v 2,a,22") },
		"1,b,12,5 2,a,22,10 3,a,null,1 4,b,41,4 6,a,61,5", "2,a,22,insert",
	})
	all := [][]string{
		{withFeed}, {withFeed, "part", withTracking}, {withFeed, "part", withVectors},
		{withFeed, "part", withVectors, withTracking, "delta.columnMapping.mode=name"},
	}
	args := []string{fmt.Sprint(firstStepVersion), fmt.Sprint(firstStepVersion + len(steps))}
	for _, settings := range all {
		f := storyTable(t, settings)
		for _, s := range steps {
			f.ok(s.run(f))
		}
		args = append(args, f.URL)
	}
	lines := strings.Split(strings.TrimSpace(testkit.Python(t, peerScript, args...)), "\n")
	want(t, "tables read", len(lines), len(all))
	for table, line := range lines {
		var seen [][2]string
		must(t, json.Unmarshal([]byte(line), &seen))
		for i, s := range steps {
			if table == len(all)-1 && i >= len(story) {
				s.changes = ""
			}
			want(t, fmt.Sprint(all[table], " step ", i), seen[i], [2]string{s.values(), s.changes})
		}
	}
}

// The corpus has tables from other writers, with every feature that bears on a rewrite.
func TestTablesOfOtherWriters(t *testing.T) {
	t.Parallel()
	changed := 0
	for _, name := range testkit.CorpusTables(t) {
		if !slices.ContainsFunc([]string{"dv", "deletion", "mapping", "cdf", "widening", "tracking", "variant", "escaped"},
			func(part string) bool { return strings.Contains(name, part) }) {
			continue
		}
		f := open(t, testkit.CorpusTable(t, name))
		snap, err := f.Log.Latest(t.Context())
		if err != nil || snap.CheckWritable() != nil || snap.Enabled("delta.appendOnly") || snap.Size() > 1<<20 ||
			scan.Rows(t.Context(), f.Table, snap, scan.Query{}, discardBatch) != nil {
			continue
		}
		changed++
		t.Run(name, func(t *testing.T) {
			f.t = t
			rows := func() string { return sorted(f.read(f.adds(), scan.Options{})) }
			before, column := rows(), "`"+snap.Schema()[len(snap.Schema())-1].Name+"`"
			f.ok(f.optimize(""))
			want(t, "rows after optimize", rows(), before)
			want(t, "vectors", slices.ContainsFunc(f.adds(), hasVector), false)
			f.ok(f.update("", column+" = "+column))
			want(t, "rows after update", rows(), before)
			f.ok(f.delete(column + " IS NULL OR " + column + " IS NOT NULL"))
			want(t, "rows after delete", rows(), "")
		})
	}
	want(t, "enough tables", changed > 15, true)
}
