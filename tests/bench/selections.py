"""Benchmarks of selections and streams."""

import time
from collections.abc import Iterator

import data
from reads import cold_read
from remote import BUCKET, delayed_bucket
from rig import Rig, Row, Sample, require_equal

COLUMNS = "id,total,note"
HEAD = "cat stream/latest.csv | head"


def select(rig: Rig, rows: int = data.ORDERS_ROWS) -> Iterator[Row]:
    table, out = data.orders(rig, rows) / "table", rig.scratch("out")

    def duckdb() -> Sample:
        db, start = data.connect(), time.perf_counter()
        db.execute(f"copy (select {COLUMNS} from '{table}/*.parquet' where {data.ONE_PERCENT}) to '{out}/theirs.csv'")
        return Sample(time.perf_counter() - start)

    script = f"cat 'select/{COLUMNS}/where/{data.ONE_PERCENT}.csv' > {out}/ours.csv"
    ours, theirs = rig.alternate(lambda: cold_read(rig, table, script), duckdb)
    require_equal(*(sorted((out / name).read_text().splitlines()) for name in ("ours.csv", "theirs.csv")))
    yield Row("Cold `cat` of three columns of 1% of the orders", "DuckDB", ours.seconds, theirs.seconds, 1, 0.5)


def stream(rig: Rig, rows: int = data.ORDERS_ROWS) -> Iterator[Row]:
    table, small_table = (data.orders(rig, n) / "table" for n in (rows, rows // 100))
    large, small = rig.alternate(lambda: cold_read(rig, table, HEAD), lambda: cold_read(rig, small_table, HEAD))
    yield Row("`head` of `stream/latest.csv` of the orders", "1% of the rows", large.seconds, small.seconds, 1.5)


def s3_stream(rig: Rig, rows: int = data.ORDERS_ROWS) -> Iterator[Row]:
    def head(n: int) -> Sample:
        def once() -> Sample:
            with rig.mount(f"s3://{BUCKET}") as m:
                return m.shell(HEAD)

        with delayed_bucket(rig, data.orders(rig, n) / "table"):
            return rig.alternate(once)[0]

    yield Row("`head` of `stream/latest.csv` on S3", "1% of the rows", head(rows).seconds, head(rows // 100).seconds, 1.5)
