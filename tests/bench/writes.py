"""Benchmarks of writing."""

import time
from collections.abc import Iterator
from pathlib import Path

import data
from rig import Rig, Row, Sample, require_equal


def drop(rig: Rig, file: Path, schema: str | None = data.ORDERS_SCHEMA) -> Sample:
    """Time cp into a new table, whose types are inferred if there is no schema."""
    table = rig.scratch("ours")
    if schema:
        rig.deltafs("create", table, "--schema", schema)
    with rig.mount(table) as m:
        return m.shell(f"cp {file} incoming/")


def results(rig: Rig) -> list[Path]:
    """Return the tables that deltafs and the peer last wrote, which must hold the same rows."""
    tables = [rig.root / "scratch" / name for name in ("ours", "theirs")]
    require_equal(*map(data.table_checksum, tables))
    return tables


def load(rig: Rig, name: str, limits: tuple[float, float], creating: tuple[float, float]) -> Iterator[Row]:
    """Take a target and a goal for a table that exists, and for one whose types are inferred."""
    file = data.orders(rig) / name
    inferred, ours, theirs = rig.alternate(
        lambda: drop(rig, file, None), lambda: drop(rig, file), lambda: rig.peer("timed", "load", file, rig.scratch("theirs"))[0]
    )
    our_size, their_size = (sum(f.stat().st_size for f in table.glob("*.parquet")) / 1e6 for table in results(rig))
    yield Row(f"`cp {name} incoming/`", "pyarrow and delta-rs", ours.seconds, theirs.seconds, *limits)
    yield Row("The same, creating the table", "pyarrow and delta-rs", inferred.seconds, theirs.seconds, *creating)
    yield Row("Its peak memory", "the limit", max(ours.megabytes, inferred.megabytes), 256, 1, unit="MB")
    yield Row("The size of its output", "delta-rs", our_size, their_size, 1.15, unit="MB")


def csv_in(rig: Rig) -> Iterator[Row]:
    return load(rig, "orders.csv", (0.3, 0.2), (0.5, 0.3))


def csv_in_fewer(rig: Rig, rows: int = 1_500_000) -> Iterator[Row]:
    file = data.orders(rig, rows) / "orders.csv"
    ours, theirs = rig.alternate(lambda: drop(rig, file), lambda: rig.peer("timed", "load", file, rig.scratch("theirs"))[0])
    results(rig)
    yield Row(f"`cp orders.csv incoming/`, {rows:,} rows", "pyarrow and delta-rs", ours.seconds, theirs.seconds, 0.3, 0.2)


def csv_in_plain(rig: Rig, rows: int = data.ORDERS_ROWS) -> Iterator[Row]:
    """Compare with making one Parquet file, which has no log and is not synced."""
    file = data.orders(rig, rows) / "orders.csv"

    def duckdb() -> Sample:
        db, out = data.connect(), rig.scratch("theirs") / "orders.parquet"
        start = time.perf_counter()
        db.execute(f"copy (from {data.read_orders([file])}) to '{out}'")
        return Sample(time.perf_counter() - start)

    ours, theirs = rig.alternate(lambda: drop(rig, file), duckdb)
    scratch = rig.root / "scratch"
    require_equal(data.table_checksum(scratch / "ours"), data.checksum([scratch / "theirs" / "orders.parquet"]))
    yield Row("`cp orders.csv incoming/`", "DuckDB's `COPY` to plain Parquet", ours.seconds, theirs.seconds, 0.6, 0.4)


def parquet_in(rig: Rig) -> Iterator[Row]:
    return load(rig, "orders.parquet", (0.5, 0.25), (0.5, 0.25))


def small_drops(rig: Rig) -> Iterator[Row]:
    start, files = data.small_files(rig, 1), rig.scratch("drops")
    for n in range(200):
        (files / f"{n}.csv").write_text(f"id,note\n{n},x\n")

    def drop_each() -> Sample:
        with rig.mount(rig.scratch("ours", start)) as m:
            return m.shell(f"for file in {files}/*; do cp $file incoming/; done")

    ours, theirs = rig.alternate(drop_each, lambda: rig.peer("timed", "append_rows", rig.scratch("theirs", start), "200")[0])
    results(rig)
    yield Row("200 small drops by `cp`, each durable", "delta-rs, unsynced", ours.seconds, theirs.seconds, 0.4, 0.33)


def delete(rig: Rig) -> Iterator[Row]:
    table = data.orders_for_timed_peer(rig)
    ours, theirs = rig.alternate(
        lambda: rig.time_deltafs("delete", rig.scratch("ours", table), "--where", data.ONE_PERCENT),
        lambda: rig.peer("timed", "on_table", "delete", rig.scratch("theirs", table), data.ONE_PERCENT)[0],
    )
    results(rig)
    yield Row("Delete 1% of the orders, from every file", "delta-rs", ours.seconds, theirs.seconds, 1, 0.5)


def optimize(rig: Rig) -> Iterator[Row]:
    table = data.small_files(rig, 1000)
    ours, theirs = rig.alternate(
        lambda: rig.time_deltafs("optimize", rig.scratch("ours", table)),
        lambda: rig.peer("timed", "on_table", "compact", rig.scratch("theirs", table))[0],
    )
    results(rig)
    yield Row("`optimize` of 1,000 small files", "delta-rs", ours.seconds, theirs.seconds, 1, 0.5)
