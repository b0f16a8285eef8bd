package tests

import (
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.vars = append(e.vars, "python="+testkit.PythonPath(t), "check="+testkit.Shared(t, "bin", "check-inputs"))
	if o := e.try(`"$python" "$check" "$(command -v deltafs)"`); o.status != 0 {
		t.Error(o.stdout, o.stderr)
	}
}

func TestPandasWritesIntoTheMountWithDefaultOptions(t *testing.T) {
	t.Parallel()
	e := newToolEnv(t)
	e.sh(`mkdir mnt/new && $python -c '
import pandas
frame = pandas.DataFrame({"id": [1, 2, 3], "name": ["one", None, "a \"b\", c"]})
frame.to_csv("mnt/t/incoming/all.csv")
frame.iloc[[2, 0, 0]].to_parquet("mnt/t/incoming/some.parquet")
frame.assign(rain=[1.5, None, 3.0], day=pandas.date_range("2024-03-01", periods=3)).to_csv("mnt/new/incoming/all.csv")'`)
	rows := `$python -c 'import sys, deltalake
table = deltalake.DeltaTable(sys.argv[1]).to_pyarrow_table().sort_by("id")
print(*(f"{f.name}:{f.type}" for f in table.schema))
for row in table.to_pylist(): print(*row.values(), sep="|")
sys.stdout.flush(); import os; os._exit(0)' `
	e.want(rows+"src/t", "id:int64 name:string", "1|one", "1|one", "1|one", "2|None", `3|a "b", c`, `3|a "b", c`)
	e.want(rows+"src/new", "id:int64 name:string rain:double day:date32[day]",
		"1|one|1.5|2024-03-01", "2|None|None|2024-03-02", `3|a "b", c|3.0|2024-03-03`)
}

func TestAppendStoresPropertiesOnlyIfItCreatesTheTable(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.write("a.csv", "id,day\n1,03/04/2024\n")
	e.write("b.csv", "id,day\n2,03/04/2024\nSource: a diary\n")
	e.wantFailure(`deltafs append t a.csv`, "deltafs.csv.dateFormat", "append --property")
	e.wantFailure(`deltafs append --property deltafs.csv.foter=1 t a.csv`, "did you mean deltafs.csv.footer")
	e.sh(`deltafs append --upsert id --property deltafs.csv.dateformat=dd/MM/yyyy --property owner=ann t a.csv`)
	e.wantFailure(`deltafs append --property deltafs.csv.footer=many t b.csv`, "want a number of rows")
	e.sh(`deltafs append --property deltafs.csv.dateFormat=MM/dd/yyyy --property deltafs.csv.footer=1 --property owner=bob t b.csv`)
	e.want(`deltafs cat t | sort`, "1,2024-04-03", "2,2024-03-04", "id,day")
	e.want(`deltafs describe t | grep -o -e 'deltafs\.csv.*' -e 'owner.*'`, "deltafs.csv.dateFormat=dd/MM/yyyy", "owner=ann")
}

func TestALogKeepsItsLastLineInATableWithAFooter(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.sh(`deltafs create --schema 'id long' --property deltafs.csv.footer=1 t; printf 'id\n1\nbad\n2\n' | deltafs append --follow t || true`)
	e.want(`deltafs cat t; cat rejected/stdin`, "id", "1", "2", "id", "bad")
}
