"""Compares the money in two files slice by slice, such as by app and network."""

from collections import Counter
from collections.abc import Iterable
from decimal import Decimal

from ad_assets.lake.dayfile import DayFile

_NAMED_AT_MOST = 10
_TRIFLE = 1  # less than one unit of currency vanishes all the time


def slices(file: DayFile) -> dict[str, Decimal]:
    """The table's first total, by its watched columns and currency."""
    table = file.table
    keys, amount = [*table.watched, table.currency], table.totals[0]
    sums: Counter[str] = Counter()
    for rows in file.batches(columns=[*keys, amount]):
        for group in rows.group_by(keys, use_threads=False).aggregate([(amount, "sum")]).to_pylist():
            sums[" / ".join(str(group[key]) for key in keys)] += group[f"{amount}_sum"] or 0
    return {name: Decimal(total) for name, total in sums.items()}


def losses(old: DayFile, new: DayFile) -> str:
    before, after = slices(old), slices(new)
    lost = [
        f"{name} fell from {amount:.2f} to {after.get(name, 0):.2f}"
        for name, amount in sorted(before.items(), key=lambda item: -item[1])
        if amount >= _TRIFLE and after.get(name, 0) < amount / 2
    ]
    return f"Most of the {old.table.totals[0]} is gone: {listed(lost)}." if lost else ""


def listed(items: Iterable[str]) -> str:
    named = list(items)
    more = len(named) - _NAMED_AT_MOST
    return "; ".join(named[:_NAMED_AT_MOST]) + (f"; and {more} more" if more > 0 else "")
