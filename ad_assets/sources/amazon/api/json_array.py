"""Streams Amazon's files: one JSON array of any size, in chunks that can be parsed side by side."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import islice
from typing import IO, NewType

import msgspec
import numpy as np

from ad_assets.lake.conform import Rejected
from ad_assets.lake.table import Check

Records = NewType("Records", bytes)
"""This is a JSON array of whole records, if the file is sound. Whoever parses it finds out."""
LARGEST_RECORD = 16 << 20
LARGEST_FILE = 100 << 30
_CHUNK = 16 << 20
_CUTS_TO_TRY = 32
# It cannot lie within a text: the quote would end that, and no letter may follow.
_BETWEEN_RECORDS = re.compile(rb'\}\s*,\s*(?=\{\s*"\w)')
_OPENING, _CLOSING = re.compile(rb"\s*\[\s*(?=\{)"), re.compile(rb"\}\s*\]\s*")
_LONGEST_GAP = 64
_validate = msgspec.json.Decoder(list[msgspec.Raw]).decode


def chunks(file: IO[bytes]) -> Iterator[Records]:
    rest, size = file.read(len(BOM_UTF8)).removeprefix(BOM_UTF8), 0
    while len(block := file.read(_CHUNK)) == _CHUNK:
        records, rest = _whole_records(rest, block)
        if (size := size + _CHUNK) > LARGEST_FILE:
            raise Rejected(Check.ROW_COUNT, "the file unpacks to over 100 GiB")
        if len(rest) > LARGEST_RECORD:
            raise Rejected(Check.ROW_COUNT, "the file is not sound JSON, or has a record over 16 MiB")
        if records:
            yield records
    yield Records(rest + block)


def split(records: Records) -> list[bytes]:
    """Cuts the array at each gap that is spelt like its first. It returns nothing for what is no array of records.

    A part may hold more or less than one record, which its parser finds out.
    """
    opening, last = _OPENING.match(records), records.rfind(b"}")
    if not opening or not _CLOSING.fullmatch(records, last):
        return []
    starts, ends = [opening.end()], []
    if (gap := _BETWEEN_RECORDS.search(records)) and len(gap[0]) <= _LONGEST_GAP:
        content, spelling = np.frombuffer(records, np.uint8), records[gap.start() : gap.end() + 2]
        places = np.flatnonzero(content[: -len(spelling)] == spelling[0])
        for offset, byte in enumerate(spelling):
            places = places[content[places + offset] == byte]
        starts, ends = starts + (places + len(gap[0])).tolist(), (places + 1).tolist()
    return list(map(records.__getitem__, map(slice, starts, [*ends, last + 1])))


def unsound(error: Exception) -> Rejected:
    return Rejected(Check.ROW_COUNT, f"the file is not a sound JSON array of records, or is cut short ({error})")


def _whole_records(start: bytes, block: bytes) -> tuple[Records | None, bytes]:
    """Returns the whole records so far, and the rest as the start of another array."""
    for between in islice(_gaps_from_the_end(block), _CUTS_TO_TRY):
        records = b"".join((start, memoryview(block)[: between.start() + 1], b"]"))
        try:
            if records.find(b"[") != records.rfind(b"["):  # The gap may lie in an array within a record.
                _validate(records)
        except (msgspec.DecodeError, RecursionError):
            continue
        return Records(records), b"[" + block[between.end() :]
    return None, start + block


def _gaps_from_the_end(block: bytes) -> Iterator[re.Match[bytes]]:
    end = len(block)
    while (end := block.rfind(b"}", 0, end)) >= 0:
        if between := _BETWEEN_RECORDS.match(block, end):
            yield between
