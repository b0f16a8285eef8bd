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
