"""Streams Amazon's files: one JSON array of any size, in pieces that can be parsed side by side."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from decimal import Decimal
from itertools import groupby
from typing import IO, Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from ad_assets.store.audit import EXACT_IN_A_DOUBLE, Rejected
from ad_assets.store.table import Check

Records = list[msgspec.Raw]
LARGEST_RECORD = 16 << 20
LARGEST_FILE = 100 << 30
_PIECE = 6 << 20
_CUTS_TO_TRY = 32
_BETWEEN_RECORDS = re.compile(rb"\}\s*,")
_split = msgspec.json.Decoder(Records).decode
_exact = msgspec.json.Decoder(dict[str, Any], float_hook=Decimal).decode
_encode = msgspec.json.Encoder(decimal_format="number").encode


def pieces(file: IO[bytes]) -> Iterator[Records]:
    """Each piece is checked to be JSON, so a file that is cut anywhere is noticed."""
    text, size = file.read(_PIECE).removeprefix(b"\xef\xbb\xbf"), 0
    while more := file.read(_PIECE):
        records, rest = _whole_records(text)
        size += len(more)
        if len(rest) > LARGEST_RECORD or size > LARGEST_FILE:
            cause = (
                "is not sound JSON, or has a record over 16 MiB" if size <= LARGEST_FILE else "unpacks to over 100 GiB"
            )
            raise Rejected(Check.ROW_COUNT, f"the file {cause}")
        yield records
        text = rest + more
    try:
        yield _split(text)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Rejected(Check.ROW_COUNT, f"the file is cut short or is not a JSON array ({error})") from None


def _whole_records(text: bytes) -> tuple[Records, bytes]:
    """And the rest, as the start of an array. A `},` may lie inside a record, which the parser then tells."""
    end = len(text)
    for _ in range(_CUTS_TO_TRY):
        while (end := text.rfind(b"}", 0, end)) > 0 and not _BETWEEN_RECORDS.match(text, end):
            pass
        if end <= 0:
            break
        rest = text[end + 1 :].lstrip()[1:]
        if rest.lstrip().startswith(b"{"):
            try:
                return _split(b"".join((memoryview(text)[: end + 1], b"]"))), b"[" + rest
            except (msgspec.DecodeError, RecursionError):
                continue
    return [], text


def flat_rows(records: Records, schemas: Iterable[pa.Schema], required: Collection[str]) -> Iterator[pa.Table]:
    """Typed by the first schema that fits. Anything unusual is read as text, for the audit to judge."""
    text = b"\n".join(records)
    for schema in schemas if records else ():
        options = pyarrow.json.ParseOptions(schema, newlines_in_values=True, unexpected_field_behavior="error")
        try:
            rows = pyarrow.json.read_json(
                pa.BufferReader(text), pyarrow.json.ReadOptions(False, len(text) + 1), options
            )
        except pa.ArrowInvalid:
            continue
        if rows.num_rows == len(records) and _is_exact(rows) and not any(rows[name].null_count for name in required):
            yield rows
            return
        break
    # Rows that lack a required key are kept apart, so that they spoil only their own days.
    for _, alike in groupby(objects(records), key=lambda record: [name in record for name in required]):
        yield as_text(list(alike), lambda name: name in schema.names)


def objects(records: Records) -> list[dict[str, Any]]:
    try:
        return [_exact(record) for record in records]
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        raise Rejected(Check.HEADER, f"the array holds something other than records ({error})") from None


def as_text(records: list[Mapping[str, Any]] | list[dict[str, Any]], known: Callable[[str], bool]) -> pa.Table:
    """Known keys as plain text, and the others as JSON."""
    columns = {}
    for name in dict.fromkeys(name for record in records for name in record):
        values, plain = [record.get(name) for record in records], known(name)
        texts = [value if value is None or (plain and isinstance(value, str)) else _encode(value) for value in values]
        columns[name] = pa.array(texts, pa.string() if plain else pa.json_())
    return pa.table(columns)


def _is_exact(rows: pa.Table) -> bool:
    extremes = (pc.min_max(column) for column in rows.columns if column.type == pa.float64())
    return all(abs(end.as_py() or 0) < EXACT_IN_A_DOUBLE for both in extremes for end in both.values())
