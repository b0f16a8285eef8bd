"""Benchmarks of memory: the mount's budget under a crowd, files of many columns, and long reads."""

import os
import random
import resource
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import data
import deltalake
import pyarrow
from pyarrow import parquet
from rig import TIMEOUT, Rig, Row, require_equal

BUDGET_MEGABYTES = (1 << 30) / 1e6


def crowd(rig: Rig, work: str, source: Path, script: str) -> Row:
    """Run a script in every table at once. Each must succeed."""
    with rig.mount(source) as m:
        peak = m.shell(f"ls | xargs -P 0 -I TABLE bash -ec 'cd TABLE; {script}'").megabytes
    return Row(f"Peak memory: {work}", "`--memory`", peak, BUDGET_MEGABYTES, 1.25, unit="MB")


def copies(rig: Rig, table: Path, count: int) -> Path:
    source = rig.scratch("ours")
    for n in range(count):
        subprocess.run(["cp", "-al", table, source / f"t{n}"], check=True)
    return source


def crowd_of_drops(rig: Rig, work: str, file: Path, rows: int, count: int, *definition: str) -> Row:
    empty = rig.scratch("empty")
    rig.deltafs("create", empty, *definition)
    source = copies(rig, empty, count)
    row = crowd(rig, f"{count} drops {work}", source, f"cp {file} incoming/; test -e versions/1")
    for table in source.iterdir():
        require_equal(sum(parquet.read_metadata(uri).num_rows for uri in deltalake.DeltaTable(table).file_uris()), rows)
    return row


def partitioned_drops(rig: Rig, count: int = 64) -> Iterator[Row]:
    rows = 180_000
    definition = ["--schema", data.ORDERS_SCHEMA, "--partition-by", "region"]
    yield crowd_of_drops(rig, "of 20 MB into partitioned tables", data.orders(rig, rows) / "orders.csv", rows, count, *definition)


def long_strings(rig: Rig, count: int = 16) -> Iterator[Row]:
    def make(path: Path) -> None:
        source = random.Random(0)
        (path / "long.csv").write_text("id,note\n" + "".join(f"{n},{source.randbytes(15 << 20).hex()}\n" for n in range(3)))

    file = data.cached(rig, "long-strings", make) / "long.csv"
    yield crowd_of_drops(rig, "with 30 MiB strings", file, 3, count, "--schema", "id long, note string")


def wide_tables(rig: Rig, count: int = 64) -> Iterator[Row]:
    def make(path: Path) -> None:
        source, rows = random.Random(0), 2000
        columns = {
            f"c{n}": pyarrow.Array.from_buffers(pyarrow.int64(), rows, [None, pyarrow.py_buffer(source.randbytes(8 * rows))])
            for n in range(2000)
        }
        parquet.write_table(pyarrow.table(columns), path / "wide.parquet")
        data.commit_files(path, dict.fromkeys(columns, "long"))

    table = data.cached(rig, "wide", make)
    for readers, command in ((count, "head latest.csv"), (count // 2, "stat latest.parquet")):
        yield crowd(rig, f"{readers} `{command}` on 2,000 columns", copies(rig, table, readers), command)


def distinct_keys(rig: Rig) -> Iterator[Row]:
    """Load, or see refused, a file with a new key in each row."""
    file, peak = rig.scratch("keys") / "keys.jsonl", rig.scratch("peak") / "kilobytes"
    file.write_text("".join(f'{{"k{n}":1}}\n' for n in range(16_000)))
    command: list[str | Path] = ["time", "-q", "-f", "%M", "-o", peak, rig.root / "deltafs", "append", rig.scratch("ours"), file]
    before = cpu_of_children()
    outcome = subprocess.run(command, check=False, text=True, capture_output=True, timeout=TIMEOUT)
    if outcome.returncode and "the limit of" not in outcome.stderr:
        raise AssertionError(outcome.stderr)
    yield Row("CPU time for JSONL with 16,000 distinct keys", "the limit", cpu_of_children() - before, 1, 1)
    yield Row("Its peak memory", "the limit", int(peak.read_text()) * 1024 / 1e6, 100, 1, unit="MB")


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def long_read(rig: Rig, files: int = 200) -> Iterator[Row]:
    """Read tables of links to one file of 500,000 orders, through a cache that holds neither."""
    one = data.orders(rig, 500_000) / "table"
    (file,) = one.glob("*.parquet")
    definition = [line for line in next(one.glob("_delta_log/*.json")).read_text().splitlines() if '{"add"' not in line]

    def peak(count: int) -> float:
        table = rig.scratch("ours")
        for n in range(count):
            os.link(file, table / f"{n}.parquet")
        data.commit(table, 1, (data.add(f"{n}.parquet", file.stat().st_size) for n in range(count)))
        (table / "_delta_log" / f"{0:020}.json").write_text("\n".join(definition))
        with rig.mount(table, "--cache-size=1G") as m:
            return m.shell("cat latest.csv").megabytes

    large, small = peak(files), peak(files // 10)
    work = f"Peak memory: `cat latest.csv`, {files // 2} million rows"
    yield Row(work, f"{files // 20} million", large, small, 1.15, unit="MB")


CASES: list[Callable[[Rig], Iterator[Row]]] = [partitioned_drops, long_strings, wide_tables, distinct_keys, long_read]
