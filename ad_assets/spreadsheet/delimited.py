"""Reads text whose cells are parted by commas, semicolons, tabs or bars."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator
from itertools import islice
from statistics import multimode

import numpy as np
import pyarrow as pa
from pyarrow.csv import ConvertOptions, InvalidRow, ParseOptions, ReadOptions, open_csv

from ad_assets.errors import Problem
from ad_assets.spreadsheet.grid import HEADER_WITHIN, TopRows, columns_below, fullest, gathered
from ad_assets.spreadsheet.sheet import Hints, Layout, Sheet, SheetColumn, matches

SEPARATORS = ",;\t|"
_SPLIT_NUMBER = re.compile(r"\|\D?\d{1,3}\|\d{3}(\.\d+)?\|")
_LONGEST_ROW = 100_000  # This is in characters.

Opener = Callable[[], pa.NativeFile]


def read_delimited(open_file: Opener, name: str, layout: Layout, hints: Hints, rows_at_once: int) -> Iterator[Sheet]:
    def open_text() -> pa.NativeFile:
        with open_file() as stream:
            encoding = hints.encoding or json.detect_encoding(stream.read(4))
        return pa.transcoding_input_stream(open_file(), encoding, "utf-8")

    with io.TextIOWrapper(open_text(), "utf-8", newline="") as text:
        start = text.read(2**16)
    tops = {each: TopRows.of(islice(_split(start, each), HEADER_WITHIN), layout) for each in SEPARATORS}
    top = tops[separator := fullest(tops, name)]
    if not hints.is_lenient:
        top.check_above_header(name)
    named = max(i for i, label in enumerate(top.header, 1) if label)
    # Some programs end the rows with a separator and not the header, or the other way round.
    width = max(named, min(multimode(len(row) for row in top.rows[top.header_row :] if any(row)), default=0))
    for table in gathered(_numbered_rows(open_text, name, separator, width), rows_at_once):
        numbers, counts, *texts = (column.combine_chunks() for column in table.sort_by("row").columns)
        rows, widths = numbers.to_numpy(), counts.to_numpy()
        columns = columns_below(top, [SheetColumn(name, "", text, rows, np.zeros(len(rows), bool)) for text in texts])
        is_short, is_long = widths < named, widths > width
        if separator == "," and named > 1 and (widths[rows > top.header_row] == named - 1).any():
            # Where rows leave out their last cell, 1,200 can fill it.
            is_long |= matches(texts[named - 2], r"^\D?\d{1,3}$") & matches(texts[named - 1], r"^\d{3}(\.\d+)?$")
        short, long = rows[is_short].tolist(), rows[is_long].tolist()
        yield Sheet(name, columns, top.header_row, top.above_header, separator, short, long)


def _numbered_rows(open_text: Opener, name: str, separator: str, width: int) -> Iterator[pa.RecordBatch]:
    """Yields each row's number, how many cells it has, and just `width` cells."""
    names = [str(i) for i in range(width)]
    schema = pa.schema({"row": pa.int64(), "cells": pa.int64()} | dict.fromkeys(names, pa.string()))
    others: dict[int, list[str]] = {}
    too_long: list[int] = []

    def on_other_width(row: InvalidRow) -> str:
        if len(row.text) > _LONGEST_ROW:
            too_long.append(row.number)
        others[row.number] = next(_split(row.text[:_LONGEST_ROW], separator), [])
        return "skip"

    def others_up_to(last: float) -> pa.RecordBatch:
        rows = ((number, others.pop(number)) for number in sorted(others) if number <= last)
        padded = [
            [
                number,
                len(cells) if any(cells[width:]) or _SPLIT_NUMBER.search("|".join(cells)) else min(len(cells), width),
                *cells[:width],
                *[""] * width,
            ]
            for number, cells in rows
        ]
        return pa.record_batch([[row[i] for row in padded] for i in range(len(schema))], schema)

    last_row, last_cell = 0, ""
    try:
        with open_text() as stream:
            for batch in open_csv(
                stream,
                ReadOptions(column_names=names, use_threads=False),  # With threads, rows have no number.
                ParseOptions(
                    delimiter=separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=on_other_width,
                ),
                ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            ):
                if len(batch):
                    rows = np.setdiff1d(np.arange(len(batch) + len(others)) + last_row + 1, list(others))[: len(batch)]
                    last_row, last_cell = int(rows[-1]), batch[-1][-1].as_py()
                    whole = pa.record_batch([rows, np.full(len(rows), width), *batch.columns], schema)
                    yield pa.concat_batches([whole, others_up_to(last_row)])
    except pa.ArrowInvalid as error:
        if "invalid UTF8" in str(error):
            raise UnicodeError from error
        raise
    if others:
        last_row, last_cell = max(others), "".join(others[max(others)][-1:])
    # An open quote swallows the rest of the file, and Arrow does not mind.
    if "\n" in last_cell and not _ends_with_a_quote(open_text):
        raise Problem(f"{name}, row {last_row}: a quote is opened and never closed. Close or delete it.")
    if too_long:
        cure = "Close its quotes, or give it as many cells as the header has."
        raise Problem(f"{name}, row {too_long[0]}: it has over {_LONGEST_ROW:,} characters. {cure}")
    yield others_up_to(np.inf)


def _ends_with_a_quote(open_text: Opener) -> bool:
    end = b""
    with open_text() as stream:
        while block := stream.read(8 << 20):
            end = block.rstrip() or end
    return end.endswith(b'"')


def _split(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator)
