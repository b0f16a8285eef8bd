"""The benchmark of `tail -f` on a growing file of changes."""

import ctypes
import json
import os
import struct
import time
from collections.abc import Iterator
from pathlib import Path

import data
import pyarrow
from pyarrow import parquet
from remote import running
from rig import Rig, Row, require_equal

IN_ACCESS = 1
EVENT = struct.Struct("iIII")  # an inotify event, without its name
COMMITS = 20


def watch_reads(*directories: Path) -> int:
    """Return an inotify descriptor that reports each read of a file in the directories."""
    libc = ctypes.CDLL(None, use_errno=True)
    watcher: int = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
    if watcher < 0 or any(libc.inotify_add_watch(watcher, bytes(path), IN_ACCESS) < 0 for path in directories):
        raise OSError(ctypes.get_errno(), "inotify")
    return watcher


def files_read(watcher: int) -> set[bytes]:
    """Return the names of the files that were read since the last call."""
    names: set[bytes] = set()
    while True:
        try:
            events = os.read(watcher, 1 << 16)
        except BlockingIOError:
            return names
        while events:
            _, mask, _, length = EVENT.unpack_from(events)
            if mask == IN_ACCESS:  # a listing also has IN_ISDIR
                names.add(events[EVENT.size : EVENT.size + length].rstrip(b"\0"))
            events = events[EVENT.size + length :]


def append(table: Path, staging: Path, version: int) -> None:
    """Commit one row as another writer would, reading nothing."""
    file = table / f"{version}.parquet"
    parquet.write_table(pyarrow.table({"id": [version], "note": ["new"]}), file)
    data.commit(staging, version, [data.add(file.name, file.stat().st_size)])
    name = f"_delta_log/{version:020}.json"
    (staging / name).rename(table / name)


def follow(rig: Rig, versions: int = 10_000) -> Iterator[Row]:
    table, staging = rig.scratch("ours", copy_of=data.many_versions(rig, versions)), rig.scratch("staging")
    read = 0
    with rig.mount(table, "--refresh=50ms") as m:
        path = (m.path / "changes" / "follow.jsonl").resolve(strict=True)
        watcher = watch_reads(table, table / "_delta_log")
        with running("timeout", "60", "tail", "-s", "0.05", "-f", path) as tail:
            assert tail.stdout
            for version in range(versions, versions + COMMITS):
                append(table, staging, version)
                require_equal(json.loads(tail.stdout.readline())["id"], version)
                time.sleep(0.2)  # polls that find nothing count too
                read += len(files_read(watcher))
        os.close(watcher)
    require_equal(read >= 2 * COMMITS, True)
    work = f"Files read by `tail -f` for a commit, on {versions:,} versions"
    yield Row(work, "the commit and its data file", read / COMMITS, 2, 1, unit="files")
