package change

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/definition"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/testkit/tabletest"
	"github.com/deltafs/deltafs/txlog"
)

// lose deletes a data file, so that any read of it fails.
func (f *fixture) lose(add *txlog.Add) { must(f.t, os.Remove(filepath.Join(f.URL, add.Path))) }

func (f *fixture) alter(change definition.Alteration) {
	f.t.Helper()
	f.ok(definition.Alter(f.t.Context(), f.Table, change))
}

// numbers returns a file of one column with the numbers from up to to.
func numbers(header string, from, to int) string {
	var text strings.Builder
	text.WriteString(header)
	for n := from; n < to; n++ {
		fmt.Fprint(&text, " ", n)
	}
	return text.String()
}

func TestDeleteKeepsTheNullRow(t *testing.T) {
	f := newTable(t, "id int, v int")
	f.append("id,v 1,1 2,2 3,")
	want(t, "result", f.ok(f.delete("v = 2")), "rows +0 -1, files +1 -1")
	f.wantRows("1,1 3,null")
	want(t, "result", f.ok(f.delete("v <> 1")), "nothing")
	want(t, "result", f.ok(f.delete("id > 0")), "rows +0 -2, files +0 -1")
}

func TestFilesThatStatisticsRuleOutAreNotRead(t *testing.T) {
	f := newTable(t, "id int")
	f.append("id 1 2 3", "id 11 12 13", "id 21 22 23")
	before := f.adds()
	f.lose(before[0])
	f.lose(before[2])
	want(t, "delete", f.ok(f.delete("id = 12")), "rows +0 -1, files +1 -1")
	want(t, "update", f.ok(f.update("id = 13", "id = 14")), "rows +1 -1, files +1 -1")
	// The keys lie on both sides of the lost files.
	want(t, "upsert", f.ok(f.upsert("id", "id 0 14 30")), "rows +3 -1, files +2 -1")
	_, err := f.delete("id = 2")
	want(t, fmt.Sprint("a needed file is missed: ", err), errors.Is(err, os.ErrNotExist), true)
}

func TestWholePartitionsGoWithoutBeingRead(t *testing.T) {
	f := newTable(t, "day date, v int", "day", withFeed)
	f.append("day,v 2020-01-01,1 2020-01-01,2", "day,v 2021-01-01,3")
	f.lose(f.adds()[0])
	want(t, "result", f.ok(f.delete("year(day) % 2 = 0")), "rows +0 -2, files +0 -1")
	want(t, "files", len(f.adds()), 1)
}

func TestAPartitionWithAVectorGetsChangeData(t *testing.T) {
	f := newTable(t, "p int, v int", "p", withFeed, withVectors)
	f.append("p,v 1,1 1,2")
	f.ok(f.delete("v = 1"))
	want(t, "result", f.ok(f.delete("p = 1")), "rows +0 -1, files +0 -1")
	want(t, "change data", f.changeFiles(), "1,2,delete")
}

func TestVectorsLeaveTheFileAlone(t *testing.T) {
	const rows = 300_000 // more than one part
	f := newTable(t, "id int", withVectors, withFeed)
	f.append(numbers("id", 0, rows))
	before := f.adds()[0]
	f.ok(f.delete("id IN (0, 8191, 8192)"))
	want(t, "result", f.ok(f.delete("id < 2 OR id = 299999")), "rows +0 -2, files +1 -1")
	want(t, "change data", f.changeFiles(), "1,delete 299999,delete")
	after := f.adds()[0]
	want(t, "path", after.Path, before.Path)
	want(t, "time", after.ModificationTime, before.ModificationTime)
	want(t, "deleted", after.DeletionVector.Cardinality, 5)
	want(t, "statistics", after.Stats, `{"numRecords":300000,"maxValues":{"id":299999},"minValues":{"id":0},"nullCount":{"id":0},"tightBounds":false}`)

	f.alter(definition.Alteration{Set: map[string]string{"delta.enableDeletionVectors": "false"}})
	f.ok(f.delete("id BETWEEN 4 AND 299997"))
	want(t, "vector", hasVector(f.adds()[0]), false)
	f.wantRows("2 3 299998")
}

func TestUpdateKeepsTheOrderAndReadsOldValues(t *testing.T) {
	f := newTable(t, "a int, b int")
	f.append("a,b 1,10 2,20 3,30 4,40 5,50")
	want(t, "result", f.ok(f.update("a IN (1, 3, 4)", "a = b", "b = a")), "rows +3 -3, files +1 -1")
	want(t, "rows", strings.Join(f.read(f.adds(), scan.Options{}), " "), "10,1 2,20 30,3 40,4 5,50")
}

func TestUpdateOfFieldsDefaultsAndGeneratedColumns(t *testing.T) {
	f := newTable(t, "n int default 7, twice int generated always as (n * 2), s struct<a int, t struct<b int, c int>>", "twice")
	f.append(`{"n":1,"s":{"a":1,"t":{"b":2,"c":3}}} {"n":2}`)
	f.ok(f.update("", "s.t.b = n + 10", "n = n + 1"))
	f.wantRows("2,4,[1,[11,3]] 3,6,[null,[12,null]]")
	f.ok(f.update("twice = 4", "n = DEFAULT", "s = null"))
	f.wantRows("7,14,null 3,6,[null,[12,null]]")
	f.refused("GENERATED ALWAYS AS")(f.update("", "twice = 1"))
	f.refused(`"s" is set more than once`)(f.update("", "s.t.b = 1", "s.t = null"))
}

func TestRefusalsLeaveTheTableAsItWas(t *testing.T) {
	f := newTable(t, "id long generated always as identity, n int not null, p int", "p", withFeed)
	f.append("n,p 1,1 2,1 3,2 0,3")
	f.alter(definition.Alteration{AddConstraints: map[string]string{"small": "n < 10"}})
	f.refused("line 1", "small")(f.update("", "n = n + 7"))
	f.refused("NOT NULL")(f.update("p = 2", "n = null"))
	f.refused("data file p=3/", "row 1: 6 / n: division by zero")(f.update("", "n = 6 / n"))
	f.refused("data file p=3/", "row 1: 1 / n = 1: division by zero")(f.delete("1 / n = 1"))
	f.refused("identity column")(f.update("", "id = 5"))
	f.refused(`no column "m"`)(f.update("", "m = 5"))
	f.refused("setting n", "boolean cannot be used as integer")(f.update("", "n = true"))
	f.refused("at least one")(f.update(""))
	f.refused("needs a condition")(f.delete(" "))
	f.refused("must be boolean")(f.delete("n"))

	_, err := f.update("", "n = 10")
	_, rejected := errors.AsType[*refusal.Error](err)
	want(t, "a broken rule is a rejection", rejected, true)
	_, err = open(t, t.TempDir()).delete("true")
	want(t, "no table", errors.Is(err, txlog.ErrNoTable), true)
}

func TestAppendOnly(t *testing.T) {
	f := newTable(t, "id int", "delta.appendOnly=true")
	f.append("id 1")
	f.refused("append-only")(f.delete("id = 1"))
	f.refused("append-only")(f.update("", "id = 2"))
	f.refused("append-only")(f.upsert("id", "id 1 2"))
	want(t, "new keys", f.ok(f.upsert("id", "id 2")), "rows +1 -0, files +1 -0")
	want(t, "optimize", f.ok(f.optimize("")), "rows +0 -0, files +1 -2")
}

func TestRowIDsSurviveWhereTheirColumnsWereNeverNamed(t *testing.T) {
	f := newTable(t, "id int", withTracking)
	f.append("id 1 2 3")
	metadata := f.snap().Metadata().Clone()
	for _, p := range trackingProperties {
		delete(metadata.Configuration, p.key)
	}
	tabletest.Commit(t, f.Table, &txlog.Transaction{Metadata: metadata})
	f.ok(f.delete("id = 1"))
	want(t, "rows, ids and versions", sorted(f.read(f.adds(), scan.Options{RowIDs: true})), "2,1,1 3,2,1")
	want(t, "tags", string(f.commit(3).Info.Extra["tags"]), `{"delta.rowTracking.preserved":"true"}`)
}

func TestProgressRisesToTheTotal(t *testing.T) {
	f := newTable(t, "id int")
	f.append(numbers("id", 0, 20_000), "id 20001")
	size, last := f.snap().Size(), int64(0)
	f.ok(Delete(t.Context(), f.Table, DeleteOptions{Where: "id % 2 = 0", Progress: func(done, total int64) {
		if done < last || total != size {
			t.Errorf("%d of %d after %d of %d", done, total, last, size)
		}
		last = done
	}}))
	want(t, "done", last, size)
}
