"""Read exchange rates from the user's own file and from the European Central Bank's.

Both give rows of `RATES`, in which 1 base = rate quote.
"""

import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ad_assets.errors import Problem
from ad_assets.spreadsheet import (
    Field,
    Hints,
    Identified,
    Layout,
    RowReader,
    Rows,
    Sheet,
    SheetColumn,
    SheetFile,
    as_mask,
    fold,
    matches,
    open_zip,
)

RATES = pa.schema({"date": pa.date32(), "base": pa.string(), "quote": pa.string(), "rate": pa.float64()})

_FIELDS = [Field("date", "date", required=True), Field("base", "text"), Field("quote", "text"), Field("rate", "float")]
_ECB_FILE = "The European Central Bank's eurofxref-hist.zip"


class _Columns(Layout):
    def is_header(self, cells: Sequence[str]) -> bool:
        return set(map(fold, cells)) >= set(RATES.names)

    def identify(self, sheet: Sheet) -> Identified:
        labels = [fold(column.header) for column in sheet.columns]
        if any(labels.count(name) != 1 for name in RATES.names):
            raise Problem(
                f"{sheet.header_place}: the header has {[column.header for column in sheet.columns]}. "
                "It needs one each of date, base, quote and rate, as in 2026-04-03,USD,AED,3.6725."
            )
        known = {field: sheet.columns[labels.index(field.name)] for field in _FIELDS}
        rates = known[_FIELDS[-1]]
        # Where commas part the cells and no rate holds one, this is plain CSV and 3.672 is what it seems.
        if sheet.separator == "," and not matches(rates.cells, ",").any():
            known[_FIELDS[-1]] = replace(rates, typed=np.ones(len(rates.rows), bool))
        return known, []


def read_rates_csv(path: Path) -> pa.Table:
    file = SheetFile(path, str(path), Hints(spell=None))
    file.whole()  # This refuses one that is too large.
    seen: dict[tuple, tuple[float, int]] = {}
    for rows in RowReader(file, _Columns()):
        _add(rows, seen)
    return pa.Table.from_pylist(
        [dict(zip(RATES.names, (*key, rate), strict=True)) for key, (rate, _) in seen.items()], RATES
    )


def read_ecb_zip(payload: bytes) -> pa.Table:
    try:
        with open_zip(payload, _ECB_FILE) as archive:
            text = pa.BufferReader(archive.read("eurofxref-hist.csv"))
        wide = pyarrow.csv.read_csv(text, convert_options=pyarrow.csv.ConvertOptions(null_values=["N/A", ""]))
        days, euro = wide["Date"].cast(pa.date32()), pa.repeat("EUR", len(wide))
        table = pa.concat_tables(
            pa.table([days, euro, pa.repeat(code, len(wide)), wide[code]], RATES.names).cast(RATES)
            for code in wide.column_names
            if code not in ("Date", "")  # Every line ends with a comma.
        ).filter(pc.field("rate").is_valid())
        if not len(table) or table["date"].null_count or not _usable(table["rate"]).all():
            raise ValueError("it lacks dates or rates")
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError) as error:
        raise Problem(
            f"{_ECB_FILE} is damaged or is some other file ({error}). Try again later, and check that no "
            "proxy answers in the bank's place."
        ) from error
    return table


def _usable(rates: pa.Array | pa.ChunkedArray) -> np.ndarray:
    values = rates.to_numpy(zero_copy_only=False)
    return np.isfinite(values) & (values > 0)


def _codes(column: SheetColumn) -> pa.Array:
    column.refuse(~matches(column.cells, "^[A-Za-z]{3}$"), "is not a currency code. Write three letters, as USD.")
    return pc.ascii_upper(column.cells)


def _add(rows: Rows, seen: dict[tuple, tuple[float, int]]) -> None:
    """`seen` has each rate and its row, by day, base and quote."""
    rates, values = rows.cells["rate"], rows.values["rate"]
    rates.refuse(~_usable(values), "is not a rate above zero. Correct it, or delete the row.")
    keys = rows.values["date"], _codes(rows.cells["base"]), _codes(rows.cells["quote"])
    own = pc.and_(pc.equal(*keys[1:]), pc.not_equal(values, 1))
    rates.refuse(as_mask(own), "is given for a currency against itself. Correct the base or the quote.")
    for row, rate, day, base, quote in zip(rates.rows, *(each.to_pylist() for each in (values, *keys)), strict=True):
        first, first_row = seen.setdefault((day, base, quote), (rate, row))
        if first != rate:
            rates.refuse(
                rates.rows == row,
                f"differs from row {first_row}, which gives {first} for {base} to {quote} on {day}. "
                "Delete one of the two.",
            )
