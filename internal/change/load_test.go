package change

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/write"
)

// by takes the keys, or for ReplaceWhere the condition.
func by(mode Mode, keys string) LoadOptions {
	return LoadOptions{Mode: mode, Keys: strings.Split(keys, ","), Where: keys}
}

func (f *fixture) load(opts LoadOptions, texts ...string) (commit.Result, error) {
	return Load(f.t.Context(), f.Table, files(texts...), opts)
}

// forEachLayout runs a test on a table of "id long, p string, v long" for each way of storing changes.
func forEachLayout(t *testing.T, test func(f *fixture)) {
	for _, settings := range [][]string{nil, {"p"}, {withVectors, withFeed, withTracking}, {"p", withFeed, "delta.columnMapping.mode=name"}} {
		t.Run(strings.Join(settings, ","), func(t *testing.T) {
			t.Parallel()
			f := newTable(t, "id long, p string, v long", settings...)
			f.append("id,p,v 1,a,1 2,a,2 3,b,3", "id,p,v 4,,4 5,c,5")
			test(f)
			f.wantNoOrphans()
		})
	}
}

func TestReplaceTakesTheRowsThatShareAValue(t *testing.T) {
	forEachLayout(t, func(f *fixture) {
		f.ok(f.load(by(ReplaceValues, "p"), "id,p,v 6,a,6 7,a,7", "id,p 8, 9,d"))
		f.wantRows("3,b,3 5,c,5 6,a,6 7,a,7 8,null,null 9,d,null")
		f.ok(f.load(by(ReplaceValues, "v,p"), "id,p,v 10,d, 11,a,3 12,b,6"))
		f.wantRows("3,b,3 5,c,5 6,a,6 7,a,7 8,null,null 10,d,null 11,a,3 12,b,6")
		f.refused(`column "p"`, "which rows to replace")(f.load(by(ReplaceValues, "p"), "id,v 1,1"))
		f.refused("line 2", "which rows to replace")(f.load(by(ReplaceValues, "p"), `{"p":"a"} {"id":1}`))
		f.refused("not a column")(f.load(by(ReplaceValues, "q"), "id 1"))
		want(f.t, "no rows", f.ok(f.load(by(ReplaceValues, "p"), "id,p,v")), "nothing")
	})
}

func TestReplaceWhereRefusesRowsOutsideTheCondition(t *testing.T) {
	forEachLayout(t, func(f *fixture) {
		f.refused("line 3", "line 4", "does not match")(f.load(by(ReplaceWhere, "p < 'c'"), "id,p 6,a 7,c 8,"))
		f.ok(f.load(by(ReplaceWhere, "p < 'c'"), "id,p 6,a"))
		f.ok(f.load(by(ReplaceWhere, "v > 4"), "id,p,v 7,z,9"))
		f.wantRows("4,null,4 6,a,null 7,z,9")
	})
}

func TestReplaceOfPartitionsReadsNoFileAndIgnoresOtherWriters(t *testing.T) {
	f := newTable(t, "a long, b long, v long", "a", "b", withFeed)
	f.append("a,b,v 1,1,0 2,2,0 1,2,0")
	for _, add := range f.adds() {
		must(t, os.WriteFile(filepath.Join(f.URL, add.Path), []byte("damaged"), 0o600))
	}
	replace := func(other string) (attempts int, result string) {
		starts, opts := 0, by(ReplaceValues, "a,b")
		race := meanwhile(func() { f.append(other) })
		opts.Progress = func(done, total int64) {
			if race(done, total); done == 0 {
				starts++
			}
		}
		result = f.ok(f.load(opts, "a,b,v 1,1,1 2,2,1"))
		return starts - 1, result // the first start is that of reading the input
	}
	attempts, result := replace("a,b,v 2,1,0 1,2,5")
	want(t, "result", result, "rows +2 -2, files +2 -2")
	want(t, "attempts", attempts, 1)
	want(t, "change files", f.changeFiles(), "")
	attempts, result = replace("a,b,v 2,2,7")
	want(t, "result", result, "rows +2 -3, files +2 -3")
	want(t, "attempts", attempts, 2)
	f.wantNoOrphans()
}

func TestDeleteByKeys(t *testing.T) {
	forEachLayout(t, func(f *fixture) {
		f.ok(f.load(by(DeleteKeys, "id"), "id 1 1 9", "v,id 0,4"))
		f.ok(f.load(by(DeleteKeys, "p"), "p b"))
		f.wantRows("2,a,2 5,c,5")
		want(f.t, "no match", f.ok(f.load(by(DeleteKeys, "id,p"), "id,p 2,c")), "nothing")
		f.refused("line 2", "cannot be null")(f.load(by(DeleteKeys, "id"), "id,v ,1"))
		f.refused(`column "id"`, "missing")(f.load(by(DeleteKeys, "id"), "v 2"))
		f.refused("needs only the keys")(f.load(by(DeleteKeys, "id"), "id,_change_type 2,insert"))
		f.refused("incoming/apply/KEY/")(f.load(by(UpsertKeys, "id"), "id,p,v,_change_type 2,a,2,delete"))
		f.refused("under a header")(f.load(by(DeleteKeys, "p"), "a c"))
		f.refused("add a header that names the file's columns, with id")(f.load(by(DeleteKeys, "id"), "2 5"))
	})
}

func TestUpdateByKeysSetsOnlyWhatIsGiven(t *testing.T) {
	forEachLayout(t, func(f *fixture) {
		f.append("id,p,v 1,z,0")
		f.ok(f.load(by(UpdateKeys, "id"), "id,v 1,10 2,", `{"id":3,"p":"c"} {"id":4,"v":40} {"id":5,"p":null}`))
		f.wantRows("1,a,10 1,z,10 2,a,null 3,c,3 4,null,40 5,null,5")
		f.refused("in2.csv, line 3", `"9"`, "no row with this key")(f.load(by(UpdateKeys, "id"), "id,v 1,0", "id,v 2,0 9,0"))
		f.refused("duplicate key")(f.load(by(UpdateKeys, "id"), "id,v 1,0 1,1"))
		f.refused("only the keys")(f.load(by(UpdateKeys, "id"), "id 1"))

		opts := by(UpdateKeys, "id")
		opts.Progress = meanwhile(func() { f.ok(f.delete("id = 2")) })
		testkit.WantMessage(f.t, testkit.ErrOf(f.load(opts, "id,v 2,0")), "no row with this key")
	})
}

func TestLoadsKeepTheTableRules(t *testing.T) {
	f := newTable(t, "n long generated always as identity, k char(3), v long not null, w long generated always as (v * 2)",
		withTracking, withFeed, "delta.constraints.small=v < 100")
	f.append("k,v a,1 b,2 c,3")
	f.ok(f.load(by(UpdateKeys, "k"), "k,v a,5"))
	want(t, "feed", strings.ReplaceAll(f.changeFiles(), "  ", ""), "1,a,1,2,update_preimage 1,a,5,10,update_postimage")
	f.ok(f.load(by(UpdateKeys, "k"), "n,k,v,w 2,b,6,12"))
	f.refused("line 2", `column "w"`, "is 14")(f.load(by(UpdateKeys, "k"), "k,v,w b,7,12"))
	f.refused(`column "n"`, "is 2")(f.load(by(UpdateKeys, "k"), "k,n b,7"))
	f.refused("in1.csv, line 3", "small")(f.load(by(UpdateKeys, "n"), "n,v 1,1 2,100"))
	f.refused("IDENTITY")(f.load(by(ReplaceValues, "k"), "n,k,v 9,c,1"))

	opts := by(ReplaceValues, "w")
	opts.Progress = meanwhile(func() { f.append("k,v d,4") })
	f.ok(f.load(opts, "k,v e,3"))
	want(t, "feed", strings.ReplaceAll(f.changeFiles(), "  ", ""), "3,c,3,6,delete 5,e,3,6,insert")
	f.ok(f.load(by(DeleteKeys, "k"), "k d"))
	f.append("k,v f,0")
	rows := strings.ReplaceAll(sorted(f.read(f.adds(), scan.Options{})), "  ", "")
	want(t, "rows", rows, "1,a,5,10 2,b,6,12 5,e,3,6 6,f,0,0")
	f.wantNoOrphans()

	f = newTable(t, "id long, v long", deltakey.AppendOnly+"=true")
	f.append("id,v 1,1")
	for _, mode := range []Mode{DeleteKeys, UpdateKeys, ReplaceValues} {
		f.refused("append-only")(f.load(by(mode, "id"), "id,v 1,2"))
	}
	f.refused("append-only")(f.load(by(ApplyKeys, "id"), "id,_change_type 1,delete"))
}

func TestApplyTakesTheLastChangeToEachKey(t *testing.T) {
	const header = "id,p,v,_change_type,_commit_version "
	forEachLayout(t, func(f *fixture) {
		// One version moves key 1 to 2 and 2 to 6, in the order in which a feed may list that.
		f.ok(f.load(by(ApplyKeys, "id"),
			header+"5,c,50,insert,10 7,x,7,delete,10",
			header+"1,a,1,update_preimage,9 2,a,1,update_postimage,9 2,a,2,update_preimage,9 6,a,2,update_postimage,9 5,c,5,delete,9 7,x,7,insert,9"))
		f.wantRows("2,a,1 3,b,3 4,null,4 5,c,50 6,a,2")
		if f.snap().Enabled(deltakey.ChangeFeed) {
			want(f.t, "feed", f.changeFiles(), "1,a,1,delete 2,a,1,update_postimage 2,a,2,update_preimage "+
				"5,c,5,update_preimage 5,c,50,update_postimage 6,a,2,insert")
		}
		// Without versions, the order of the rows counts.
		f.ok(f.load(by(ApplyKeys, "id"), `{"id":8,"p":"n","v":8,"_change_type":"insert"} {"id":8,"_change_type":"delete"} `+
			`{"id":2,"_change_type":"delete"} {"id":3,"_change_type":"delete"} {"id":3,"p":null,"v":30,"_change_type":"insert"}`))
		f.wantRows("3,null,30 4,null,4 5,c,50 6,a,2")
		want(f.t, "no match", f.ok(f.load(by(ApplyKeys, "id"), "id,_change_type 99,delete")), "nothing")

		result, err := f.load(by(ApplyKeys, "id"), header+"6,a,60,insert,11")
		must(f.t, err)
		want(f.t, "notes", strings.Join(result.Notes, ""), "inserts replaced the rows of keys that the table already had: 1")
		f.refused("line 3", "version 3 adds two rows")(f.load(by(ApplyKeys, "id"), header+"1,a,1,insert,3 1,b,1,insert,3"))
		f.refused(`"upsert"`, "not a type of change")(f.load(by(ApplyKeys, "id"), header+"1,a,1,upsert,3"))
		f.refused(`"_change_type"`, "missing")(f.load(by(ApplyKeys, "id"), "id,p,v 1,a,1"))
		f.refused(`column "v"`, "whole rows")(f.load(by(ApplyKeys, "id"), "id,p,_change_type 4,a,insert"))
	})
}

func TestLoadsMergeTheSchemaAndRunOnce(t *testing.T) {
	for mode, c := range map[Mode]struct{ input, rows string }{
		UpsertKeys:    {"id,p,v,x 1,a,0,new", "1,a,0,new 2,a,2,null"},
		ReplaceValues: {"id,x 1,new", "1,null,null,new 2,a,2,null"},
		UpdateKeys:    {"id,x 1,new", "1,a,1,new 2,a,2,null"},
		ApplyKeys:     {"id,p,v,x,_change_type 1,a,0,new,update_postimage", "1,a,0,new 2,a,2,null"},
	} {
		forEachLayout(t, func(f *fixture) {
			f.ok(f.delete("id > 2"))
			opts := by(mode, "id")
			opts.Once, opts.MergeSchema = true, true
			opts.Progress = meanwhile(func() { f.ok(f.update("true", "v = v")) })
			f.ok(f.load(opts, c.input))
			f.wantRows(c.rows)
			result, err := f.load(opts, c.input)
			want(f.t, "repeat", f.ok(result, err)+strings.Join(result.Skipped, ""), "nothingin1.csv")
		})
	}
}

func TestOnceNeitherRepeatsNorSplitsALoad(t *testing.T) {
	f := newTable(t, "id long, p string")
	opts := by(DeleteKeys, "id")
	opts.Once = true
	f.ok(f.load(opts, "id 1"))
	f.append("id,p 1,z")
	f.ok(f.load(opts, "id 1"))
	opts.Mode, opts.Keys = ReplaceValues, []string{"p"}
	f.ok(f.load(opts, "id,p 2,a"))
	f.ok(f.load(opts, "id,p 2,a", "id,p 3,a"))
	f.wantRows("1,z 2,a 3,a")
	f.ok(write.Append(t.Context(), f.Table, files("id,p 2,a", "id,p 4,a"), write.AppendOptions{Once: true, Overwrite: true}))
	f.wantRows("2,a 4,a")
}

func TestLoadsThatInsertCreateTheTable(t *testing.T) {
	for _, c := range []struct {
		opts  LoadOptions
		input string
	}{
		{by(ReplaceValues, "v"), "id,v 2,b"},
		{by(ReplaceWhere, "id > 1"), "id,v 2,b"},
		{by(ApplyKeys, "id"), "id,v,_change_type 1,a,insert 2,a,insert 1,a,delete 2,b,update_postimage"},
	} {
		f := open(t, filepath.Join(t.TempDir(), "table"))
		for _, mode := range []Mode{DeleteKeys, UpdateKeys, ReplaceValues, ReplaceWhere} {
			if _, err := f.load(by(mode, "other"), "id,v 1,a"); err == nil {
				t.Fatalf("mode %d made a table", mode)
			}
		}
		c.opts.Once = true
		want(t, "result", f.ok(f.load(c.opts, c.input)), "rows +1 -0, files +1 -0")
		f.wantRows("2,b")
		want(t, "repeat", f.ok(f.load(c.opts, c.input)), "nothing")
	}
}

func TestOverwriteSchema(t *testing.T) {
	overwrite := func(f *fixture, text string) (commit.Result, error) {
		return write.Append(f.t.Context(), f.Table, files(text), write.AppendOptions{Overwrite: true, OverwriteSchema: true})
	}
	forEachLayout(t, func(f *fixture) {
		partitions, stored := len(f.snap().PartitionColumns()), f.snap().Schema()[0].StoredName(f.snap().Mapping())
		f.ok(overwrite(f, "p,id,v 7,1,text"))
		want(f.t, "schema", f.snap().Schema().String(), []string{"p long", "p string"}[partitions]+", id long, v string")
		want(f.t, "partition columns", len(f.snap().PartitionColumns()), partitions)
		want(f.t, "stored name", f.snap().Schema()[1].StoredName(f.snap().Mapping()), stored)
		f.wantRows("7,1,text")
		result, err := overwrite(f, "x,y a,b")
		must(f.t, err)
		want(f.t, "notes", len(result.Notes), partitions)
		want(f.t, "partition columns", len(f.snap().PartitionColumns()), 0)
		f.wantRows("a,b")
	})
	f := newTable(t, "id long, v long", "delta.constraints.positive=id > 0", deltakey.StatsColumns+"=v")
	f.refused("constraint positive")(overwrite(f, "v 1"))
	f.refused("positive")(overwrite(f, "id,v 0,1"))
	f.refused(deltakey.StatsColumns)(overwrite(f, "id 1"))
}
