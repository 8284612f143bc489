"""A close's rows as finance reads them: summed by campaign, account, client or day, and in whole cents."""

from collections.abc import Collection, Mapping, Sequence
from importlib.resources import files
from itertools import groupby
from typing import Any

import pyarrow as pa

from ad_assets.close.cents import apportion
from ad_assets.lake.lake import Lake
from ad_assets.lake.query import sql
from ad_assets.models.queries import macros

Line = dict[str, Any]

MEASURES = {"spend": "Spend", "revenue": "Ad revenue", "sales": "Attributed sales"}
ORIGINALS = {f"original_{measure}": f"{title} (original)" for measure, title in MEASURES.items()}
ACCOUNT = ("client", "source", "account_id", "account_name", "original_currency")
"""An account that has money in several currencies gets a line for each."""


def query_text(name: str) -> str:
    return files(__package__).joinpath("queries", f"{name}.sql").read_text("utf-8")


def query(lake: Lake, name: str, parameters: Mapping[str, object] | None = None, **frames: pa.Table) -> pa.Table:
    """Runs one of this package's queries over rows in memory."""
    return sql(lake, macros() + query_text(name), {}, parameters, frames)


def in_cents(rows: pa.Table, levels: Sequence[str] = ()) -> list[Line]:
    """The lines add up to the rounded total, and to a rounded subtotal at each of the levels."""
    lines = rows.to_pylist()
    paths = [(*(line[level] for level in levels), number) for number, line in enumerate(lines)]
    for measure in MEASURES:
        exact = {path: line[measure] for path, line in zip(paths, lines, strict=True) if line[measure] is not None}
        for path, share in apportion(exact).items():
            lines[path[-1]][measure] = share
    return lines


def subtotals(lines: Sequence[Line], keys: Sequence[str], measures: Collection[str]) -> list[Line]:
    """Sums lines that are sorted by these keys. A measure that none of a group has stays empty."""
    sums = []
    for values, group in groupby(lines, lambda line: [line[key] for key in keys]):
        members = list(group)
        amounts = {measure: [line[measure] for line in members if line[measure] is not None] for measure in measures}
        sums.append(dict(zip(keys, values, strict=True)) | {m: sum(each) for m, each in amounts.items() if each})
    return sums
