"""The benchmark of a log in incoming/lines/."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rig import Rig, Row, require_equal

RATE = 100_000
SECONDS = 60
LINES_PER_WRITE = 100


def megabytes_in(directory: Path) -> float:
    total = 0
    for parent, _, names in os.walk(directory):
        for name in names:
            with suppress(FileNotFoundError):  # it has just committed
                total += Path(parent, name).stat().st_size
    return total / 1e6


def log(rig: Rig) -> Iterator[Row]:
    """Write JSON lines at a steady rate, and hold the peaks of the second half against those of the first."""
    table = rig.scratch("ours")
    rig.deltafs("create", table, "--schema", "id long, at timestamp, level string, message string")
    memory, state = [], []
    with rig.mount(table) as m, (m.path / "incoming" / "lines" / "app.log").open("ab", buffering=0) as file:
        start = time.perf_counter()
        for first in range(0, RATE * SECONDS, LINES_PER_WRITE):
            time.sleep(max(0.0, start + first / RATE - time.perf_counter()))
            line = b'{"id":%d,"at":"2024-03-01T12:00:00Z","level":"info","message":"request %d served"}\n'
            file.write(b"".join(line % (n, n) for n in range(first, first + LINES_PER_WRITE)))
            if first % (RATE // 20) == 0:
                memory.append(m.megabytes("VmRSS"))
                state.append(megabytes_in(rig.root / "scratch" / "state"))
        m.shell("sync .")
        seconds = time.perf_counter() - start
        m.shell(f"test $(wc -l < latest.jsonl) = {RATE * SECONDS}")
    require_equal(megabytes_in(rig.root / "scratch" / "state") < 0.001, True)
    half = len(memory) // 2
    yield Row(f"Log {RATE:,} lines a second into `lines/`", "the writer's pace", seconds, SECONDS, 1.05)
    yield Row("Its peak memory, in the second half", "the first half", max(memory[half:]), max(memory[:half]), 1.25, unit="MB")
    yield Row("Its state directory, in the second half", "the first half", max(state[half:]), max(state[:half]), 1.25, unit="MB")
