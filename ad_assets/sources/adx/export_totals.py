"""Find an export's totals row, and hold the other rows against it."""

import re
from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import pyarrow.compute as pc

from ad_assets.sources.adx.export_headers import ExportField
from ad_assets.spreadsheet import NO_VALUE, Mask, Numbers, SheetColumn, matches

_TOTAL = r"(?i)^((grand |report )?totals?|total geral|sum):?$"
_ADDS_UP = re.compile(r"(CLICKS|IMPRESSIONS|REQUESTS|SERVED|REVENUE)$")  # unlike an eCPM, or the hour


def find_totals(dimensions: Sequence[SheetColumn], length: int) -> Mask:
    """Rows whose dimensions are all empty, or say "Total" and nothing else: an ad unit may have that name."""
    labelled, empty = np.zeros(length, bool), np.full(length, bool(dimensions))
    candidates = np.ones(length, bool)
    for column in dimensions:
        texts, index = column.where(candidates).distinct()
        is_label = matches(texts, _TOTAL)
        labelled[candidates] |= is_label[index]
        empty[candidates] &= matches(texts, "^$")[index]
        candidates[candidates.copy()] = (is_label | matches(texts, NO_VALUE))[index]
    return candidates & (labelled | empty)


def check_total(field: ExportField, column: SheetColumn, numbers: Numbers, totals: Mask) -> None:
    if not (totals.any() and field.data_format in ("INTEGER", "MONEY") and _ADDS_UP.search(field.rest_name)):
        return
    rows = numbers.values.filter(~totals)
    actual = pc.sum(rows, min_count=0).as_py()
    slack = Decimal(0)
    if field.data_format == "MONEY":
        # Each row was rounded on its own, and the total perhaps to cents.
        places = min(pc.max(numbers.places.filter(~totals)).as_py() or 0, 6)
        slack = (len(rows) * Decimal(10) ** -places + Decimal(10) ** -min(places, 2)) / 2
    stated = numbers.values.filter(totals).to_pylist()
    column.where(totals).refuse(
        np.array([total is not None and abs(total - actual) > slack for total in stated]),
        f"stands as the total, but the rows add up to {actual:,}. Rows were lost or changed: export the "
        "report again, or delete the totals row if you meant that.",
    )
