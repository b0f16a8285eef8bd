"""Lets the Go tests drive delta-rs: one JSON request a line, one JSON answer a line."""

import base64
import json
import os
import struct
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder, write_deltalake

Json = dict[str, Any]

COLUMNS = pa.schema([("id", pa.int64()), ("part", pa.string()), ("v", pa.int64())])
Z85_TO_B85 = str.maketrans(
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#",
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~",
)


def operate(table: DeltaTable, op: Json) -> None:
    """Runs an operation from the version that the table has loaded, however old."""
    rows = pa.Table.from_pylist(op.get("rows", []), COLUMNS)
    match op["kind"]:
        case "append":
            write_deltalake(table, rows, mode="append")
        case "overwrite":
            write_deltalake(table, rows, mode="overwrite")
        case "upsert":
            merge = table.merge(rows, "s.id = t.id", source_alias="s", target_alias="t")
            merge.when_matched_update_all().when_not_matched_insert_all().execute()
        case "delete":
            table.delete(op["where"])
        case "update":
            table.update(op["set"], predicate=op["where"])
        case "restore":
            table.restore(op["version"])
        case "optimize":
            table.optimize.compact()
        case "vacuum":
            table.vacuum(dry_run=False)
        case "checkpoint":
            table.create_checkpoint()
        case kind:
            raise ValueError(f"unknown operation {kind}")


def actions(root: Path, version: int, kind: str) -> list[Json]:
    lines = (root / "_delta_log" / f"{version:020}.json").read_text().splitlines()
    return [action[kind] for action in map(json.loads, lines) if kind in action]


def hidden_rows(root: Path, vector: Json | None) -> set[int]:
    """Decodes a small deletion vector in a file: one container, of values or of runs."""
    if not vector:
        return set()
    prefix, code = vector["pathOrInlineDv"][:-20], vector["pathOrInlineDv"][-20:]
    name = uuid.UUID(bytes=base64.b85decode(code.translate(Z85_TO_B85)))
    bitmap = (root / prefix / f"deletion_vector_{name}.bin").read_bytes()[vector["offset"] + 20 :]
    if struct.unpack_from("<H", bitmap)[0] == 12346:
        return set(struct.unpack_from(f"<{vector['cardinality']}H", bitmap, 16))
    runs = struct.unpack_from("<H", bitmap, 9)[0]
    if bitmap[4] == 0:
        return set(struct.unpack_from(f"<{vector['cardinality']}H", bitmap, 9))
    return {first + i for first, more in struct.iter_unpack("<HH", bitmap[11 : 11 + 4 * runs]) for i in range(more + 1)}


def file_rows(root: Path, version: int, action: Json) -> Iterator[Json]:
    """Reads a file by pyarrow. Under column mapping, both the field id and the physical name must match."""
    metadata = next(found[0] for v in range(version, -1, -1) if (found := actions(root, v, "metaData")))
    mapping = {f["name"]: f["metadata"] for f in json.loads(metadata["schemaString"])["fields"] if f["metadata"]}
    names = {m["delta.columnMapping.physicalName"]: name for name, m in mapping.items()}
    data = pq.ParquetFile(root / unquote(action["path"])).read()
    for field in data.schema:
        if (
            field.name in names
            and int(field.metadata[b"PARQUET:field_id"]) != mapping[names[field.name]]["delta.columnMapping.id"]
        ):
            raise ValueError(f"{action['path']} has the wrong field id for {field.name}")
    hidden = hidden_rows(root, action.get("deletionVector"))
    for i, row in enumerate(data.to_pylist()):
        if i not in hidden:
            yield {names.get(key, key): value for key, value in (row | action["partitionValues"]).items()}


def rows_by_pyarrow(root: Path, version: int) -> list[Json]:
    live: dict[str, Json] = {}
    for v in range(version + 1):
        for remove in actions(root, v, "remove"):
            del live[remove["path"]]
        live |= {add["path"]: add for add in actions(root, v, "add")}
    return [row for add in live.values() for row in file_rows(root, version, add)]


def feed_by_pyarrow(root: Path, version: int) -> list[Json]:
    if files := actions(root, version, "cdc"):
        return [row for cdc in files for row in file_rows(root, version, cdc)]
    return [
        row | {"_change_type": change}
        for kind, change, at in (("remove", "delete", version - 1), ("add", "insert", version))
        for action in actions(root, version, kind)
        if action["dataChange"]
        for row in file_rows(root, at, action)
    ]


def feed_needs_vectors(root: Path, version: int) -> bool:
    """delta-rs 1.5 ignores deletion vectors where it derives a feed from adds and removes."""
    files = actions(root, version, "add") + actions(root, version, "remove")
    return not actions(root, version, "cdc") and any(f["dataChange"] and f.get("deletionVector") for f in files)


def answer(request: Json, tables: dict[str, DeltaTable]) -> list[Json]:
    path, version = request["table"], request["version"]
    match request["do"]:
        case "load":
            tables[path] = DeltaTable(path)
        case "operate":
            operate(tables[path], request["op"])
        case "rows":
            query = QueryBuilder().register("t", DeltaTable(path, version=version))
            return list(pa.table(query.execute("select * from t").read_all()).to_pylist())
        case "feed" if feed_needs_vectors(Path(path), version):
            return feed_by_pyarrow(Path(path), version)
        case "feed":
            feed = DeltaTable(path, version=version).load_cdf(starting_version=version, ending_version=version)
            return list(pa.table(feed.read_all()).to_pylist())
        case "rows by pyarrow":
            return rows_by_pyarrow(Path(path), version)
        case "feed by pyarrow":
            return feed_by_pyarrow(Path(path), version)
        case other:
            raise ValueError(f"unknown request {other}")
    return []


def main() -> None:
    tables: dict[str, DeltaTable] = {}
    for line in sys.stdin:
        reply: Json
        try:
            reply = {"rows": answer(json.loads(line), tables)}
        except Exception as error:  # noqa: BLE001 (the test judges it)
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply, default=str), flush=True)
    os._exit(0)  # the peers' thread pools can abort the interpreter while it shuts down


if __name__ == "__main__":
    main()
