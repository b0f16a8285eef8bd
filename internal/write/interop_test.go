package write

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/definition"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/testkit"
)

// readBack gives what delta-rs and pyarrow see in each table: its rows, and the
// ids that a condition selects, which statistics must not hide.
const readBack = `
import json, sys, urllib.parse
import pyarrow as pa, pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder

def spell(table: pa.Table) -> str:
    rows = (json.dumps(list(row.values()), default=str, ensure_ascii=False, separators=(",", ":")) for row in table.to_pylist())
    return " ".join(sorted(rows))

def answer(path: str, question: str) -> str:
    table = DeltaTable(path)
    if question == "changes":
        feed = pa.table(table.load_cdf(starting_version=0).read_all())
        return spell(feed.select(["_commit_version", "_change_type", "id"]))
    if question == "dataset":
        return spell(table.to_pyarrow_table())
    if question == "files":
        files = [pq.ParquetFile(urllib.parse.unquote(uri)) for uri in table.file_uris()]
        ids = sorted({int((f.metadata or {}).get(b"PARQUET:field_id", 0)) for file in files for f in file.schema_arrow})
        return f"{files[0].metadata.row_group(0).column(0).compression} {ids} {spell(files[0].read())}"
    return spell(pa.table(QueryBuilder().register("t", table).execute(question).read_all()))

answers = []
for path, question in json.loads(sys.argv[1]):
    try:
        answers.append(answer(path, question))
    except BaseException as error:
        answers.append(repr(error))
print(json.dumps(answers))
`

func TestOtherImplementationsReadWhatIsWritten(t *testing.T) {
	const all = "select * from t"
	var questions [][2]string
	var names, wants []string
	ask := func(name string, f *fixture, question, want string) {
		questions, names, wants = append(questions, [2]string{f.URL, question}), append(names, name), append(wants, want)
	}
	rows := func(f *fixture, content string) *fixture {
		f.append(content)
		return f
	}

	for _, setting := range []string{
		"delta.appendOnly=true", "delta.constraints.c=id > 0", "delta.enableChangeDataFeed=true", "delta.columnMapping.mode=name",
		"delta.enableDeletionVectors=true", "delta.enableRowTracking=true", "delta.enableInCommitTimestamps=true",
		"delta.checkpointPolicy=v2", "delta.feature.vacuumProtocolCheck=supported", "delta.randomizeFilePrefixes=true",
	} {
		const want = `[1,"a",null] [2,"b",null] [3,"a","x"]`
		born := rows(create(t, "id int, p string", "p", setting, "delta.checkpointInterval=2"), "id,p\n1,a\n2,b\n")
		altered := rows(create(t, "id int, p string", "p"), "id,p\n1,a\n2,b\n")
		altered.alter(definition.Alteration{Set: definitionOf(t, "id int", setting).Properties})
		for name, f := range map[string]*fixture{"created with ": born, "altered to ": altered} {
			f.load(AppendOptions{MergeSchema: true, Once: true}, text("id,p,extra\n3,a,x\n"))
			ask(name+setting, f, all, want)
		}
	}

	ask("column rules", rows(create(t, "id long generated always as identity, a int default 7, b int generated always as (a+c), c int"), "c\n1\n2\n"),
		all, "[1,7,8,1] [2,7,9,2]")
	ask("zero values keep their place and are not null", rows(create(t, "z int, b boolean, a string, n int"), `{"z":0,"b":false,"a":""}`),
		"dataset", `[0,false,"",null]`)
	ask("zstd and field ids", rows(create(t, "z int, a string", "delta.columnMapping.mode=id", deltakey.Codec+"=zstd"), "z,a\n1,x\n"),
		"files", `ZSTD [1, 2] [1,"x"]`)

	feed := rows(create(t, "id int", deltakey.ChangeFeed+"=true"), "id\n1\n")
	feed.load(overwrite, text("id\n2\n"))
	ask("change feed of an overwrite", feed, "changes", `[1,"insert",1] [2,"delete",1] [2,"insert",2]`)

	var lines, spelt []string
	for i, value := range []string{"a/b", "%20", "a b", "a+b", "x:y", "é", "..", strings.Repeat("x", 300)} {
		lines, spelt = append(lines, fmt.Sprintf("%d,%s", i, value)), append(spelt, fmt.Sprintf("[%d,%q]", i, value))
	}
	odd := rows(create(t, "id int, p string", "p"), "id,p\n"+strings.Join(lines, "\n")+"\n8,\n")
	ask("partition values", odd, all, strings.Join(spelt, " ")+" [8,null]")
	ask("partition values through pyarrow", odd, "dataset", strings.Join(spelt, " ")+" [8,null]")
	typed := create(t, "id int, d decimal(5,2), day date, at timestamp, local timestamp_ntz, ok boolean, f double", "d", "day", "at", "local", "ok", "f")
	typed.append("id,d,day,at,local,ok,f\n1,1.5,2020-01-02,2020-01-02T03:04:05.000006Z,2020-01-02T03:04:05,true,0.5\n")
	ask("typed partition values", typed, all, `[1,"1.50","2020-01-02","2020-01-02 03:04:05.000006+00:00","2020-01-02 03:04:05",true,0.5]`)

	long := strings.Repeat("a", 31) + "😀😀"
	edges := rows(create(t, "id int, at timestamp, s string, f double, d decimal(18,0), n long"),
		"id,at,s,f,d,n\n1,2020-01-01T00:00:00.000758Z,"+long+",NaN,999999999999999999,9007199254740993\n2,,,1,,\n")
	for _, condition := range []string{
		"at = '2020-01-01T00:00:00.000758Z'", "s = '" + long + "'", "f > 5", "d = 999999999999999999", "n = 9007199254740993",
	} {
		ask(condition, edges, "select id from t where "+condition, "[1]")
	}
	ask("statistics through pyarrow", rows(create(t, "f double, s binary"), "f,s\nInfinity,\n1,\n"), "dataset", "[1.0,null] [Infinity,null]")

	request, _ := json.Marshal(questions)
	var answers []string
	must(t, json.Unmarshal([]byte(testkit.Python(t, readBack, string(request))), &answers))
	for i, want := range wants {
		if answers[i] != want {
			t.Errorf("%s:\n got %s\nwant %s", names[i], answers[i], want)
		}
	}
}

// foreignParquet writes, with pyarrow, one file for each column that Delta has no equal of.
const foreignParquet = `
import sys
import pyarrow as pa, pyarrow.parquet as pq
for name, values, kind in [
    ("whole", [1_000], pa.timestamp("ns", "UTC")), ("finer", [1_001], pa.timestamp("ns", "UTC")),
    ("unzoned", [1], pa.timestamp("ms")), ("u8", [170], pa.uint8()), ("u64", [2**63], pa.uint64()),
]:
    pq.write_table(pa.table({"v": pa.array(values, kind)}), f"{sys.argv[1]}/{name}.parquet")
`

func TestDroppedParquetIsStoredInDeltasTypes(t *testing.T) {
	dir := t.TempDir()
	testkit.Python(t, foreignParquet, dir)
	dropped := func(name string) input.Source {
		content, err := os.ReadFile(filepath.Join(dir, name+".parquet"))
		must(t, err)
		return file(name+".parquet", string(content))
	}
	for name, want := range map[string]string{
		"whole":   "v timestamp [1970-01-01T00:00:00.000001Z]",
		"unzoned": "v timestamp_ntz [1970-01-01T00:00:00.001Z]",
		"u8":      "v short [170]",
		"u64":     "v decimal(20,0) [9223372036854775808]",
	} {
		f := vacant(t)
		f.load(plain, dropped(name))
		wantEqual(t, name, f.snap().Schema().String()+" "+f.rows(scan.Query{})[0], want)
	}
	create(t, "v timestamp").refuse(plain, dropped("finer"), `column "v"`)
	create(t, "v byte").refuse(plain, dropped("u8"), `"170"`)
	create(t, "v long").refuse(plain, dropped("u64"), "9223372036854775808")
}
