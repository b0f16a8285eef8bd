"""Do one job with a peer. Print its seconds, without Python's start-up and imports, and its answer."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

Work = Callable[[], object]


def render_csv(table: str, target: str) -> Work:
    import polars

    return lambda: polars.scan_parquet(f"{table}/*.parquet").sink_csv(target)


def filter_files(table: str, condition: str, target: str) -> Work:
    import polars

    def work() -> None:
        keep = ~polars.sql_expr(condition)
        sinks = [
            polars.scan_parquet(file).filter(keep).sink_parquet(Path(target, file.name), compression="snappy", lazy=True)
            for file in Path(table).glob("*.parquet")
        ]
        polars.collect_all(sinks)

    return work


def load(file: str, table: str) -> Work:
    import deltalake
    import pyarrow
    from pyarrow import csv, parquet

    def work() -> None:
        if file.endswith(".csv"):
            exact = {"customer": pyarrow.int32(), "total": pyarrow.decimal128(12, 2), "ts": pyarrow.timestamp("us", "UTC")}
            rows = csv.read_csv(file, convert_options=csv.ConvertOptions(column_types=exact))
        else:
            rows = parquet.read_table(file)
        deltalake.write_deltalake(table, rows, mode="append")

    return work


def append_rows(table: str, count: str) -> Work:
    import deltalake
    import pyarrow

    opened = deltalake.DeltaTable(table)

    def work() -> None:
        for n in range(int(count)):
            deltalake.write_deltalake(opened, pyarrow.table({"id": [n], "note": ["x"]}), mode="append")

    return work


def on_table(method: str, table: str, *args: str) -> Work:
    import deltalake

    def work() -> object:
        opened = deltalake.DeltaTable(table)
        return getattr(opened.optimize if method == "compact" else opened, method)(*args)

    return work


if __name__ == "__main__":
    jobs: list[Callable[..., Work]] = [render_csv, filter_files, load, append_rows, on_table]
    prepared = next(job for job in jobs if job.__name__ == sys.argv[1])(*sys.argv[2:])
    start = time.perf_counter()
    answer = prepared()
    print(time.perf_counter() - start, answer, flush=True)
    os._exit(0)  # the peers' thread pools can abort an orderly exit
