package maintain

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog"
)

func TestVerifyNamesEachFault(t *testing.T) {
	edit := func(f *fixture, name string, change func([]byte) []byte) string {
		data, err := os.ReadFile(filepath.Join(f.dir, name))
		f.check(err)
		f.check(os.WriteFile(filepath.Join(f.dir, name), change(data), 0o666))
		return name
	}
	flipLast := func(data []byte) []byte { data[len(data)-1] ^= 1; return data }
	restate := func(stats string) func(*fixture, txlog.Add) string {
		return func(f *fixture, add txlog.Add) string {
			add.Stats = stats
			f.commit(&txlog.Transaction{Adds: []*txlog.Add{&add}})
			return add.Path
		}
	}
	for _, test := range []struct {
		want   string
		deep   bool
		damage func(*fixture, txlog.Add) (file string)
	}{
		{"missing", false, func(f *fixture, add txlog.Add) string {
			f.check(os.Remove(filepath.Join(f.dir, add.Path)))
			return add.Path
		}},
		{"the log says", false, func(f *fixture, add txlog.Add) string {
			return edit(f, add.Path, func(data []byte) []byte { return data[:10] })
		}},
		{"Parquet", false, func(f *fixture, add txlog.Add) string { return edit(f, add.Path, flipLast) }},
		{"checksum", false, func(f *fixture, add txlog.Add) string { return edit(f, f.deleteRows(add.Path, 0), flipLast) }},
		{"row 7", false, func(f *fixture, add txlog.Add) string { f.deleteRows(add.Path, 7); return add.Path }},
		{"truncated", false, func(f *fixture, _ txlog.Add) string {
			return edit(f, "_delta_log/00000000000000000001.json", func(data []byte) []byte { return data[:20] })
		}},
		{"it has 2 rows", false, restate(`{"numRecords":3}`)},
		{"below the minimum", true, restate(`{"minValues":{"id":2}}`)},
		{"above the maximum", true, restate(`{"maxValues":{"name":"aa"}}`)},
		{"has 1 nulls", true, restate(`{"nullCount":{"name":0}}`)},
		{"not JSON", true, restate(`{`)},
	} {
		t.Run(test.want, func(t *testing.T) {
			f := newFixture(t, map[string]string{"delta.enableDeletionVectors": "true"})
			file := test.damage(f, *f.appendRows([]any{1, "abc"}, []any{2, nil}))
			for _, deep := range []bool{false, true} {
				report, err := Verify(t.Context(), openFixture(t, f.dir).table, VerifyOptions{Deep: deep})
				f.check(err)
				named := len(report.Faults) > 0 && report.Faults[0].File == file && strings.Contains(report.Faults[0].Problem, test.want)
				if named != (deep || !test.deep) {
					t.Errorf("deep %v: %v", deep, report.Faults)
				}
			}
		})
	}
}

func TestVerifyPassesSoundTables(t *testing.T) {
	for _, name := range []string{"stats-writing-all-types", "dat-stats-as-struct", "spark-table-with-dv-large", "v2-checkpoints-json-with-sidecars"} {
		report, err := Verify(t.Context(), openFixture(t, testkit.CorpusTable(t, name)).table, VerifyOptions{Deep: true})
		if err != nil || len(report.Faults) > 0 || report.Files == 0 {
			t.Errorf("%s: %+v, %v", name, report, err)
		}
	}
}

func TestDescribeAdvises(t *testing.T) {
	f := newFixture(t, map[string]string{"delta.enableDeletionVectors": "true"})
	wantAdvice := func(rows int64, want string) {
		t.Helper()
		survey, err := Describe(t.Context(), f.table, f.latest())
		f.check(err)
		if got := strings.Join(survey.Advice, "; "); got != want || survey.Rows != rows {
			t.Errorf("%d rows, advice %q; want %d, %q", survey.Rows, got, rows, want)
		}
	}
	add := f.appendRows([]any{1, "a"}, []any{2, "b"})
	wantAdvice(2, "")
	f.deleteRows(add.Path, 0)
	wantAdvice(1, "optimize would help: deletion vectors hide 1 of 2 stored rows")
	for i := range adviseFiles {
		f.commit(adds(fmt.Sprint(i)))
	}
	f.put("orphan", 2*week)
	wantAdvice(-1, "optimize would help: 9 files are small; vacuum would help: it can free 1 bytes now")
}

func TestVerifyNamesAndMendsSQLThatSparkMisreads(t *testing.T) {
	f := newFixture(t, map[string]string{"delta.constraints.c": "name <> 'it''s'"})
	report, err := Verify(t.Context(), f.table, VerifyOptions{})
	f.check(err)
	if len(report.Faults) != 1 || !strings.Contains(report.Faults[0].Problem, "CHECK constraint c") {
		t.Fatalf("got faults %v", report.Faults)
	}
	report, err = Verify(t.Context(), f.table, VerifyOptions{Repair: true})
	f.check(err)
	if stored := f.latest().Property("delta.constraints.c"); len(report.Faults) > 0 || report.Version != 1 || stored != `name <> concat('it', chr(39), 's')` {
		t.Fatalf("got %+v and the constraint %s", report, stored)
	}
}
