"""JSON records become Arrow columns: by a strict parser where they are as expected, and otherwise as text."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import groupby
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from ad_assets.lake.conform import EXACT_IN_A_DOUBLE, Rejected
from ad_assets.lake.table import Check
from ad_assets.sources.amazon.api.json_array import Records, split, unsound

MOST_KEYS = 1000
TEXT, NUMERIC_ID, FIGURE = pa.string(), pa.uint64(), pa.float64()
Types = Mapping[str, pa.DataType]
"""Each expected key has one of those three. Any of them may come as text, and text may come as a whole number."""
_SAMPLES = 8
_exact = msgspec.json.Decoder(list[dict[str, Any]], float_hook=Decimal).decode
_record = msgspec.json.Decoder(dict[str, Any]).decode
_encode = msgspec.json.Encoder(decimal_format="number").encode


def flat_rows(records: Records, types: Types, required: Collection[str]) -> Iterator[pa.Table]:
    """Anything unusual is read as text, for the checks to judge."""
    if (parts := split(records)) and (rows := typed_rows(parts, types, required)) is not None:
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


def typed_rows(parts: Sequence[bytes], types: Types, required: Collection[str]) -> pa.Table | None:
    """Returns None unless each part is one record, with the required keys and no strange one, and loses no digit."""
    text = b"\n".join([*parts, b"{}\n"])  # The last record shows that the parser has come to the end.
    try:
        rows = pyarrow.json.read_json(
            pa.BufferReader(text),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(text)),
            pyarrow.json.ParseOptions(pa.schema(_as_spelt(parts, types)), unexpected_field_behavior="error"),
        )
        rows.validate(full=True)
    except (pa.ArrowException, msgspec.DecodeError, RecursionError, UnicodeDecodeError):
        return None
    if rows.num_rows != len(parts) + 1 or any(rows[name].null_count > 1 for name in required) or not _is_exact(rows):
        return None
    for place, field in enumerate(rows.schema):
        if field.type != TEXT and types[field.name] == TEXT:
            rows = rows.set_column(place, field.name, rows[place].cast(TEXT))
    return rows.slice(0, len(parts))


def _as_spelt(parts: Sequence[bytes], types: Types) -> Types:
    """The parser takes each key in one spelling, so a few records show which."""
    spelt = dict(types)
    for record in map(_record, parts[:: len(parts) // _SAMPLES + 1]):
        for key, value in record.items():
            if isinstance(value, str) and key in types:
                spelt[key] = TEXT
            elif isinstance(value, int) and types.get(key) is TEXT:
                spelt[key] = NUMERIC_ID
    return spelt


def _is_exact(rows: pa.Table) -> bool:
    """The parser also takes NaN and Infinity, which this refuses."""
    doubles = [chunk for column in rows.columns if column.type == FIGURE for chunk in column.chunks]
    sizes = pc.abs(pa.concat_arrays([pa.array([0.0]), *doubles]))
    return pc.all(pc.less(sizes, EXACT_IN_A_DOUBLE)).as_py()
