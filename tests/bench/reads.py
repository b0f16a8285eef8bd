"""Benchmarks of reading."""

import json
import time
from collections.abc import Iterator
from pathlib import Path

import data
from rig import Rig, Row, Sample, output, require_equal, shell, timed


def digest(directory: Path) -> str:
    return output("bash", "-c", f"cat {directory}/*.parquet | cksum")


def read_through(directory: Path) -> Sample:
    return timed("dd", f"if={next(directory.glob('*.parquet'))}", "of=/dev/null", "bs=1M", "status=none")


def passthrough(rig: Rig) -> Iterator[Row]:
    table = data.gibibyte(rig)
    with rig.mount(table) as m:
        require_equal(digest(m.path / "latest"), digest(table))
        ours, disk = rig.alternate(lambda: read_through(m.path / "latest"), lambda: read_through(table), times=3)
    yield Row("Read a 1 GiB data file", "the file on disk", ours.seconds, disk.seconds, 1 / 0.9, 1)


def fallback(rig: Rig) -> Iterator[Row]:
    table = data.gibibyte(rig)
    want = digest(table)

    def ours(reads: int) -> Sample:
        with rig.mount(table, "--no-passthrough") as m:
            samples = [read_through(m.path / "latest") for _ in range(reads)]
            require_equal(digest(m.path / "latest"), want)
        return samples[-1]

    def theirs(reads: int) -> Sample:
        with rig.bindfs(table) as m:
            return [read_through(m.path) for _ in range(reads)][-1]

    first, their_first, second, their_second = rig.alternate(
        lambda: ours(1), lambda: theirs(1), lambda: ours(2), lambda: theirs(2)
    )
    yield Row("The same without passthrough, first read", "bindfs", first.seconds, their_first.seconds, 1, 0.5)
    yield Row("The same without passthrough, second read", "bindfs", second.seconds, their_second.seconds, 1, 0.5)


def aggregate(rig: Rig) -> Iterator[Row]:
    table = data.orders(rig) / "table"
    answers = set()

    def query(directory: Path) -> Sample:
        db, start = data.connect(), time.perf_counter()
        sums = f"select region, count(*), sum(total), max(note), max(ts) from '{directory}/*.parquet' group by all order by all"
        answers.add(str(db.sql(f"select columns(*)::string from ({sums})").fetchall()))
        return Sample(time.perf_counter() - start)

    with rig.mount(table) as m:
        ours, disk = rig.alternate(lambda: query(m.path / "latest"), lambda: query(table), times=5)
    require_equal(len(answers), 1)
    yield Row("DuckDB aggregate over `latest/`", "the files on disk", ours.seconds, disk.seconds, 1.1, 1)


def small_files(rig: Rig) -> Iterator[Row]:
    table = data.small_files(rig, 5000)

    def walk(directory: Path) -> Sample:
        return shell(f"cd {directory}; ls -l; cat *.parquet")

    with rig.mount(table) as m, rig.bindfs(table) as b:
        require_equal(digest(m.path / "latest"), digest(b.path))
        ours, bindfs, disk = rig.alternate(lambda: walk(m.path / "latest"), lambda: walk(b.path), lambda: walk(table), times=3)
    yield Row("`ls -l` and `cat` of 5,000 small files, repeated", "bindfs", ours.seconds, bindfs.seconds, 1)
    yield Row("The same", "the files on disk", ours.seconds, disk.seconds, None, 1.5)


def open_log(rig: Rig) -> Iterator[Row]:
    def compare(form: str, table: Path) -> Iterator[Row]:
        described = json.loads(rig.deltafs("describe", table))
        their_files = rig.peer("timed", "on_table", "files", table)[1].count(".parquet")
        require_equal(described["files"], their_files)
        ours, theirs = rig.alternate(
            lambda: rig.time_deltafs("describe", table), lambda: rig.peer("timed", "on_table", "version", table)[0]
        )
        yield Row(f"Open 300,000 files from {form}", "delta-rs", ours.seconds, theirs.seconds, 0.5, 0.25)
        yield Row("Its peak memory", "the limit", ours.megabytes, 150, 1, unit="MB")

    yield from compare("JSON", data.many_files(rig, 300_000))
    yield from compare("a checkpoint", data.many_files(rig, 300_000, checkpoint=True))


def cold_read(rig: Rig, table: Path, script: str) -> Sample:
    with rig.mount(table) as m:
        return m.shell(script)


def csv_out(rig: Rig) -> Iterator[Row]:
    table, out = data.orders(rig) / "table", rig.scratch("out")
    four = cold_read(rig, table, f"for n in 1 2 3; do cat latest.csv & done; cat latest.csv > {out}/ours.csv; wait")
    rig.peer("newest", "render_csv", table, out / "theirs.csv")
    require_equal(data.checksum([out / "ours.csv"]), data.checksum([out / "theirs.csv"]))
    rig.scratch("out")
    ours, theirs = rig.alternate(
        lambda: cold_read(rig, table, "cat latest.csv"), lambda: rig.peer("newest", "render_csv", table, "/dev/null")[0]
    )
    yield Row("Cold `cat latest.csv` of the orders", "Polars", ours.seconds, theirs.seconds, 0.4, 0.25)
    yield Row("Peak memory with four such readers", "the limit", four.megabytes, 256, 1, unit="MB")


def vectors(rig: Rig) -> Iterator[Row]:
    table, plain = data.orders_with_vectors(rig), data.orders(rig) / "table"
    ours, theirs = rig.alternate(
        lambda: cold_read(rig, table, "cat latest/*.parquet"),
        lambda: rig.peer("newest", "filter_files", plain, data.ONE_PERCENT, rig.scratch("out"))[0],
    )
    with rig.mount(table) as m:
        require_equal(data.checksum((m.path / "latest").iterdir()), data.checksum((rig.root / "scratch" / "out").iterdir()))
    yield Row("Cold read with deletion vectors in every file", "Polars", ours.seconds, theirs.seconds, 0.5, 0.33)
