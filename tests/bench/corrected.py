"""Benchmarks of first queries over latest/, and of what corrected files cost."""

import time
from collections.abc import Iterator
from pathlib import Path

import data
from pyarrow import parquet
from rig import Mount, Rig, Row, Sample, require_equal

SUMS = "select region, count(*), sum(total), max(note), max(ts) from {} group by all order by all"


def spark_orders(rig: Rig, rows: int) -> Path:
    """Return the orders with INT96 timestamps, as Spark stores them by default."""
    source = data.orders(rig, rows) / "table"

    def make(path: Path) -> None:
        for file in source.glob("*.parquet"):
            spark = {"use_deprecated_int96_timestamps": True, "store_decimal_as_integer": True, "store_schema": False}
            parquet.write_table(parquet.read_table(file), path / file.name, **spark)
        columns = dict(column.split() for column in data.ORDERS_SCHEMA.split(", "))
        data.commit_files(path, columns | {"id": "long", "customer": "integer"})

    return data.cached(rig, f"orders-int96-{rows}", make)


def first_query(rig: Rig, table: Path, sql: str, *flags: str) -> list[Sample]:
    """Time a query in a fresh mount, and on the table's own files."""
    answers = set()

    def query(directory: Path) -> Sample:
        files = f"'{directory}/*.parquet'"
        db, start = data.connect(), time.perf_counter()
        answers.add(str(db.sql(f"select columns(*)::string from ({sql.format(files)})").fetchall()))
        return Sample(time.perf_counter() - start)

    def mounted() -> Sample:
        with rig.mount(table, *flags) as m:
            return query(m.path / "latest")

    samples = rig.alternate(mounted, lambda: query(table), times=3)
    require_equal(len(answers), 1)
    return samples


def first_aggregate(rig: Rig, rows: int = data.ORDERS_ROWS) -> Iterator[Row]:
    table = data.orders(rig, rows) / "table"
    ours, disk = first_query(rig, table, SUMS)
    yield Row("DuckDB's first aggregate over `latest/`", "the files on disk", ours.seconds, disk.seconds, 1.1, 1)
    ours, disk = first_query(rig, table, SUMS, "--read-only")
    yield Row("The same with `--read-only`", "the files on disk", ours.seconds, disk.seconds, 1.1, 1)


def int96(rig: Rig, rows: int = data.ORDERS_ROWS) -> Iterator[Row]:
    table = spark_orders(rig, rows)
    with rig.mount(table) as m:
        require_equal(data.checksum((m.path / "latest").iterdir()), data.table_checksum(data.orders(rig, rows) / "table"))
    for work, sql, target, goal in (
        ("DuckDB's first query of one column of a table with INT96", "select sum(total) from {}", 2, 1.2),
        ("The same, of the INT96 column", "select sum(epoch_us(ts)) from {}", None, None),
    ):
        ours, disk = first_query(rig, table, sql)
        yield Row(work, "the files on disk", ours.seconds, disk.seconds, target, goal)


def long_history(rig: Rig, rows: int, vectors: int) -> Path:
    """Return a table of one file, which each fifth version gives a new deletion vector."""
    source = data.orders(rig, rows) / "table"

    def make(path: Path) -> None:
        rig.deltafs("clone", source, path)
        rig.deltafs("alter", path, "--set", "delta.enableDeletionVectors=true")
        for n in range(5 * vectors):
            if n % 5 == 0:
                rig.deltafs("delete", path, "--where", f"id % 1000 = {n}")
            else:
                rig.deltafs("alter", path, "--set", f"step={n}")

    return data.cached(rig, f"history-{rows}-{vectors}", make)


def megabytes_written(m: Mount) -> float:
    """Return what the daemon has written to files, whether or not they still exist."""
    counts = dict(line.split(": ") for line in Path(f"/proc/{m.pid}/io").read_text().splitlines())
    return int(counts["write_bytes"]) / 1e6


def du(rig: Rig, rows: int = 500_000, vectors: int = 100) -> Iterator[Row]:
    table = long_history(rig, rows, vectors)
    size = sum(file.stat().st_size for file in table.rglob("*") if file.is_file()) / 1e6
    with rig.mount(table) as m:
        m.shell("du -s .")
        written = megabytes_written(m)
    work = f"Written to the cache by `du` over {5 * vectors} versions with {vectors} deletion vectors"
    yield Row(work, "the table", written, size, 2, unit="MB")
