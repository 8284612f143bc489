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

from ad_assets.lake.conform import EXACT_IN_A_DOUBLE, Rejected
from ad_assets.lake.table import Check
from ad_assets.sources.amazon.json_array import Records

MOST_KEYS = 1000
_SCANNED_AT_ONCE = 1 << 18  # it stays in the processor's cache
_exact = msgspec.json.Decoder(list[dict[str, Any]], float_hook=Decimal).decode
_encode = msgspec.json.Encoder(decimal_format="number").encode


def flat_rows(records: Records, types: Mapping[str, str], required: Collection[str]) -> Iterator[pa.Table]:
    """`types` are VARCHAR or DOUBLE, by key. Anything unusual is read as text, for the audit to judge."""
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
        raise Rejected(Check.HEADER, f"the array holds something other than records ({error})") from None


def as_text(records: Sequence[Mapping[str, Any]], known: Callable[[str], bool]) -> pa.Table:
    """Known keys as plain text, and the others as JSON."""
    names, columns = dict.fromkeys(name for record in records for name in record), {}
    if len(names) > MOST_KEYS:
        raise Rejected(Check.HEADER, f"its records have over {MOST_KEYS:,} different columns")
    for name in names:
        values, plain = [record.get(name) for record in records], known(name)
        texts = [value if value is None or (plain and isinstance(value, str)) else _encode(value) for value in values]
        columns[name] = pa.array(texts, pa.string() if plain else pa.json_())
    return pa.table(columns)


def _typed(records: Records, types: Mapping[str, str]) -> pa.Table | None:
    """Only if every value arrives as it was. DuckDB drops unknown keys and misfits, and reads `true` as 1."""
    import duckdb

    text = msgspec.json.format(records, indent=-1) if b'": ' in records[:200] else records
    if not (values := _plain_values(text)):
        return None
    ends = pa.py_buffer(np.array([0, len(text)], np.int32))
    document = pa.table({"text": pa.Array.from_buffers(pa.string(), 1, [None, ends, pa.py_buffer(text)])})
    if pc.match_substring_regex(document["text"], _would_be_cast(types))[0].as_py():
        return None
    structure = duckdb.ConstantExpression(_encode([types]).decode())
    parse = duckdb.FunctionExpression("from_json", duckdb.ColumnExpression("text"), structure).alias("rows")
    try:
        with _database().cursor() as cursor:
            parsed = cursor.from_arrow(document).select(parse).to_arrow_table()
    except (duckdb.Error, UnicodeDecodeError):  # its error quotes the text, whatever bytes that has
        return None
    rows = pa.Table.from_struct_array(pc.list_flatten(parsed["rows"]))
    arrived = sum(len(column) - column.null_count for column in rows.columns)
    return rows if arrived == values and _is_exact(rows) else None


def _would_be_cast(types: Mapping[str, str]) -> str:
    """Finds text where a number belongs, and a fraction where text does. DuckDB reads "1_0" as 10 and 1.10 as 1.1."""
    numbers, texts = (
        "|".join(re.escape(key) for key in types if types[key] == wanted) for wanted in ("DOUBLE", "VARCHAR")
    )
    return rf'"(?:{numbers})":"|"(?:{texts})":(?:-|\d+[.eE])'


@cache
def _database() -> Any:
    import duckdb

    return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})


def _plain_values(text: bytes) -> int:
    """How many keys have a number or a string. 0 if any has something else but null, or a blank by its colon."""
    codes, count = np.frombuffer(text, np.uint8), 0
    for start in range(0, len(codes), _SCANNED_AT_ONCE):
        block = codes[start : start + _SCANNED_AT_ONCE + 3]
        second_last, last, first = block[:-3], block[1:-2], block[3:]
        colon = block[2:-1] == ord(":")
        if (colon & (last <= ord(" ")) & (second_last <= ord('"'))).any():  # blanks between a key and its colon
            return 0
        after_a_key = colon & (last == ord('"')) & (second_last != ord("\\"))
        after_a_key &= first != ord("n")
        if (after_a_key & (first - np.uint8(ord('"')) > ord("9") - ord('"'))).any():
            return 0
        count += int(np.count_nonzero(after_a_key))
    return count


def _is_exact(rows: pa.Table) -> bool:
    doubles = [chunk for column in rows.columns if column.type == pa.float64() for chunk in column.chunks]
    extremes = pc.min_max(pa.chunked_array(doubles, pa.float64()))
    return all(abs(end.as_py() or 0) < EXACT_IN_A_DOUBLE for end in extremes.values())
