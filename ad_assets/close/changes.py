"""What has changed since a close, split by cause."""

from dataclasses import dataclass
from decimal import Decimal

import pyarrow as pa

from ad_assets.close.cents import apportion, rounded
from ad_assets.close.lines import MEASURES, Line, query
from ad_assets.lake.lake import Lake

CAUSES = {
    "restatement": "Restatement",
    "exchange_rate": "Exchange rate",
    "late_day": "Late day",
    "new_account": "New account",
}


@dataclass
class Changes:
    """The changes in cents. Each line's causes add up to its `change`, and the lines to the totals."""

    totals: list[Line]
    """There is one for each measure, which also has `closed` and `latest`."""
    lines: list[Line]
    """There is one for each campaign or site and measure that has changed. Spend comes first, and the largest first."""


def compare(lake: Lake, closed: pa.Table, latest: pa.Table) -> Changes:
    """Both have the columns of `ads.closes`, and the same currency."""
    exact, changes = query(lake, "changes", closed=closed, latest=latest).to_pylist(), Changes([], [])
    for measure, title in MEASURES.items():
        if lines := [line | {"measure": title} for line in exact if line["measure"] == measure]:
            parts = {(cause, number): line[cause] for cause in CAUSES for number, line in enumerate(lines)}
            was = sum(line["closed"] for line in lines)
            before, after = rounded(was), rounded(was + sum(parts.values()))
            for (cause, number), share in apportion(parts, after - before).items():
                lines[number][cause] = share
            for line in lines:
                line["change"] = sum(line[cause] for cause in CAUSES)
            sums = {column: sum(line[column] for line in lines) for column in (*CAUSES, "change")}
            changes.totals.append({"measure": title, "closed": before, **sums, "latest": after})
            changes.lines += sorted(filter(_size, lines), key=_size, reverse=True)
    return changes


def _size(line: Line) -> Decimal:
    return sum((abs(line[cause]) for cause in CAUSES), Decimal(0))
