package tests

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

// readOnlyTypes writes a table with intervals and a geometry.
const readOnlyTypes = `
import json, os, sys
import pyarrow as pa, pyarrow.parquet as pq

class Wkb(pa.ExtensionType):
    def __init__(self) -> None:
        super().__init__(pa.binary(), "geoarrow.wkb")
    def __arrow_ext_serialize__(self) -> bytes:
        return b"{}"
    @classmethod
    def __arrow_ext_deserialize__(cls, storage: pa.DataType, serialized: bytes) -> "Wkb":
        return cls()

root = sys.argv[1]
os.makedirs(root + "/_delta_log")
point = bytes.fromhex("0101000000000000000000f03f0000000000000040")
pq.write_table(pa.table({
    "ym": pa.array([-14, None], pa.int32()),
    "ds": pa.array([[93784500000], None], pa.list_(pa.int64())),
    "g": pa.ExtensionArray.from_storage(Wkb(), pa.array([point, None])),
}), root + "/a.parquet", store_schema=False)
types = {
    "ym": "interval year to month", "ds": {"type": "array", "elementType": "interval day to second", "containsNull": True},
    "g": "geometry(OGC:CRS84)", "p": "interval hour",
}
fields = [{"name": name, "type": t, "nullable": True, "metadata": {}} for name, t in types.items()]
stats = {"numRecords": 2, "minValues": {"g": "POINT(1 2)"}, "maxValues": {"g": "POINT(1 2)"}, "nullCount": {"ym": 1, "g": 1}}
with open(root + "/_delta_log/" + "0" * 20 + ".json", "w") as log:
    for action in [
        {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": ["geospatial"], "writerFeatures": ["geospatial"]}},
        {"metaData": {"id": "t", "schemaString": json.dumps({"type": "struct", "fields": fields}), "partitionColumns": ["p"]}},
        {"add": {"path": "a.parquet", "partitionValues": {"p": "INTERVAL '26' HOUR"}, "size": os.path.getsize(root + "/a.parquet"),
                 "modificationTime": 1, "dataChange": True, "stats": json.dumps(stats)}},
    ]:
        print(json.dumps(action), file=log)
`

const readOtherViews = `
import sys, openpyxl, pyarrow.parquet as pq
print(*[cell.value for cell in openpyxl.load_workbook(sys.argv[1] + "/latest.xlsx").active[2]])
for view in "/latest.parquet", "/latest":
    row = pq.read_table(sys.argv[1] + view).to_pylist()[0]
    print(row["ym"], row["ds"], row["g"].hex(), row["p"])
`

func TestIntervalsAndShapesAreInEveryView(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	testkit.Python(t, readOnlyTypes, filepath.Join(e.src, "t"))
	e.mount("--partitions", "columns")
	const ym, ds, g, p = "INTERVAL '-1-2' YEAR TO MONTH", "INTERVAL '1 02:03:04.5' DAY TO SECOND", "AQEAAAAAAAAAAADwPwAAAAAAAABA", "INTERVAL '26' HOUR"
	e.want(`cat mnt/t/latest.jsonl`,
		`{"ym":"`+ym+`","ds":["`+ds+`"],"g":"`+g+`","p":"`+p+`"}`, `{"ym":null,"ds":null,"g":null,"p":"`+p+`"}`)
	e.want(`cat mnt/t/latest.csv`, "ym,ds,g,p", ym+`,"[""`+ds+`""]",`+g+","+p, ",,,"+p)
	e.want(`grep -c "`+ym+`" mnt/t/changes/0.jsonl; grep -c 'geometry(OGC:CRS84)' mnt/t/schema.json`, "1", "1")
	e.want(`deltafs cat src/t --where 'ym is not null and g is not null' | tail -n +2 | wc -l`, "1")
	const stored = "-14 [93784500000] 0101000000000000000000f03f0000000000000040 93600000000\n"
	wantPhrases(t, testkit.Python(t, readOtherViews, filepath.Join(e.mnt, "t"))+"\n", ym, ds, g, p, stored+stored)
	e.sh(`deltafs verify src/t`)

	e.sh(`sed -i 's/interval hour/time(6)/' src/t/_delta_log/*.json`)
	e.wantFailure(`deltafs cat src/t`, `the table's schema: field "p": type "time(6)" is not supported`)
}

func TestProtectionOfCheckpointsOutlastsARestore(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	must(t, os.CopyFS(filepath.Join(e.src, "t"), os.DirFS(testkit.Shared(t, "spark", "tables", "drop_typeWidening"))))
	e.sh(`deltafs restore src/t --version 1`)
	// Versions 0 to 7 have expired, and those before 9 are protected.
	e.want(`cd src/t; touch -d '1 year ago' _delta_log/*0[0-7].*; deltafs checkpoint . >&2; ls _delta_log | head -1`, "00000000000000000000.crc")
	e.want(`cd src/t; touch -d '1 year ago' _delta_log/*0[0-9].*; deltafs checkpoint . >&2; ls _delta_log | head -1`, "00000000000000000009.checkpoint.parquet")
}

// Spark's row-based reader takes a variant's two fields by position. A snapshot has them in the other order.
func TestVariantsAreStoredInSparksOrder(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.write("rows.jsonl", `{"v":{"a":1},"s":{"list":[true,null]}}`+"\n"+`{"v":null,"s":null}`+"\n")
	e.sh(`deltafs create src/t --schema 'v variant, s struct<list array<variant>>'
		deltafs append src/t rows.jsonl
		deltafs cat src/t --format parquet > rows.parquet
		deltafs append src/t rows.parquet
		deltafs verify --deep src/t`)
	e.want("deltafs cat src/t --format jsonl", e.sh("cat rows.jsonl rows.jsonl"))
	e.mount()
	got := testkit.Python(t, `
import glob, sys
import pyarrow.parquet as pq
for directory in sys.argv[1:]:
    for path in glob.glob(directory + "/*.parquet"):
        row = pq.read_table(path).to_pylist()[0]
        print(*row["v"], *row["s"]["list"][0], row["s"]["list"][0]["value"].hex())
`, e.src+"/t", e.mnt+"/t/latest")
	const stored, served = "value metadata value metadata 04\n", "metadata value metadata value 04\n"
	if want := stored + stored + served + served; got != want {
		t.Fatalf("got:\n%swant:\n%s", got, want)
	}
}

func TestSparksCharCollationAndTimeZone(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	for name, table := range map[string]string{"char": "char2", "collate": "collate", "la": "generated_partition_la_zone"} {
		must(t, os.CopyFS(filepath.Join(e.src, name), os.DirFS(testkit.Shared(t, "spark", "tables", table))))
	}
	e.mount()

	e.sh(`printf 'id,c\n4,a   \n' > a.csv; cp a.csv mnt/char/incoming/`)
	e.want(`deltafs cat src/char --columns id --where "c = 'a' and length(c) = 4"`, "id", "1", "3", "4")
	e.want(`deltafs cat src/char --columns id,c --where "st.c = 'x '"`, "id,c", "1,a")

	e.sh(`printf 'id,s\n4,B\n' > b.csv; cp b.csv mnt/collate/incoming/`)
	e.want(`cat mnt/collate/latest.csv`, "id,s", "1,a", "2,A", "3,b", "4,B")
	e.wantFailure(`deltafs delete src/collate --where "s <> 'a'"`, "UTF8_LCASE")

	e.sh(`deltafs update src/la --set 'id = 11' --where 'id = 1'; printf 'id,ts\n4,2020-02-01T03:00:00Z\n' > c.csv`)
	e.wantFailure(`cp c.csv mnt/la/incoming/ || { cat mnt/la/rejected/*.error >&2; false; }`, "deltafs.timezone")
	e.sh(`deltafs alter src/la --set deltafs.timezone=America/Los_Angeles; cp c.csv mnt/la/incoming/`)
	e.want(`deltafs cat src/la --columns id,day,h,ym --where 'id > 3' | sort`, "11,2020-01-01,23,2020-01", "4,2020-01-31,19,2020-01", "id,day,h,ym")
}

// As in Spark, no version is older than one before it, whatever its file's time.
func TestEveryWayToATimeFindsTheSameVersion(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.sh(`for n in 0 1 2 3; do printf 'n\n%d\n' $n | deltafs append src/t; touch -d 2024-01-0$((n+1))T00:00Z src/t/_delta_log/*$n.json; done
		touch -d 2024-01-09T00:00Z src/t/_delta_log/*1.json`)
	e.mount()
	e.want(`for day in 2024-01-02 2024-01-06 2024-01-10; do
			echo $(basename $(readlink mnt/t/at/$day)) $(deltafs cat src/t --timestamp $day | tail -n 1)
		done`, "0 0", "0 0", "3 3")
}
