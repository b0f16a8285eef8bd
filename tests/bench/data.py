"""The benchmarks' data, generated once from fixed seeds, and checksums of rows."""

import json
import random
import shutil
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path

import deltalake
import duckdb
import pyarrow
from pyarrow import parquet
from rig import Rig

ORDERS_ROWS = 5_000_000
ORDERS_COLUMNS = {
    "id bigint": "n",
    "customer int": "hash(n, 'customer') % 100000",
    "price double": "hash(n, 'price') % 1000000 / 100",
    "total decimal(12,2)": "(hash(n, 'total') % 100000000)::bigint * 0.01",
    "region string": "list_extract(['north', 'south', 'east', 'west'], (hash(n, 'region') % 4 + 1)::int)",
    "note string": "concat(if(hash(n, 'note') % 20 = 0, 'rush, ', ''), md5(n::string))",
    "day date": "date '2020-01-01' + (hash(n, 'day') % 2000)::int",
    "ts timestamptz": "make_timestamp(1577836800000000 + (hash(n, 'ts') % 170000000000000)::bigint)",
    "paid boolean": "hash(n, 'paid') % 2 = 0",
}
ORDERS_SCHEMA = ", ".join(ORDERS_COLUMNS).replace("timestamptz", "timestamp")
ONE_PERCENT = "customer < 1000"
SMALL_COLUMNS = {"id": "long", "note": "string"}

Action = dict[str, object]


def connect() -> duckdb.DuckDBPyConnection:
    db = duckdb.connect()
    db.execute("set TimeZone = 'UTC'; set enable_progress_bar = false")
    return db


def read_orders(files: Iterable[Path | str]) -> str:
    """Return DuckDB's SQL for CSV files of orders."""
    types = dict(column.split() for column in ORDERS_COLUMNS)
    return f"read_csv({[str(file) for file in files]}, header = true, columns = {types})"


def checksum(files: Iterable[Path]) -> object:
    """Return the count and a sum of hashes of the rows in Parquet files, or in CSV files of orders."""
    names = [str(file) for file in files]
    source = read_orders(names) if names[0].endswith("csv") else f"read_parquet({names})"
    return connect().sql(f"select count(*), sum(hash(t::string)) from {source} t").fetchall()


def table_checksum(table: Path) -> object:
    return checksum(Path(uri) for uri in deltalake.DeltaTable(table).file_uris())


def cached(rig: Rig, name: str, make: Callable[[Path], object]) -> Path:
    path = rig.root / "data" / name
    if not path.exists():
        unfinished = rig.scratch("unfinished")
        make(unfinished)
        path.parent.mkdir(exist_ok=True)
        unfinished.rename(path)
    return path


def orders(rig: Rig, rows: int = ORDERS_ROWS) -> Path:
    """Return a directory with orders.csv, orders.parquet and table/, which has a file for each 500,000 rows."""

    def make(path: Path) -> None:
        db = connect()
        db.execute(f"create table orders ({', '.join(ORDERS_COLUMNS)})")
        db.execute(f"insert into orders select {', '.join(ORDERS_COLUMNS.values())} from range({rows}) r(n)")
        db.execute(f"copy orders to '{path}/orders.csv'; copy orders to '{path}/orders.parquet'")
        for first in range(0, rows, 500_000):
            part = db.sql(f"from orders limit 500000 offset {first}").to_arrow_table()
            deltalake.write_deltalake(path / "table", part, mode="append")

    return cached(rig, f"orders-{rows}", make)


def orders_for_timed_peer(rig: Rig) -> Path:
    """Return the orders table as the timed delta-rs writes it, since that cannot delete from the newest one's files."""
    parts = sorted((orders(rig) / "table").glob("*.parquet"))
    return cached(rig, "orders-timed", lambda path: [rig.peer("timed", "load", part, path) for part in parts])


def orders_with_vectors(rig: Rig) -> Path:
    source = orders(rig) / "table"

    def make(path: Path) -> None:
        shutil.copytree(source, path, dirs_exist_ok=True)
        rig.deltafs("alter", path, "--set", "delta.enableDeletionVectors=true")
        rig.deltafs("delete", path, "--where", ONE_PERCENT)

    return cached(rig, "vectors", make)


def definition(columns: dict[str, str], partitions: list[str]) -> list[Action]:
    fields = [{"name": name, "type": kind, "nullable": True, "metadata": {}} for name, kind in columns.items()]
    metadata = {
        "id": str(uuid.uuid4()),
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps({"type": "struct", "fields": fields}),
        "partitionColumns": partitions,
        "configuration": {},
        "createdTime": 1,
    }
    return [{"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}, {"metaData": metadata}]


def add(path: str, size: int, **partitions: str) -> Action:
    return {
        "add": {"path": path, "partitionValues": partitions, "size": size, "modificationTime": 1234567890, "dataChange": True}
    }


def commit(table: Path, version: int, actions: Iterable[Action]) -> None:
    (table / "_delta_log").mkdir(parents=True, exist_ok=True)
    lines = (json.dumps(action, separators=(",", ":")) + "\n" for action in actions)
    (table / "_delta_log" / f"{version:020}.json").write_text("".join(lines))


def commit_files(table: Path, columns: dict[str, str]) -> None:
    """Make a table of the Parquet files in a directory."""
    adds = [add(file.name, file.stat().st_size) for file in sorted(table.glob("*.parquet"))]
    commit(table, 0, definition(columns, []) + adds)


def gibibyte(rig: Rig) -> Path:
    def make(path: Path) -> None:
        source = random.Random(0)
        schema = pyarrow.schema({"blob": pyarrow.binary()})
        with parquet.ParquetWriter(path / "big.parquet", schema, compression="none", use_dictionary=False) as writer:
            for _ in range(16):
                writer.write_table(pyarrow.table({"blob": [source.randbytes(1 << 16) for _ in range(1 << 10)]}))
        commit_files(path, {"blob": "binary"})

    return cached(rig, "gibibyte", make)


def write_small_files(path: Path, files: int) -> None:
    path.mkdir(exist_ok=True)
    for n in range(files):
        ids = range(100 * n, 100 * n + 100)
        parquet.write_table(pyarrow.table({"id": ids, "note": [f"note {i}" for i in ids]}), path / f"part-{n:05}.parquet")
    commit_files(path, SMALL_COLUMNS)


def small_files(rig: Rig, files: int) -> Path:
    """Return a table whose files have 100 rows each."""
    return cached(rig, f"small-{files}", lambda path: write_small_files(path, files))


def many_tables(rig: Rig, tables: int) -> Path:
    def make(path: Path) -> None:
        for n in range(tables):
            write_small_files(path / f"t{n}", 1)

    return cached(rig, f"tables-{tables}", make)


WIDE_COLUMNS = {"partition_col": "string"} | {f"col_{n}": "long" for n in range(99)}


def many_files(rig: Rig, files: int, checkpoint: bool = False, partitions: int = 100) -> Path:
    """Return the log, without data or statistics, of a table with 100 columns, and 100,000 files to a commit."""

    def make(path: Path) -> None:
        commit(path, 0, definition(WIDE_COLUMNS, ["partition_col"]))
        for version, first in enumerate(range(0, files, 100_000), 1):
            parts = ((n, f"part_{n % partitions}") for n in range(first, min(first + 100_000, files)))
            commit(path, version, (add(f"{part}/file_{n}.parquet", 1 << 20, partition_col=part) for n, part in parts))
        if checkpoint:
            rig.peer("timed", "on_table", "create_checkpoint", path)

    return cached(rig, f"files-{files}-in-{partitions}{'-checkpoint' * checkpoint}", make)


def many_versions(rig: Rig, versions: int) -> Path:
    """Return a log, without data, that adds a file in each version. No checkpoint covers it."""

    def make(path: Path) -> None:
        commit(path, 0, definition(SMALL_COLUMNS, []))
        for version in range(1, versions):
            commit(path, version, [add(f"{version}.parquet", 1000)])

    return cached(rig, f"versions-{versions}", make)
