"""Run the benchmarks and print them as Markdown tables. The status is 1 if a target is missed."""

import argparse
import os
import platform
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import clouds
import copies
import corrected
import costs
import following
import growth
import logs
import memory
import reads
import remote
import selections
import writes
from rig import Rig, Row

SECTIONS: dict[str, list[Callable[[Rig], Iterator[Row]]]] = {
    "Against peers": [
        *(reads.passthrough, reads.fallback, reads.aggregate, reads.small_files, reads.open_log, reads.csv_out, reads.vectors),
        *(writes.csv_in, writes.csv_in_fewer, writes.csv_in_plain),
        *(writes.parquet_in, writes.small_drops, writes.delete, writes.optimize),
        *(corrected.first_aggregate, corrected.int96, corrected.du),
        copies.clone,
        remote.s3_read,
        *(clouds.azure_read, clouds.gcs_read, clouds.binary),
    ],
    "Selections": [selections.select, selections.stream, selections.s3_stream, selections.sizes, following.follow],
    "Costs": [costs.listing, costs.s3_listing, costs.s3_column, costs.s3_drops],
    "Growth": [
        growth.rows,
        growth.files,
        growth.drop_and_list,
        growth.versions,
        growth.tables,
        growth.commits,
        growth.idle,
        logs.log,
    ],
    "Memory": memory.CASES,
}


def against(ratio: float, limit: float | None) -> str:
    return "" if limit is None else f"{limit:.3g}, {'met' if ratio <= limit else 'missed'}"


def print_row(row: Row) -> bool:
    """Print a row, and return whether it meets its target."""
    ratio = row.ours / row.theirs
    figures = [f"{float(f'{value:.3g}'):,g} {row.unit}" for value in (row.ours, row.theirs)]
    cells = [row.work, figures[0], row.against, figures[1], f"{ratio:.2f}", against(ratio, row.target), against(ratio, row.goal)]
    print("| " + " | ".join(cells) + " |", flush=True)
    return row.target is None or ratio <= row.target


def main() -> int:
    names = [case.__name__ for cases in SECTIONS.values() for case in cases]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path, help="holds the binary, the peers and the data")
    parser.add_argument("--runs", type=int, default=5, help="how often each side runs")
    parser.add_argument("--only", type=lambda text: text.split(","), default=names, help=",".join(names))
    args = parser.parse_args()
    if unknown := set(args.only) - set(names):
        parser.error(f"no benchmark is named {', '.join(unknown)}")

    rig = Rig(args.dir.resolve(), args.runs)
    print(f"{os.cpu_count()} cores, {platform.system()} {platform.release()}, medians of {args.runs} or more runs")
    met = []
    for title, cases in SECTIONS.items():
        if chosen := [case for case in cases if case.__name__ in args.only]:
            print(f"\n## {title}\n\n| Work | deltafs | Against | Its figure | Ratio | Target | Goal |\n{'|---' * 7}|")
            met += [print_row(row) for case in chosen for row in case(rig)]
    shutil.rmtree(rig.root / "scratch", ignore_errors=True)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
