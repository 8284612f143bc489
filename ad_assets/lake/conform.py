"""The `header` check: a vendor's columns become the declared ones exactly, or not at all."""

from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ad_assets.lake.findings import FailedCheck
from ad_assets.lake.table import ENCODED_TEXT, EXTRA, Check, Column, ColumnType, Table

EXACT_IN_A_DOUBLE = 1e9
"""Below this, a double holds any amount to six places."""


class Rejected(FailedCheck):
    """The error for an answer, or one day of it, that fails a check."""

    check: Check

    def __init__(self, check: Check, message: str, row: int = 0) -> None:
        super().__init__(message, check)
        self.row = row


def stamp(rows: pa.Table, values: Mapping[str, object]) -> pa.Table:
    """Adds columns that are the same in every row."""
    zeros = pa.array(np.zeros(rows.num_rows, np.int32))
    for name, value in values.items():
        if isinstance(value, str):
            rows = rows.append_column(name, pa.DictionaryArray.from_arrays(zeros, pa.array([value]), safe=False))
        else:
            rows = rows.append_column(name, pa.repeat(value, rows.num_rows))
    return rows


def conform(table: Table, rows: pa.Table) -> pa.Table:
    """Converts the declared columns, but for the date, to their types. The rest go into `extra`."""
    names = rows.column_names
    if missing := [c.name for c in table.columns if c.required and c.name not in ("date", *names)]:
        raise Rejected(Check.HEADER, f"the required column {', '.join(missing)} is missing")
    declared = {name for name in names if name in table.by_name and name != EXTRA.name}
    columns = {name: convert(table.by_name[name], rows[name]) for name in names if name in declared}
    for name in table.totals:
        if table.by_name[name].required and columns[name].null_count:
            row = pc.index(columns[name].is_null(), True).as_py()
            raise Rejected(Check.HEADER, f"{name} is empty, where an amount is required", row)
    unknown = [name for name in names if name not in declared]
    if unknown == [EXTRA.name] and rows[EXTRA.name].type == ENCODED_TEXT:  # These rows have passed before.
        columns[EXTRA.name] = convert(EXTRA, rows[EXTRA.name])
    elif unknown:
        columns[EXTRA.name] = convert(EXTRA, _as_json(rows.select(unknown)))
    return pa.table(columns)


def convert(column: Column, values: pa.ChunkedArray) -> pa.Array:
    array = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    converter = _CONVERTERS.get(column.kind, lambda array: _plain(array).cast(column.kind.arrow))
    try:
        return converter(array)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        row = _first_misfit(converter, array)
        value = _shown(array[row])
        raise Rejected(
            Check.HEADER, f"{column.name} holds {value[:80]!r}, which does not fit {column.kind.sql}", row
        ) from None


def _first_misfit(converter: Callable[[pa.Array], pa.Array], array: pa.Array) -> int:
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    start, end = 0, len(array)
    while end - start > 1:
        middle = (start + end) // 2
        try:
            converter(array[start:middle])
            start = middle
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            end = middle
    return start


def _shown(value: pa.Scalar) -> str:
    try:
        return str(value.as_py())
    except UnicodeDecodeError:
        return "bytes that are not UTF-8"


def _is_text(array: pa.Array) -> bool:
    return array.type in (pa.string(), pa.large_string())


def _plain(array: pa.Array) -> pa.Array:
    """Decodes a dictionary, and turns blank text into null."""
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if _is_text(array):
        array = pc.utf8_trim_whitespace(array)
        return pc.if_else(pc.equal(array, ""), None, array)
    return array


def _text(array: pa.Array) -> pa.Array:
    if array.type == ENCODED_TEXT:
        array.dictionary.validate(full=True)
        return array
    if pa.types.is_floating(array.type):  # These are ids that went through a data frame, or bids.
        if (pc.max(pc.abs(array)).as_py() or 0) >= 2**53:
            raise pa.ArrowInvalid("digits are lost")
        array = pc.if_else(
            pc.equal(pc.floor(array), array),
            array.cast(pa.int64(), safe=False).cast(pa.string()),
            array.cast(pa.string()),
        )
    if pa.types.is_integer(array.type):
        return array.dictionary_encode().cast(ENCODED_TEXT)
    return _text(array.cast(pa.string()).dictionary_encode())


def _count(array: pa.Array) -> pa.Array:
    array = _plain(array)
    return (array.cast(pa.decimal128(38, 0)) if _is_text(array) else array).cast(pa.int64())


def _money(array: pa.Array) -> pa.Array:
    array = _plain(array)
    if array.type == pa.float64() and (pc.max(pc.abs(array)).as_py() or 0) < EXACT_IN_A_DOUBLE:
        return array.cast(ColumnType.MONEY.arrow)
    if pa.types.is_floating(array.type):
        array = array.cast(pa.string())  # The shortest digits that give this float are the ones that were meant.
    with suppress(pa.ArrowInvalid):  # Usually there are no more than six places.
        return array.cast(pa.decimal128(38, 6)).cast(ColumnType.MONEY.arrow)
    wide = array.cast(pa.decimal256(76, 50))
    return pc.round(wide, 6, round_mode="half_towards_infinity").cast(ColumnType.MONEY.arrow)


def _date(array: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(array.type):
        return _date(array.dictionary).take(array.indices)
    if pa.types.is_integer(array.type):
        raise pa.ArrowInvalid("a number would be read as days since 1970")
    return _plain(array).cast(pa.date32())


_CONVERTERS: dict[ColumnType, Callable[[pa.Array], pa.Array]] = {
    ColumnType.TEXT: _text,
    ColumnType.COUNT: _count,
    ColumnType.MONEY: _money,
    ColumnType.DATE: _date,
}


def _as_json(rows: pa.Table) -> pa.ChunkedArray:
    import duckdb

    packed = pa.table({"fields": rows.to_struct_array()})
    with duckdb.connect() as connection:
        # Merging into an empty object drops the keys that are null.
        as_json = "nullif(json_merge_patch('{}', to_json(fields))::VARCHAR, '{}')"
        return connection.from_arrow(packed).project(as_json).to_arrow_table().column(0)
