package input

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/testkit"
)

func TestParquetIsCheckedAgainstTheTable(t *testing.T) {
	stored := testkit.Schema(t, "N long, s struct<a string>, x double")
	src := render(t, "f", testkit.Batch(t, stored, []any{1, []any{"8"}, 2.0}, []any{300, nil, 1.0}, []any{2, nil, 0.5}, []any{400, nil, nil}), nil)
	for table, wants := range map[string][]string{
		"x double, n int, more date, s struct<A string, b int>": {`[2.0,1,-,{"A":"8","b":null}]`},
		"n byte, s struct<a string>, x int":                     {`line 2, column "N", value "300"`, `line 3, column "x"`, `line 4, column "N"`, "3 faults"},
		"n string, s struct<a int>, x double":                   {`"N": the file has long where the table has string`, `"s.a": the file has string where the table has integer`},
		"n long, s struct<b string>":                            {`"s.a": the table has no such column`, `"x": the table`, "merge-schema/", "table schema: n long", "file schema:  N long"},
	} {
		got := describe(t, src, testkit.Schema(t, table), false, nil)
		for _, want := range wants {
			if !strings.Contains(got, want) {
				t.Errorf("into %s: no %q in:\n%s", table, want, got)
			}
		}
		if Parquet(src, testkit.Schema(t, table)) != nil {
			t.Errorf("the file could be copied into %s", table)
		}
	}
	if Parquet(src, stored) == nil {
		t.Error("the file cannot be copied into its own schema")
	}
	src.Size--
	_, err := readAll(src, stored, nil)
	requireRefusal(t, err, "Parquet")
}

func TestParquetFromManyWritersLoadsOrIsRefusedWithAReason(t *testing.T) {
	dir := testkit.Shared(t, "corpus", "parquet")
	var manifest struct {
		Files map[string]struct {
			Rows int64
			Fits bool `json:"fits_delta"`
		}
	}
	text, err := os.ReadFile(filepath.Join(dir, "manifest.json"))
	if err = errors.Join(err, json.Unmarshal(text, &manifest)); err != nil || len(manifest.Files) == 0 {
		t.Fatal(err)
	}
	for name, want := range manifest.Files {
		data, err := os.ReadFile(filepath.Join(dir, name))
		testkit.Must(t, err)
		src := sourceOf(name, data)
		var report Report
		fields, err := Infer(t.Context(), []Source{src}, nil, nil)
		if err == nil {
			report, err = Read(t.Context(), src, Options{Schema: fields}, func(*Chunk) error { return nil })
		}
		if _, refused := errors.AsType[*refusal.Error](err); refused && !want.Fits {
			t.Log(err)
		} else if err != nil || report.Rows != want.Rows || HasRows(src, nil, nil) != (want.Rows > 0) {
			t.Errorf("%s: %d rows of %d: %v", name, report.Rows, want.Rows, err)
		}
	}
}
