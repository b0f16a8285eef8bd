"""Benchmarks of selections, streams, and the sizes that the log gives."""

import time
from collections.abc import Iterator

import data
from reads import cold_read
from remote import BUCKET, delayed_bucket, fetched_bytes
from rig import Rig, Row, Sample, require_equal

COLUMNS = "id,total,note"
WIDTHS = [8, 13, 40]
HEAD = "test $(cat stream/latest.csv | head | wc -l) = 10"


def select(rig: Rig) -> Iterator[Row]:
    table, out = data.orders(rig) / "table", rig.scratch("out")

    def duckdb() -> Sample:
        db, start = data.connect(), time.perf_counter()
        db.execute(f"copy (select {COLUMNS} from '{table}/*.parquet' where {data.ONE_PERCENT}) to '{out}/theirs.csv'")
        return Sample(time.perf_counter() - start)

    script = f"cat 'select/{COLUMNS}/where/{data.ONE_PERCENT}.csv' > {out}/ours.csv"
    ours, theirs = rig.alternate(lambda: cold_read(rig, table, script), duckdb, times=3)
    require_equal(*(sorted((out / name).read_text().splitlines()) for name in ("ours.csv", "theirs.csv")))
    yield Row("Cold `cat` of three columns of 1% of the orders", "DuckDB", ours.seconds, theirs.seconds, 1, 0.5)


def stream(rig: Rig) -> Iterator[Row]:
    table, small_table = (data.orders(rig, n) / "table" for n in (data.ORDERS_ROWS, data.ORDERS_ROWS // 100))
    large, small = rig.alternate(lambda: cold_read(rig, table, HEAD), lambda: cold_read(rig, small_table, HEAD), times=3)
    yield Row("`head` of `stream/latest.csv` of the orders", "1% of the rows", large.seconds, small.seconds, 1.5)


def s3_stream(rig: Rig) -> Iterator[Row]:
    fetched = []

    def once() -> Sample:
        with rig.mount(f"s3://{BUCKET}") as m:
            sample = m.shell(HEAD)
        fetched.append(fetched_bytes())
        return sample

    def head(rows: int) -> Sample:
        with delayed_bucket(rig, data.orders(rig, rows) / "table"):
            return rig.alternate(once)[0]

    large, small = head(data.ORDERS_ROWS), head(data.ORDERS_ROWS // 100)
    yield Row("`head` of `stream/latest.csv` on S3, 30 ms away", "1% of the rows", large.seconds, small.seconds, 1.5)
    yield Row("The most that it fetched", "the limit", max(fetched) / 2**20, 32, 1, unit="MiB")


def sizes(rig: Rig) -> Iterator[Row]:
    """Ask a table whose data files are gone, so that any read of one fails."""
    table, views = rig.scratch("ours", copy_of=data.orders(rig) / "table"), rig.scratch("out") / "views.toml"
    for file in table.glob("*.parquet"):
        file.unlink()
    views.write_text(f"[fixed]\nformat = 'fixed'\ncolumns = {COLUMNS.split(',')}\nwidths = {WIDTHS}\n")

    def cold(command: str, answer: int) -> Sample:
        with rig.mount(table, "--views", str(views)) as m:
            return m.shell(f"test $({command}) = {answer}")

    size, count, log = rig.alternate(
        lambda: cold("stat -c %s views/fixed/latest.dat", data.ORDERS_ROWS * (sum(WIDTHS) + 1)),
        lambda: cold("cat count", data.ORDERS_ROWS),
        lambda: cold("grep -c nullable schema.json", len(data.ORDERS_COLUMNS)),
        times=3,
    )
    yield Row("Cold `stat` of a fixed-width view, without the data files", "`schema.json`", size.seconds, log.seconds, 1.5)
    yield Row("Cold `cat count`, without the data files", "`schema.json`", count.seconds, log.seconds, 1.5)
