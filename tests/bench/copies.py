"""Benchmarks of copying a table."""

from collections.abc import Iterator

import data
from rig import Rig, Row, require_equal, shell


def clone(rig: Rig, rows: int = data.ORDERS_ROWS) -> Iterator[Row]:
    table = data.orders(rig, rows) / "table"
    ours, plain, synced = rig.alternate(
        lambda: rig.time_deltafs("clone", table, rig.scratch("ours")),
        lambda: shell(f"cp -r {table} {rig.scratch('theirs')}"),
        lambda: shell(f"cp -r {table} {rig.scratch('theirs')} && sync -f {rig.root}"),
    )
    require_equal(data.table_checksum(rig.root / "scratch" / "ours"), data.table_checksum(table))
    yield Row("`clone` of the orders, durable", "`cp -r`, unsynced", ours.seconds, plain.seconds, 1.25)
    yield Row("The same", "`cp -r` and `sync`", ours.seconds, synced.seconds, 1.25)
