package tests

import (
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

func TestPartitionedOutputOfDuckDBAndPandas(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	e.vars = append(e.vars, "python="+testkit.PythonPath(t))
	e.write("jobs.py", `
import os, subprocess, deltalake, duckdb

duckdb.sql("""create table t as select i id, 'row ' || i "note", date '2024-02-28' + (i % 2)::int "day", 9 + i % 3 "hour",
	['a/b=c', 'São Paulo', '100% +1', null, '007'][i % 5 + 1] place from range(60) r(i)""")
columns = ["day", "hour", "place"]
def copy(format):
    return lambda to: duckdb.sql(f"copy t to '{to}' (format {format}, partition_by (day, hour, place))")
jobs = {"parquet": copy("parquet"), "csv": copy("csv"), "pandas": lambda to: duckdb.table("t").df(date_as_object=True).to_parquet(to, partition_cols=columns)}

def check(table):
    loaded = deltalake.DeltaTable(f"src/{table}").to_pyarrow_table()
    assert loaded.column_names == ["id", "note", *columns], (table, loaded.schema)
    assert loaded.sort_by("id").to_pylist() == duckdb.sql("from t order by id").to_arrow_table().to_pylist(), (table, loaded)

for name, job in jobs.items():
    os.mkdir(f"mnt/{name}")
    job(f"mnt/{name}/incoming/out")
    assert not os.listdir(f"mnt/{name}/rejected"), name
    check(name)
    job(name)
    subprocess.run(["deltafs", "create", f"src/{name}2", "--schema", "id long, note string, day date, hour int, place string", "--partition-by", "day"], check=True)
    subprocess.run(["deltafs", "append", f"src/{name}2", name], check=True)
    check(f"{name}2")
os._exit(0)  # deltalake can abort as Python ends
`)
	e.sh(`$python jobs.py`)
}

func TestHiveDirectoriesGiveColumns(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	e.sh(`printf 'id\n7\n' > f.csv; mkdir -p $in/{N%61ME=x,run=1,name=y/deeper}
		for dir in N%61ME=x run=1 name=y/deeper; do cp f.csv $in/$dir; done`)
	e.wantTable("3", "7,x", "7,", "7,")
	wantPhrases(t, e.daemon.log(), "run=…, since the table has no such column", "name=…, which do not directly enclose")

	e.wantFailure(`mkdir $in/name=one; cp good.csv $in/name=one`, "Bad message")
	wantPhrases(t, e.sh(`cat $rej/good.csv.error`), "name=one/good.csv", "two", "differs", "move it back to incoming/name=one/good.csv")

	e, _ = e.subtable(t)
	e.sh(`for dir in name=a name=b name=a run=1/name=b; do mkdir -p $in/once/$dir; cp f.csv $in/once/$dir; done`)
	e.wantTable("2", "7,a", "7,b")
	e.sh(`mkdir $in/upsert/id/name=c $in/merge-schema/day=2024-03-01; cp f.csv $in/upsert/id/name=c; cp f.csv $in/merge-schema/day=*`)
	e.wantTable("4", "7,c,", "7,,2024-03-01")
}

func TestZipAndDirectoryAreOneCommit(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	e.vars = append(e.vars, "python="+testkit.PythonPath(t))
	e.sh(`mkdir -p out/name={a,b}; printf 'id\n1\n' > out/name=a/f.csv; echo '{"id":2}' | gzip > out/name=b/f.json.gz
		echo words > out/README.txt; touch out/_SUCCESS; $python -m zipfile -c out.zip out; cp out.zip $in/`)
	e.wantTable("1", "1,a", "2,b")
	wantPhrases(t, e.daemon.log(), "skipped out.zip/out/README.txt")
	e.want(`{ deltafs append a out; deltafs append b out/*/*; deltafs append c < out.zip; } > /dev/null
		deltafs cat a > a.csv; deltafs cat b | cmp a.csv; deltafs cat c | cmp a.csv; cat a.csv`, "id,name", "1,a", "2,b")
	e.wantFailure(`deltafs append d src/t`, "is a table")
	e.wantFailure(`deltafs append d mnt/t`, "is a table")

	e.wantFailure(`cp bad.csv out; $python -m zipfile -c out.zip out; cp out.zip $in/`, "Bad message")
	e.wantTable("1", "1,a", "2,b")
	wantPhrases(t, e.sh(`cmp out.zip $rej/out.zip; cat $rej/out.zip.error`), "out.zip/out/bad.csv")
}

// The steps are those of Hadoop's FileOutputCommitter on a local file system.
func TestSparkJobLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	e.sh(`mkdir $in/mine
		put() { mkdir -p $w/$1; printf "$3" > $w/$1/$2; echo crc > $w/$1/.$2.crc; }
		move() { mv $w/$1/$3 $out/$2/; mv $w/$1/.$3.crc $out/$2/; }
		for out in $in/out $in; do
			w=$out/_temporary/0
			put task0 part-0 'id\n'; put task1/name=a part-1 'id\n1\n'; put task2/name=a part-2 'id\n2\n'
			move task0 . part-0; mv $w/task1/name=a $out/; move task2/name=a name=a part-2
			rm -r $out/_temporary; : > $out/_SUCCESS; echo crc > $out/._SUCCESS.crc
		done
		mkdir $in/copied; touch $in/copied/_SUCCESS`)
	e.wantTable("4", "1,a", "2,a", "1,a", "2,a")
	e.await(`test ! -e $in/out -a ! -e $in/name=a -a -z "$(find $in -maxdepth 1 -type f)"`)
	e.sh(`test -d $in/mine -a -d $in/copied -a -d $in/once`)
	e.daemon.stop()
	e.mount()
	e.want(`ls -A $rej`)
}

func TestNearMissOfAWayIsRefused(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	for _, dir := range strings.Fields(`overwite merge_schema upserts once/mergeSchema upsert=id`) {
		e.wantFailure(`mkdir $in/`+dir, "Operation not permitted")
	}
	e.wantFailure(`mkdir $in/.overwite; cp good.csv $in/.overwite; mv $in/.overwite $in/overwite`, "Operation not permitted")
	wantPhrases(t, e.daemon.log(), "did you mean overwrite/", "did you mean upsert/KEY/")
	e.want(`mkdir $in/_upsert; for f in deleted/f updates/f online/f 2024/f 2024/upserts/f upserts; do
			mkdir -p $in/$(dirname $f); cp good.csv $in/$f
		done; readlink $in/../at/now`, "../versions/6")
}
