package change

import (
	"testing"

	"github.com/deltafs/deltafs/internal/definition"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/tabletest"
	"github.com/deltafs/deltafs/internal/write"
	"github.com/deltafs/deltafs/txlog"
)

func TestCharMatchesWithOrWithoutItsPadding(t *testing.T) {
	for _, partitionBy := range [][]string{nil, {"c"}} {
		f := newTable(t, "c char(5), v int", partitionBy...)
		f.append(`{"c":"ab\u0020\u0020\u0020","v":1}`, `{"c":"cd\u0020\u0020\u0020","v":2}`, "c,v ef,3", "c,v gh,4")
		want(t, "delete", f.ok(f.delete("c <> 'cd' and c not in ('ef', 'gh')")), "rows +0 -1, files +0 -1")
		want(t, "upsert", f.ok(f.upsert("c", `{"c":"cd","v":5} {"c":"ef\u0020","v":6}`)), map[int]string{0: "rows +2 -2, files +1 -2", 1: "rows +2 -2, files +2 -2"}[len(partitionBy)])
		f.refused("duplicate key")(f.upsert("c", `{"c":"x","v":1} {"c":"x\u0020","v":2}`))
		f.ok(f.delete("c = 'ef'"))
		f.ok(f.update("c = 'gh'", "v = length(c) * 10"))
		f.wantRows("cd,5 gh,50")
	}
}

// setProperty commits a property unchecked and as it is, as another writer may.
func (f *fixture) setProperty(key, value string) {
	f.t.Helper()
	tx := &txlog.Transaction{Operation: "SET TBLPROPERTIES", Metadata: f.snap().Metadata().Clone()}
	tx.Metadata.Configuration = map[string]string{key: value}
	tabletest.Commit(f.t, f.Table, tx)
}

// Spark's UPDATE and OPTIMIZE pad both sides of a comparison, and fail on a stored row that is then false.
func TestANewCharValueMustPassTheCheckOfStoredRows(t *testing.T) {
	for condition, passes := range map[string]bool{
		"c = 'ab'": true, "c in ('x', 'ab')": true, "c <= 'ab'": true, "length(c) = 6": true, "rtrim(c) = 'ab'": true, "c <> 'x'": true,
		"c not in ('x', 'ab')": false, "c <> 'ab'": false,
	} {
		f := newTable(t, "c char(6)")
		f.setProperty(deltakey.ConstraintPrefix+"k", condition)
		if passes {
			f.append("c ab")
			f.wantRows("ab")
		} else {
			f.refused("is false")(write.Append(t.Context(), f.Table, files("c ab"), write.AppendOptions{}))
		}
	}
	f := newTable(t, "c char(6)", deltakey.ConstraintPrefix+"k=c in ('x', 'ab')") // stored with rtrim
	f.append("c ab")
	f.wantRows("ab")
}

func TestCharInAStructIsAKeyToo(t *testing.T) {
	f := newTable(t, "k struct<c char(2)>, v int")
	f.append(`{"k":{"c":"a\u0020"},"v":1}`)
	f.ok(f.upsert("k", `{"k":{"c":"a"},"v":2}`))
	f.wantRows("[a],2")
}

func TestACollatedColumnIsNeitherKeyNorCompared(t *testing.T) {
	s := testkit.Schema(t, "id int, s string")
	s[1] = s[1].With(deltakey.Collations, map[string]string{"s": "spark.UTF8_LCASE"})
	f := open(t, t.TempDir())
	must(t, definition.Create(t.Context(), f.Table, definition.Table{Schema: s}))
	f.append("id,s 1,a 2,A 3,b")
	f.refused("UTF8_LCASE")(f.delete("s <> 'a'"))
	f.refused("UTF8_LCASE")(f.upsert("s", "id,s 4,B"))
	f.ok(f.upsert("id", "id,s 3,c"))
	f.ok(f.delete("cast(s as string) = 'a'"))
	f.wantRows("2,A 3,c")
}

func TestGeneratedColumnsOfAnotherTimeZone(t *testing.T) {
	const ddl = "id int, s struct<at timestamp, n int>, day date generated always as (cast(s.at as date)), " +
		"month string generated always as (date_format(s.at, 'yyyy-MM')), twice int generated always as (id * 2)"
	const zone = "America/Los_Angeles"
	for _, partitionBy := range [][]string{nil, {"day"}} {
		f := newTable(t, ddl, append(partitionBy, deltakey.TimeZone+"="+zone)...)
		f.append(`{"id":1,"s":{"at":"2020-01-02T07:30:00Z"}} {"id":2,"s":{"at":"2020-01-02T09:00:00Z"}}`)
		f.ok(definition.Alter(t.Context(), f.Table, definition.Alteration{Unset: []string{deltakey.TimeZone}}))

		f.ok(f.update("", "id = id + 10", "s.n = 0"))
		f.ok(f.update("", "s.at = s.at"))
		f.append("id 3")
		refusal := []string{"day = 2020-01-01 where UTC gives 2020-01-02", deltakey.TimeZone}
		f.refused(refusal...)(f.update("id = 12", "s.at = s.at + interval 1 day"))
		f.refused(refusal...)(f.upsert("id", `{"id":4,"s":{"at":"2020-02-01T00:00:00Z"}}`))
		f.refused(refusal...)(write.Append(t.Context(), f.Table, files(`{"s":{"at":"2020-02-01T00:00:00Z"}}`), write.AppendOptions{}))

		for _, wrong := range []string{"UTC", "Asia/Tokyo"} {
			f.refused("day = 2020-01-01 where " + wrong + " gives 2020-01-02")(
				definition.Alter(t.Context(), f.Table, definition.Alteration{Set: map[string]string{deltakey.TimeZone: wrong}}))
		}
		f.ok(definition.Alter(t.Context(), f.Table, definition.Alteration{Set: map[string]string{deltakey.TimeZone: zone}}))
		f.ok(f.update("id = 12", "s.at = timestamp '2020-02-01 00:00:00'"))
		f.wantRows("11,[2020-01-02T07:30:00Z,0],2020-01-01T00:00:00Z,2020-01,22 12,[2020-02-01T00:00:00Z,0],2020-01-31T00:00:00Z,2020-01,24 3,null,null,null,6")
	}
}

func TestRowsOfAnotherZoneAreNoticedAfterRowsInUTC(t *testing.T) {
	f := newTable(t, "at timestamp, hour int generated always as (hour(at))")
	f.append("at 2020-01-01T01:00:00Z", "at 2020-01-01T02:00:00Z")
	f.setProperty(deltakey.TimeZone, "+05:30")
	f.append("at 2020-01-01T03:00:00Z")
	f.ok(definition.Alter(t.Context(), f.Table, definition.Alteration{Unset: []string{deltakey.TimeZone}}))
	f.refused("hour = 8 where UTC gives 3")(f.upsert("at", "at 2020-01-01T04:00:00Z"))
}
