"""What looking, queries and concurrent drops cost, in bytes and requests. S3 is as in remote.py."""

import shutil
import socket
import urllib.request
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import data
import deltalake
import pyarrow
import remote
from pyarrow import parquet
from rig import Mount, Rig, Row, Sample, require_equal, timed

COMPRESSED_ROWS = 40_000_000
TINY_FILES, VERSIONS = 5000, 990
COLUMN_ROWS, COLUMNS = 1_100_000, 12
DROPS = 50
REQUESTS, BYTES_READ = "deltafs_store_requests_total", 'deltafs_store_bytes_total{direction="read"}'


@contextmanager
def counted_mount(rig: Rig, metric: str = REQUESTS, prefix: str = "") -> Iterator[tuple[Mount, Callable[[], int]]]:
    """Mount the bucket and open its table. Also yield what gives a metric's growth since then."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"

    def total() -> int:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{address}/metrics") as answer:
            lines = answer.read().decode().splitlines()
        return sum(int(float(line.split()[-1])) for line in lines if line.startswith(metric))

    with rig.mount(f"s3://{remote.BUCKET}/{prefix}", "--metrics", address) as m:
        m.shell("cat schema.json")
        opening = total()
        yield m, lambda: total() - opening


def listing(rig: Rig) -> Iterator[Row]:
    def make(path: Path) -> None:
        values = pyarrow.repeat(pyarrow.scalar(1234567890), COMPRESSED_ROWS // 40)
        for _ in range(40):
            deltalake.write_deltalake(path, pyarrow.table({name: values for name in "abcde"}), mode="append")

    with rig.mount(data.cached(rig, f"compressed-{COMPRESSED_ROWS}", make)) as m:
        m.shell("ls -l")
        # Each listed file was rendered once, to find its size.
        rendered = sum(file.stat().st_size for file in m.path.iterdir() if file.is_file())
    yield Row(f"Rendered by `ls -l` of {COMPRESSED_ROWS:,} equal rows", "the limit", rendered / 2**20, 64, 1, unit="MiB")


def s3_listing(rig: Rig) -> Iterator[Row]:
    def make(path: Path) -> None:
        data.write_small_files(path, VERSIONS)
        data.commit(path, 0, data.definition(data.SMALL_COLUMNS, []))
        for version, file in enumerate(sorted(path.glob("*.parquet")), 1):
            data.commit(path, version, [data.add(file.name, file.stat().st_size)])

    tables = {
        f"{TINY_FILES:,} tiny files": data.small_files(rig, TINY_FILES),
        f"{VERSIONS} versions": data.cached(rig, f"tiny-versions-{VERSIONS}", make),
    }
    for name, table in tables.items():
        with remote.delayed_bucket(rig, table), counted_mount(rig) as (m, requests):
            m.shell("ls -l")
            count = requests()
        yield Row(f"`ls -l` of an S3 table of {name}", "the limit", count, 100, 1, unit="requests")


def s3_column(rig: Rig) -> Iterator[Row]:
    def make(path: Path) -> None:
        columns = ", ".join(f"(hash(n, {n}) >> 1)::bigint as c{n}" for n in range(COLUMNS))
        data.connect().execute(f"copy (select {columns} from range({COLUMN_ROWS}) r(n)) to '{path}/all.parquet'")
        data.commit_files(path, {f"c{n}": "long" for n in range(COLUMNS)})

    table = data.cached(rig, f"columns-{COLUMN_ROWS}", make)
    footer = parquet.read_metadata(table / "all.parquet")
    chunks = (footer.row_group(n).column(3) for n in range(footer.num_row_groups))
    needed = footer.serialized_size + sum(chunk.total_compressed_size for chunk in chunks)

    def total(directory: Path) -> object:
        return data.connect().sql(f"select sum(c3) from '{directory}/*.parquet'").fetchall()

    with remote.delayed_bucket(rig, table), counted_mount(rig, BYTES_READ) as (m, bytes_read):
        require_equal(total(m.path / "latest"), total(table))
        fetched = bytes_read()
    work = f"Fetched from S3 for DuckDB's sum of one column of {COLUMNS}"
    yield Row(work, "the column and footer", fetched / 1e6, needed / 1e6, 1.5, unit="MB")


def s3_drops(rig: Rig) -> Iterator[Row]:
    files, one, tables = rig.scratch("drops"), rig.scratch("one"), rig.scratch("tables")
    for n in range(DROPS + 1):
        (files / f"{n}.csv").write_text(f"id,note\n{n},x\n")
    shutil.copy(files / "0.csv", one)
    unused = [str(n) for n in range(rig.runs)]
    for name in [*unused, "plain"]:
        shutil.copytree(data.small_files(rig, 1), tables / name)
    rig.deltafs("alter", tables / "plain", "--set", f"delta.checkpointInterval={10 * DROPS}")

    def drop_all(prefix: str) -> tuple[Sample, int]:
        with counted_mount(rig, prefix=prefix) as (m, requests):
            m.shell(f"cp {files}/0.csv incoming/")  # a process's first write tests the store
            before, opening = len(list((m.path / "versions").iterdir())), requests()
            sample = m.shell(f"for n in {{1..{DROPS}}}; do cp {files}/$n.csv incoming/ & done; wait")
            count = requests() - opening
            require_equal(len(list((m.path / "versions").iterdir())), before + DROPS)
        return sample, count

    def put_each() -> Sample:
        """Time the uploads that a directory has beyond one, which leaves out the tool's start."""
        many, single = (timed(rig.root / "s3tool", "upload", uuid.uuid4().hex, source) for source in (files, one))
        return Sample(many.seconds - single.seconds)

    with remote.delayed_bucket(rig, tables):
        ours, theirs = rig.alternate(lambda: drop_all(unused.pop())[0], put_each)
        _, count = drop_all("plain")
    yield Row(f"{DROPS} concurrent small drops on S3, 30 ms away", f"{DROPS} PUTs in a row", ours.seconds, theirs.seconds, 1.5)
    yield Row("Their requests, without checkpoints", "the drops", count, DROPS, 3, unit="requests")
