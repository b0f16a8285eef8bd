"""Print what pyarrow reads from Parquet files, and write files in many encodings.

Usage: reference.py read FILE...     one line of JSON for each file: its columns
       reference.py write DIR        write one table in many ways, and print its line
"""

import decimal
import json
import math
import random
import struct
import sys
from itertools import pairwise
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

MICROS = {"s": 10**6, "ms": 10**3, "us": 1}
ROWS = 700


def spell(array: Any) -> list[Any]:
    """Give each value in a form that loses nothing: digits, hex or a list."""
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return spell(array.storage)
    if pa.types.is_dictionary(kind):
        return spell(array.dictionary_decode())
    if pa.types.is_struct(kind):
        fields = [spell(array.field(i)) for i in range(kind.num_fields)]
        nested = [list(row) for row in zip(*fields, strict=True)]
    elif pa.types.is_nested(kind):
        inner, offsets = spell(array.values), array.offsets.to_pylist()
        nested = [inner[a:b] for a, b in pairwise(offsets)]
    else:
        stored = pa.int64() if pa.types.is_timestamp(kind) else pa.int32()
        plain = array.view(stored) if pa.types.is_temporal(kind) else array
        return [spell_value(value, kind) for value in plain.to_pylist()]
    valid = array.is_valid().to_pylist()
    return [value if ok else None for value, ok in zip(nested, valid, strict=True)]


def spell_value(value: Any, kind: Any) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if pa.types.is_timestamp(kind):
        return str(value // 1000 if kind.unit == "ns" else value * MICROS[kind.unit])
    if pa.types.is_floating(kind):
        return "NaN" if math.isnan(value) else struct.pack(">d", value).hex()
    if pa.types.is_decimal(kind):
        return str(int(value.scaleb(kind.scale)))
    if isinstance(value, int):
        return str(value)
    return (value.encode() if isinstance(value, str) else value).hex()


def read(path: Path) -> str:
    table = pq.ParquetFile(path, coerce_int96_timestamp_unit="us").read()
    columns = [[value for chunk in column.chunks for value in spell(chunk)] for column in table.columns]
    return json.dumps(columns, separators=(",", ":"))


def sample() -> Any:
    rng = random.Random(1)

    def maybe(value: Any) -> Any:
        return None if rng.random() < 0.2 else value

    def text() -> Any:
        return maybe("é" * rng.randrange(3) + "x" * rng.choice([0, 1, 15, 47, 48, 200]))

    def integer(bits: int) -> Any:
        return maybe(rng.getrandbits(rng.randrange(1, bits + 1)) - 2 ** (bits - 1))

    def digits(count: int) -> Any:
        return maybe(decimal.Decimal(rng.randrange(1 - 10**count, 10**count)) / 100)

    def several(make: Any) -> Any:
        return maybe([make() for _ in range(rng.choice([0, 1, 2, 5]))])

    point = pa.struct([("x", pa.int32()), ("tags", pa.list_(pa.string()))])
    makers: dict[str, tuple[Any, Any]] = {
        "bool": (pa.bool_(), lambda: maybe(rng.random() < 0.5)),
        "i8": (pa.int8(), lambda: integer(8)),
        "i32": (pa.int32(), lambda: integer(32)),
        "i64": (pa.int64(), lambda: integer(64)),
        "full": (pa.int64(), lambda: rng.randrange(50)),
        "u8": (pa.uint8(), lambda: maybe(rng.getrandbits(8))),
        "u32": (pa.uint32(), lambda: maybe(rng.getrandbits(32))),
        "u64": (pa.uint64(), lambda: maybe(rng.getrandbits(64))),
        "f32": (pa.float32(), lambda: maybe(rng.random())),
        "f64": (pa.float64(), lambda: maybe(rng.random())),
        "text": (pa.string(), text),
        "fixed": (pa.binary(3), lambda: maybe(rng.randbytes(3))),
        "d12": (pa.decimal128(12, 2), lambda: digits(12)),
        "d25": (pa.decimal128(25, 2), lambda: digits(25)),
        "d38": (pa.decimal128(38, 2), lambda: digits(38)),
        "day": (pa.date32(), lambda: integer(18)),
        "ms": (pa.timestamp("ms", "UTC"), lambda: integer(40)),
        "ns": (pa.timestamp("ns"), lambda: integer(60)),
        "grid": (
            pa.list_(pa.list_(pa.int64())),
            lambda: several(lambda: several(lambda: integer(64))),
        ),
        "places": (
            pa.map_(pa.int32(), point),
            lambda: several(lambda: (rng.randrange(99), maybe((integer(32), several(text))))),
        ),
    }
    return pa.table({name: pa.array([make() for _ in range(ROWS)], kind) for name, (kind, make) in makers.items()})


def write(directory: Path) -> None:
    def encoded(**encodings: list[str]) -> dict[str, Any]:
        by_column = {c: e for e, columns in encodings.items() for c in columns}
        return {"use_dictionary": False, "column_encoding": by_column}

    variants: dict[str, dict[str, Any]] = {
        "snappy": {"compression": "snappy", "write_page_checksum": True},
        "gzip": {"compression": "gzip", "dictionary_pagesize_limit": 300},
        "zstd": {"compression": "zstd", "store_decimal_as_integer": True},
        "brotli": {"compression": "brotli", "use_compliant_nested_type": False},
        "lz4": {"compression": "lz4", "use_dictionary": False},
        "delta": encoded(
            DELTA_BINARY_PACKED=[
                "i8",
                "i32",
                "i64",
                "u64",
                "grid.list.element.list.element",
            ],
            DELTA_BYTE_ARRAY=["text", "fixed", "d25"],
            RLE=["bool"],
        ),
        "split": encoded(
            BYTE_STREAM_SPLIT=["i32", "i64", "f32", "f64", "fixed", "d12"],
            DELTA_LENGTH_BYTE_ARRAY=["text"],
        ),
    }
    table = sample()
    for name, options in variants.items():
        for version in ("1.0", "2.0"):
            path = directory / f"{name}-{version}.parquet"
            pq.write_table(
                table,
                path,
                data_page_version=version,
                row_group_size=450,
                data_page_size=400,
                write_batch_size=61,
                **options,
            )
    print(read(path))


decimal.getcontext().prec = 80
if sys.argv[1] == "write":
    write(Path(sys.argv[2]))
else:
    for argument in sys.argv[2:]:
        print(read(Path(argument)))
