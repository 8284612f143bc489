"""Read exchange rates from the user's own file and from the European Central Bank's.

Both give rows of `RATES`, in which 1 base = rate quote.
"""

import zipfile
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ad_assets.errors import Problem
from ad_assets.spreadsheet import (
    SheetColumn,
    fold,
    matches,
    open_zip,
    read_dates,
    read_numbers,
    read_sheet,
)

RATES = pa.schema({"date": pa.date32(), "base": pa.string(), "quote": pa.string(), "rate": pa.float64()})

_KEY = ["date", "base", "quote"]
_ECB_FILE = "The European Central Bank's eurofxref-hist.zip"


def read_rates_csv(path: Path) -> pa.Table:
    sheet = read_sheet(path, str(path), lambda header: fold(header) in RATES.names)
    labels = [fold(column.header) for column in sheet.columns]
    if any(labels.count(name) != 1 for name in RATES.names):
        raise Problem(
            f"{path}, row {sheet.header_row}: the header has {[column.header for column in sheet.columns]}. "
            "It needs one each of date, base, quote and rate, as in 2026-04-03,USD,AED,3.6725."
        )
    days, bases, quotes, rates = (sheet.columns[labels.index(name)] for name in RATES.names)
    # Where commas part the cells and no rate holds one, this is plain CSV and 3.672 is what it seems.
    plain = sheet.separator == "," and not matches(rates.cells, ",").any()
    cure = "Write it with six decimals and no grouping, as 1.234000 or 1234.000000."
    values = read_numbers({"rate": (rates, "float")}, "." if plain else None, cure)["rate"].values
    rates.refuse(~_usable(values), "is not a rate above zero. Correct it, or delete the row.")
    table = pa.table(
        [read_dates(days, None, "Write it as 2026-04-03."), _codes(bases), _codes(quotes), values],
        RATES.names,
    )
    own = pc.and_(pc.equal(table["base"], table["quote"]), pc.not_equal(values, 1))
    rates.refuse(own.to_numpy(), "is given for a currency against itself. Correct the base or the quote.")
    return _without_repeats(table, rates)


def read_ecb_zip(payload: bytes) -> pa.Table:
    try:
        with open_zip(payload, _ECB_FILE) as archive:
            text = pa.BufferReader(archive.read("eurofxref-hist.csv"))
        wide = pyarrow.csv.read_csv(text, convert_options=pyarrow.csv.ConvertOptions(null_values=["N/A", ""]))
        days, euro = wide["Date"].cast(pa.date32()), pa.repeat("EUR", len(wide))
        table = pa.concat_tables(
            pa.table([days, euro, pa.repeat(code, len(wide)), wide[code]], RATES.names).cast(RATES)
            for code in wide.column_names
            if code not in ("Date", "")  # every line ends with a comma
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


def _without_repeats(table: pa.Table, rates: SheetColumn) -> pa.Table:
    first_at: dict[tuple[object, ...], int] = {}
    values = table["rate"].to_pylist()
    for at, key in enumerate(zip(*(table[name].to_pylist() for name in _KEY), strict=True)):
        if values[first := first_at.setdefault(key, at)] != values[at]:
            day, base, quote = key
            rates.refuse(
                np.arange(len(table)) == at,
                f"differs from row {rates.rows[first]}, which gives {values[first]} for {base} to {quote} "
                f"on {day}. Delete one of the two.",
            )
    return table.take(pa.array(first_at.values(), pa.int64()))
