"""JSON records become Arrow columns: by DuckDB where they are as expected, and otherwise as text."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cache
from itertools import groupby
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ad_assets.engine.feeds import sql_text
from ad_assets.lake.conform import EXACT_IN_A_DOUBLE, Rejected
from ad_assets.lake.table import Check
from ad_assets.sources.amazon.api.json_array import Records, unsound

MOST_KEYS = 1000
_NUMBER = r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"
_VALUES = {"DOUBLE": rf'{_NUMBER}|"{_NUMBER}"', "VARCHAR": r'"(?:[^"\\]|\\.)*"|\d+'}
_exact = msgspec.json.Decoder(list[dict[str, Any]], float_hook=Decimal).decode
_encode = msgspec.json.Encoder(decimal_format="number").encode


def flat_rows(records: Records, types: Mapping[str, str], required: Collection[str]) -> Iterator[pa.Table]:
    """`types` are VARCHAR or DOUBLE, by key. Anything unusual is read as text, for the checks to judge."""
    rows = _typed(records, types)
    if rows is not None and not any(rows[name].null_count for name in required):
        yield rows
        return
    # Rows that lack a required key are kept apart, so that they spoil only their own days.
    for _, alike in groupby(objects(records), key=lambda record: [name in record for name in required]):
        yield as_text(list(alike), types.__contains__)


def objects(records: Records) -> list[dict[str, Any]]:
    try:
        return _exact(records)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        raise unsound(error) from None


def as_text(records: Sequence[Mapping[str, Any]], known: Callable[[str], bool]) -> pa.Table:
    """Returns the known keys as plain text, and the others as JSON."""
    names, columns = dict.fromkeys(name for record in records for name in record), {}
    if len(names) > MOST_KEYS:
        raise Rejected(Check.HEADER, f"its records have over {MOST_KEYS:,} different columns")
    for name in names:
        values, plain = [record.get(name) for record in records], known(name)
        texts = [value if value is None or (plain and isinstance(value, str)) else _encode(value) for value in values]
        columns[name] = pa.array(texts, pa.string() if plain else pa.json_())
    return pa.table(columns)


def _typed(records: Records, types: Mapping[str, str]) -> pa.Table | None:
    """Parses with DuckDB, but only if every value arrives as it was.

    Of a key that a record repeats, the first counts.
    """
    import duckdb

    ends = pa.py_buffer(np.array([0, len(records)], np.int32))
    text = pa.Array.from_buffers(pa.string(), 1, [None, ends, pa.py_buffer(records)])
    if not pc.match_substring_regex(text.view(pa.binary()), _as_expected(types))[0].as_py():
        return None
    parse = f"SELECT from_json(text, {sql_text(_encode([types]).decode())}) AS rows FROM records"
    try:
        with _database().cursor() as cursor:
            parsed = cursor.register("records", pa.table({"text": text})).sql(parse).to_arrow_table()
    except (duckdb.Error, UnicodeDecodeError):  # Its error quotes the text, whatever bytes that has.
        return None
    rows = pa.Table.from_struct_array(pc.list_flatten(parsed["rows"]))
    return rows if _is_exact(rows) else None


def _as_expected(types: Mapping[str, str]) -> str:
    """Returns a pattern for records that have only these keys, with values of their kind.

    DuckDB would drop other keys, and read `true` as 1, "1_0" as 10, and 1.10 in a text field as 1.1.
    """
    fields = (
        rf'"(?:{"|".join(re.escape(key) for key in types if types[key] == kind)})"\s*:\s*(?:{value}|null)'
        for kind, value in _VALUES.items()
        if kind in types.values()
    )
    return rf"^\s*\[(?:[\s,{{}}]|{'|'.join(fields)})*\]\s*$"


@cache
def _database() -> Any:
    import duckdb

    return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})


def _is_exact(rows: pa.Table) -> bool:
    doubles = [chunk for column in rows.columns if column.type == pa.float64() for chunk in column.chunks]
    extremes = pc.min_max(pa.chunked_array(doubles, pa.float64()))
    return all(abs(end.as_py() or 0) < EXACT_IN_A_DOUBLE for end in extremes.values())
