"""The console's unified exports. One file mixes ad products and marketplaces, so only some rows are a table's."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ad_assets.engine.imports.file import ImportFile
from ad_assets.engine.imports.sheets import squash
from ad_assets.errors import Problem
from ad_assets.sources.amazon.catalogue import ReportType
from ad_assets.spreadsheet import Mask, Rows, SheetColumn, fold

PRODUCTS = {
    "sp": "Sponsored Products",
    "sb": "Sponsored Brands",
    "sd": "Sponsored Display",
    "st": "Sponsored TV",
    "dsp": "Amazon DSP",
}
DATE_PARTS = ("year", "month", "dayofmonth")
_PRODUCT_CODES = {squash(name): code for code, name in PRODUCTS.items()} | {"sponsoredtelevision": "st"}
_OWN_HEADERS = {"budgetcurrency", "adproduct", "advertiseraccountid", "advertisedproductid", "dayofmonth"}
_EURO_MARKETPLACES = {
    "BE": "Belgium", "DE": "Germany", "ES": "Spain", "FR": "France", "IE": "Ireland", "IT": "Italy", "NL": "Netherlands"
}  # fmt: skip


def is_unified(headers: Sequence[str]) -> bool:
    return not _OWN_HEADERS.isdisjoint(map(squash, headers)) or "Total cost" in headers


def product_of(report: ReportType) -> str:
    return report.name.partition("_")[0]


def three_part_date(others: list[SheetColumn]) -> SheetColumn | None:
    """Takes the year, the month and the day out of `others`, and returns them as one column."""
    by_name = {squash(column.header): column for column in others}
    if not by_name.keys() >= set(DATE_PARTS):
        return None
    year, month, day = (by_name[name].cells for name in DATE_PARTS)
    others[:] = [column for column in others if squash(column.header) not in DATE_PARTS]
    by_number, by_word = (
        pc.binary_join_element_wise(year, month, day, "-"),
        pc.binary_join_element_wise(day, month, year, " "),
    )
    cells = pc.utf8_trim_whitespace(pc.if_else(pc.utf8_is_digit(month), by_number, by_word))
    return replace(by_name["dayofmonth"], cells=cells, typed=np.zeros(len(cells), bool))


class Sieve:
    """Picks one table's and one profile's rows, and counts what it leaves."""

    def __init__(self, report: ReportType, file: ImportFile) -> None:
        self._product, self._file = product_of(report), file
        self._rows, self._cost = Counter[tuple[str, str]](), defaultdict[tuple[str, str], Decimal](Decimal)

    def own(self, rows: Rows, currency: str | None, profile_currency: str, country: str | None) -> Rows:
        """`currency` is that of these rows, if they name one."""
        others, options = {squash(column.header): column for column in rows.others}, self._file.options
        if currency is None and not options.marketplace:
            raise Problem(
                "it does not show its marketplace. Export it with Budget currency, or give --marketplace CODE"
            )
        if currency and not re.fullmatch("[A-Z]{3}", currency):
            rows.cells["currency"].refuse(
                np.ones(len(rows.values["date"]), bool), "is no currency code. Write one, as USD."
            )
        if "adproduct" not in others and not options.ad_product:
            raise Problem(
                "it does not show its ad product, and such an export can mix them. If it has only "
                f"{PRODUCTS[self._product]}, add --ad-product {self._product}. Otherwise export one product at a time"
            )
        kinds = np.full(len(rows.values["date"]), "", object)
        if currency not in (None, profile_currency):
            kinds[:] = "another marketplace"
        elif profile_currency == "EUR":
            kinds[~self._of_country(others.get("country"), options.marketplace or country, len(kinds))] = (
                "another marketplace"
            )
        if column := others.get("adproduct"):
            texts, index = column.distinct()
            codes = np.array([_PRODUCT_CODES.get(squash(text), "") for text in texts.to_pylist()], object)[index]
            column.refuse(codes == "", f"is no ad product. Write one of {', '.join(PRODUCTS.values())}.")
            kinds = np.where((kinds == "") & (codes != self._product), [PRODUCTS[code] for code in codes], kinds)
        costs = rows.values.get("cost", pa.repeat(0, len(kinds)))
        for kind in set(kinds) - {""}:
            self._rows[key := (kind, currency or profile_currency)] += int((kinds == kind).sum())
            self._cost[key] += pc.sum(costs.filter(kinds == kind)).as_py()
            self._file.has_others_rows = True
        return rows.where(kinds == "")

    def left_out(self) -> Iterator[str]:
        for (kind, currency), count in sorted(self._rows.items()):
            cure = "into that product's table" if kind in PRODUCTS.values() else "with that profile's --account"
            cost = f"{self._cost[kind, currency]:,.2f} {currency}"
            yield f"Its rows of {kind} are left out: {count:,}, with {cost}. Import the file again, {cure}."

    def _of_country(self, column: SheetColumn | None, country: str | None, length: int) -> Mask:
        """Only the euro is the currency of several marketplaces."""
        texts = [fold(text) for text in column.cells.to_pylist()] if column else [""] * length
        if country is None or ("" in texts and not self._file.options.marketplace):
            raise Problem(
                "it does not show of which marketplace its euros are, and such an export can mix them. Export it with "
                f"Country, or, if all are of one marketplace, say so, as in --marketplace {country or 'DE'}"
            )
        codes = {fold(text): code for code, name in _EURO_MARKETPLACES.items() for text in (code, name)} | {"": country}
        found = np.array([codes.get(text, "") for text in texts], object)
        if column:
            column.refuse(found == "", f"is no marketplace of the euro. Write one of {', '.join(_EURO_MARKETPLACES)}.")
        return found == country
