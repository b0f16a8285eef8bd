"""Benchmarks of growth: deltafs against itself on a tenth of the work."""

import statistics
import time
from collections.abc import Callable, Iterator

import data
from reads import cold_read
from rig import Rig, Row, Sample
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


def files(rig: Rig) -> Iterator[Row]:
    large, small = tenfold(rig, 3_000_000, lambda n: rig.time_deltafs("describe", data.many_files(rig, n)))
    yield Row("Open 3,000,000 files", "300,000", large.seconds, small.seconds, LINEAR)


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
