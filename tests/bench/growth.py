"""Benchmarks of growth: deltafs against itself on a tenth of the work."""

import json
import os
import statistics
import time
from collections.abc import Callable, Iterator

import data
from reads import cold_read
from rig import Rig, Row, Sample, require_equal
from writes import drop

# The allowances cover the spread between two timings of the same work.
LINEAR, FLAT = 10 * 1.2, 1.5


def tenfold(rig: Rig, size: int, job: Callable[[int], Sample]) -> list[Sample]:
    return rig.alternate(lambda: job(size), lambda: job(size // 10))


def rows(rig: Rig) -> Iterator[Row]:
    jobs: dict[str, Callable[[int], Sample]] = {
        "Cold `cat latest.csv`": lambda n: cold_read(rig, data.orders(rig, n) / "table", "cat latest.csv"),
        "`cp orders.csv incoming/`": lambda n: drop(rig, data.orders(rig, n) / "orders.csv"),
    }
    for work, job in jobs.items():
        large, small = tenfold(rig, 2 * data.ORDERS_ROWS, job)
        yield Row(f"{work}, 10 million rows", "1 million", large.seconds, small.seconds, LINEAR)
        yield Row("Its peak memory", "1 million", large.megabytes, small.megabytes, FLAT, unit="MB")


def files(rig: Rig, count: int = 10_000_000) -> Iterator[Row]:
    large, small = tenfold(rig, count, lambda n: rig.time_deltafs("describe", data.many_files(rig, n)))
    yield Row(f"Open {count:,} files", f"{count // 10:,}", large.seconds, small.seconds, LINEAR)
    yield Row("Its peak memory", "the limit", large.megabytes, 1200, 1, unit="MB")
    mounted = cold_read(rig, data.many_files(rig, count), "ls latest latest/partition_col=part_0")
    yield Row("Peak memory of a mount that lists one of their 100 partitions", "the limit", mounted.megabytes, 1200, 1, unit="MB")


def drop_and_list(rig: Rig, count: int = 1_000_000, drops: int = 500) -> Iterator[Row]:
    """Drop a row into one of ten partitions and list it. Every partition starts with 100 files."""

    def milliseconds(files: int) -> list[float]:
        table = rig.scratch("ours", data.many_files(rig, files, partitions=files // 100))
        times = []
        with rig.mount(table) as m:
            m.shell("ls latest")
            for n in range(drops):
                rows = ",".join(data.WIDE_COLUMNS) + f"\npart_{n % 10}" + f",{n}" * 99 + "\n"
                start = time.perf_counter()
                (m.path / "incoming" / f"{n}.csv").write_text(rows)
                listed = os.listdir(m.path / "latest" / f"partition_col=part_{n % 10}")
                times.append(1000 * (time.perf_counter() - start))
                require_equal(len(listed), 101 + n // 10)
        version = max(int(path.stem) for path in (table / "_delta_log").glob("*.json"))
        require_equal(json.loads((table / "_delta_log" / "_last_checkpoint").read_text())["version"], version - version % 10)
        return times

    rounds = [[statistics.quantiles(milliseconds(files), n=100) for files in (count, 1000)] for _ in range(rig.runs)]
    for name, index, target in (("99th percentile", 98, 3.0), ("median", 49, None)):
        large, small = (statistics.median(cuts[index] for cuts in side) for side in zip(*rounds, strict=True))
        yield Row(f"A drop, then `ls` of its partition, {count:,} files: {name}", "1,000", large, small, target, unit="ms")


def versions(rig: Rig) -> Iterator[Row]:
    large, small = tenfold(
        rig, 100_000, lambda n: cold_read(rig, data.many_versions(rig, n), f"ls versions versions/{n // 2} latest")
    )
    yield Row("Replay and list 100,000 versions", "10,000", large.seconds, small.seconds, LINEAR)


def tables(rig: Rig) -> Iterator[Row]:
    def mount(count: int) -> Sample:
        with rig.mount(data.many_tables(rig, count)) as m:
            return Sample(m.seconds_to_ready)

    large, small = tenfold(rig, 1000, mount)
    yield Row("Mount 1,000 tables", "100", large.seconds, small.seconds, FLAT)
    large, small = tenfold(rig, 1000, lambda n: cold_read(rig, data.many_tables(rig, n), "cat */latest.csv"))
    yield Row("Read 1,000 tables", "100", large.seconds, small.seconds, LINEAR)


def commits(rig: Rig) -> Iterator[Row]:
    """Alternate drops into a short and a long table. The medians leave out the commits that write a checkpoint."""
    source = rig.scratch("ours")
    for name in ("short", "long"):
        rig.deltafs("create", source / name, "--schema", "id long", "--property", "delta.checkpointInterval=100")
    with rig.mount(source) as m:

        def commit(table: str, n: int) -> float:
            start = time.perf_counter()
            (m.path / table / "incoming" / f"{n}.csv").write_text(f"id\n{n}\n")
            return time.perf_counter() - start

        for n in range(10_000):
            commit("long", n)
        pairs = [(commit("long", 10_000 + n), commit("short", n)) for n in range(200)]
    late, early = (1000 * statistics.median(times) for times in zip(*pairs, strict=True))
    yield Row("Commit 10,000", "commit 100", late, early, FLAT, unit="ms")


def idle(rig: Rig) -> Iterator[Row]:
    with rig.mount(data.many_files(rig, 300_000)) as m:
        m.shell("ls -f latest")
        busy = m.megabytes("RssAnon")
        time.sleep(100)
        yield Row("Memory after 100 s idle, 300,000 files", "while in use", m.megabytes("RssAnon"), busy, 0.25, unit="MB")
