"""Reads days in the spellings that spreadsheets give them."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date

import numpy as np
import pyarrow as pa

from ad_assets.spreadsheet.sheet import Hints, Mask, SheetColumn, fold, matches

_MONTHS = {
    spelling: number
    for names in (
        "january february march april may june july august september october november december",
        "janeiro fevereiro marco abril maio junho julho agosto setembro outubro novembro dezembro",
    )
    for number, name in enumerate(names.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
# Any other time of day may be a midnight that was moved to another zone, and so to another day.
_MIDNIGHT = re.compile(r"(?i)(T|,? )(0?0:00(:00(\.0+)?)?|12:00(:00)?\sAM) ?(Z|UTC|[+-]\d\d(:?\d\d)?)?$")
_YEAR = r"(?:19|20)\d\d"
_YEAR_FIRST = re.compile(rf"({_YEAR})(?:[-/.](\d\d?)[-/.](\d\d?)|(\d\d)(\d\d))")
# With dashes, a short year could as well be the first number.
_YEAR_LAST = re.compile(rf"(\d\d?)[-/.] ?(\d\d?)(?:[-/.] ?({_YEAR})|[/.](\d\d))")
_NAMED = re.compile(rf"(?:[a-z]+ )?(?:([a-z]+) (\d\d?)|(\d\d?) (?:de )?([a-z]+)(?: de)?) ({_YEAR}|\d\d)")
_MONTH_ALONE = re.compile(rf"({_YEAR}) (\d\d?|[a-z]+)|(\d\d?|[a-z]+) (?:de )?({_YEAR})")


def readings_of_date(text: str, or_month: bool = False) -> dict[str, date]:
    """Returns the days that `text` can mean: under "dmy" and "mdy" if that order matters, else under "any"."""
    text = _MIDNIGHT.sub("", text)
    candidates = {}
    if found := _YEAR_FIRST.fullmatch(text):
        candidates["any"] = (found[1], found[2] or found[4], found[3] or found[5])
    elif found := _YEAR_LAST.fullmatch(text):
        year = found[3] or found[4]
        candidates = {"dmy": (year, found[2], found[1]), "mdy": (year, found[1], found[2])}
    elif (found := _NAMED.fullmatch(fold(text))) and (month := _MONTHS.get(found[1] or found[4])):
        candidates["any"] = (found[5], str(month), found[2] or found[3])
    elif or_month and (found := _MONTH_ALONE.fullmatch(fold(text))) and not re.fullmatch(r"[\d.,]+", text):
        name = found[2] or found[3]
        candidates["any"] = (found[1] or found[4], str(_MONTHS.get(name, name)), "1")
    readings = {}
    for order, (y, m, d) in candidates.items():
        with suppress(ValueError):
            readings[order] = date(int(y) + (2000 if len(y) == 2 else 0), int(m), int(d))
    return readings


def orders_shown(column: SheetColumn) -> set[str]:
    """Returns the orders that the dates with one reading show, such as 13/04/2026."""
    readings = map(readings_of_date, column.distinct()[0].to_pylist())
    return {order for each in readings if len(each) == 1 for order in each} - {"any"}


def is_date(column: SheetColumn, or_month: bool) -> Mask:
    texts, index = column.distinct()
    return np.array([bool(readings_of_date(text, or_month)) for text in texts.to_pylist()], bool)[index]


def read_dates(
    column: SheetColumn, hints: Hints, elsewhere: Callable[[], set[str]] = set, or_month: bool = False
) -> pa.Array:
    """`elsewhere` gives the orders that the rest of the file shows. A month stands for its first day."""
    texts, index = column.distinct()
    readings = [readings_of_date(text, or_month) for text in texts.to_pylist()]
    meanings = np.array([len(set(each.values())) for each in readings], int)[index]
    column.refuse(matches(texts, r"^[34]\d{4}$")[index], "is not a date. In a spreadsheet, format the column as dates.")
    column.refuse((meanings == 0) & matches(texts, ".")[index], "is not a date. Write it as 2026-04-03.")
    if column.typed.any():
        # A spreadsheet that expects the other order swaps the dates that it can, and leaves the rest as text.
        column.refuse(
            np.array([bool(each) and "any" not in each for each in readings])[index],
            "is text among real dates, whose day and month may be swapped. Use the file as it was exported.",
        )
    shown = orders_shown(column) | elsewhere() if (meanings > 1).any() else set()
    orders = shown | {hints.date_order} if hints.date_order else shown
    cure = hints.cure("date_order", ("dmy", "mdy"), "Write it as 2026-04-03")
    if len(shown) > 1:
        cure = "The file uses both orders: write all its dates as 2026-04-03"
    elif shown and hints.spell:
        cure = (
            f"The file's other dates contradict {hints.spell('date_order', str(hints.date_order))}, so leave that out"
        )
    if len(orders) != 1:
        column.refuse(meanings > 1, f"can be read day first or month first. {cure}.")
    order = min(orders, default="any")
    days = [each.get(order) or next(iter(each.values()), None) for each in readings]
    return pa.array(days, pa.date32()).take(index)
