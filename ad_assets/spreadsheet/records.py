"""Reads files whose values have types and whose columns have names: Parquet, JSON Lines and JSON arrays."""

import io
import json
import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from itertools import chain, islice
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ad_assets.errors import Problem
from ad_assets.spreadsheet.grid import gathered
from ad_assets.spreadsheet.sheet import Mask, Sheet, SheetColumn

_LARGEST_RECORD = 1 << 20
_MOST_KEYS = 1000
_BETWEEN_RECORDS = re.compile(r"[\s,]*")
_as_json = msgspec.json.Encoder(decimal_format="number", enc_hook=str).encode


def read_parquet(stream: pa.NativeFile, name: str, rows_at_once: int) -> Iterator[Sheet]:
    file, first = pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False), 1
    batches = chain([pa.RecordBatch.from_pylist([], file.schema_arrow)], file.iter_batches(10_000, use_threads=False))
    for table in gathered(batches, rows_at_once):
        columns = zip(table.column_names, table.columns, strict=True)
        yield _sheet(name, {header: _of_array(column.combine_chunks()) for header, column in columns}, first)
        first += len(table)


def read_json(stream: pa.NativeFile, name: str, rows_at_once: int) -> Iterator[Sheet]:
    records, first = json_records(stream, name), 1
    while part := list(islice(records, rows_at_once)):
        if len(keys := dict.fromkeys(chain.from_iterable(part))) > _MOST_KEYS:
            raise Problem(f"{name} has records with over {_MOST_KEYS:,} different columns. Export a plain table.")
        yield _sheet(name, {key: _of_values([record.get(key) for record in part]) for key in keys}, first)
        first += len(part)
    if first == 1:
        raise Problem(f"{name} is empty: it has no records. Export it again.")


def json_records(stream: pa.NativeFile, name: str) -> Iterator[dict[str, Any]]:
    """Yields the records of one array, or those that stand one after another."""
    file, decode = io.TextIOWrapper(stream, "utf-8-sig"), json.JSONDecoder(parse_float=Decimal).raw_decode
    text, count = file.read(4 * _LARGEST_RECORD).lstrip(), 0
    at, end, more = (1, "]", True) if text.startswith("[") else (0, "", True)
    while True:
        if more and len(text) - at < _LARGEST_RECORD:
            block = file.read(4 * _LARGEST_RECORD)
            text, at, more = text[at:] + block, 0, bool(block)
        at = _BETWEEN_RECORDS.match(text, at).end()  # type: ignore[union-attr]  # it matches anywhere
        if not text.startswith("{", at):
            break
        try:
            record, at = decode(text, at)
        except (ValueError, RecursionError):
            break
        count += 1
        yield record
    if text[at:].strip() != end or file.read(1):
        raise Problem(f"{name}, row {count + 1}: it is not sound JSON, or is cut short. Export it again.")


def _sheet(name: str, columns: Mapping[str, tuple[pa.Array, Mask]], first_row: int) -> Sheet:
    cells = [
        SheetColumn(name, key.strip(), pc.utf8_trim_whitespace(text), np.arange(len(text)) + first_row, typed)
        for key, (text, typed) in columns.items()
    ]
    if not cells:
        raise Problem(f"{name} is empty: it has no columns. Export it again.")
    return Sheet(name, cells)


def _of_values(values: list[Any]) -> tuple[pa.Array, Mask]:
    texts = ["" if value is None else value if isinstance(value, str) else _as_json(value) for value in values]
    return pa.array(texts, pa.string()), np.array([not isinstance(value, str) for value in values], bool)


def _of_array(array: pa.Array) -> tuple[pa.Array, Mask]:
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_nested(array.type) or isinstance(array.type, pa.BaseExtensionType):
        return _of_values(array.to_pylist())
    text = array.cast(pa.string())
    if pa.types.is_floating(array.type):
        # An id that went through a data frame is whole. Past 2**53 its digits are lost, and it keeps its exponent.
        digits = 24 if array.type == pa.float32() else 53
        is_exact = pc.and_(pc.equal(pc.floor(array), array), pc.less(pc.abs(array), float(2**digits)))
        text = pc.if_else(is_exact, array.cast(pa.int64(), safe=False).cast(pa.string()), text)
        text = pc.if_else(pc.is_nan(array), None, text)
    is_text = array.type in (pa.string(), pa.large_string(), pa.string_view())
    return text.fill_null(""), np.full(len(array), not is_text)
