"""Compare rendered views with the rows that they should hold.

Each argument is VIEWS=EXPECTED: the files VIEWS.csv, .jsonl, .parquet and .xlsx, and a Parquet file
of the expected rows in any order. Prints one line for each difference, then the number checked.
"""

import base64
import datetime as dt
import json
import re
import struct
import sys
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import openpyxl
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq

Value = Any  # of any column, as some reader gives it

FIELD = re.compile(r'(?:"((?:[^"]|"")*)"|([^",\n]*))([,\n])')


def is_variant(kind: pa.DataType) -> bool:
    return pa.types.is_struct(kind) and {f.name for f in kind} == {"metadata", "value"}


def parse_json(text: str) -> Value:
    return json.loads(text, parse_float=Decimal)


def number(data: bytes, at: int, width: int) -> int:
    return int.from_bytes(data[at : at + width], "little")


def variant_name(metadata: bytes, field: int) -> str:
    width = (metadata[0] >> 6) + 1
    names = metadata[1 + width * (number(metadata, 1, width) + 2) :]
    start, end = (number(metadata, 1 + width * (field + i), width) for i in (1, 2))
    return names[start:end].decode()


def variant(metadata: bytes, data: bytes) -> Value:
    """Decode the kinds of variant that the corpus has: small objects, short strings and integers."""
    basic, header = data[0] & 3, data[0] >> 2
    if basic == 1:
        return data[1 : 1 + header].decode()
    if basic == 0 and 3 <= header <= 6:
        return int.from_bytes(data[1 : 1 + (1 << header - 3)], "little", signed=True)
    assert (basic, header) == (2, 0), data
    ids, offsets, children = data[2:][: data[1]], data[2 + data[1] :], data[3 + 2 * data[1] :]
    return {variant_name(metadata, field): variant(metadata, children[offsets[i] :]) for i, field in enumerate(ids)}


def canonical(value: Value, kind: pa.DataType) -> Value:
    """Give one hashable form to a value, whether Arrow, JSON, text or a cell held it."""
    if value is None or pa.types.is_null(kind):
        return None  # a null type also stands for a shredded variant, which has no expected bytes
    if pa.types.is_nested(kind):
        return canonical_nested(parse_json(value) if isinstance(value, str) else value, kind)
    if pa.types.is_boolean(kind):
        return {"true": True, "false": False}.get(value, value)
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        return Decimal(str(value))
    if pa.types.is_floating(kind):
        return struct.pack("f" if pa.types.is_float32(kind) else "d", float(value))
    if pa.types.is_temporal(kind):
        return dt.datetime.fromisoformat(str(value)).replace(tzinfo=None)
    if pa.types.is_binary(kind) and isinstance(value, str):
        return base64.b64decode(value, validate=True)
    return value


def canonical_nested(value: Value, kind: pa.DataType) -> Value:
    if is_variant(kind):
        encoded = isinstance(value, dict) and isinstance(value.get("metadata"), bytes)
        return json.dumps(variant(value["metadata"], value["value"]) if encoded else value, sort_keys=True)
    if pa.types.is_struct(kind):
        assert list(value) == [f.name for f in kind], value
        return tuple(canonical(value[f.name], f.type) for f in kind)
    if pa.types.is_map(kind):
        entries = value.items() if isinstance(value, dict) else value
        return frozenset((canonical(k, kind.key_type), canonical(v, kind.item_type)) for k, v in entries)
    return tuple(canonical(element, kind.value_type) for element in value)


def csv_rows(path: str) -> Iterator[list[Any]]:
    """Read RFC 4180. The csv module of Python 3.12 cannot tell null from the empty string."""
    text, at, row = Path(path).read_bytes().decode(), 0, []
    while at < len(text):
        match = FIELD.match(text, at)
        assert match, f"not CSV at character {at}"
        quoted, bare, end = match.groups()
        row.append((bare or None) if quoted is None else quoted.replace('""', '"'))
        at = match.end()
        if end == "\n":
            yield row
            row = []


def xlsx_rows(path: str) -> Iterator[list[Any]]:
    for cells in openpyxl.load_workbook(path).worksheets[0].iter_rows():
        assert all(cell.data_type != "f" for cell in cells)
        yield [cell.value for cell in cells]


def read(path: str) -> list[dict[str, Any]]:
    if path.endswith(".parquet"):
        return list(pq.ParquetFile(path).read().to_pylist())
    if path.endswith(".jsonl"):
        return [parse_json(line.decode()) for line in Path(path).read_bytes().splitlines()]
    header, *rows = csv_rows(path) if path.endswith(".csv") else xlsx_rows(path)
    return [dict(zip(header, row, strict=True)) for row in rows]


def count(rows: list[dict[str, Any]], schema: pa.Schema) -> Counter[Any]:
    fields = [(f.name, f.type) for f in schema]
    assert all(len(row) == len(fields) for row in rows), "the columns differ"
    return Counter(tuple(canonical(row[name], kind) for name, kind in fields) for row in rows)


def check_by_rows(views: str, expected: str) -> None:
    schema = pq.ParquetFile(expected).schema_arrow
    want = count(read(expected), schema)
    for extension in ["csv", "jsonl", "parquet", "xlsx"]:
        got = count(read(f"{views}.{extension}"), schema)
        if got != want:
            print(f"{views}.{extension}: has {list(got - want)[:1]}, lacks {list(want - got)[:1]}")


def check_by_columns(views: str, expected: pa.Table) -> None:
    """Check a large flat table, for which there is no workbook, with Arrow's own readers."""
    schema, order = expected.schema, [(name, "ascending") for name in expected.column_names]
    want = expected.sort_by(order)
    as_csv = pyarrow.csv.ConvertOptions(column_types=schema)
    as_json = pyarrow.json.ParseOptions(explicit_schema=schema)
    for extension, got in [
        ("csv", pyarrow.csv.read_csv(f"{views}.csv", convert_options=as_csv)),
        ("jsonl", pyarrow.json.read_json(f"{views}.jsonl", parse_options=as_json)),
        ("parquet", pq.ParquetFile(f"{views}.parquet").read()),
    ]:
        if not got.select(schema.names).cast(schema).sort_by(order).equals(want):
            print(f"{views}.{extension} has other rows")


def main() -> None:
    for argument in sys.argv[1:]:
        views, expected = argument.split("=")
        if Path(f"{views}.xlsx").exists():
            check_by_rows(views, expected)
        else:
            check_by_columns(views, pq.ParquetFile(expected).read())
    print("checked", len(sys.argv) - 1)


main()
