"""What the page shows. Every query reads through one selection, so no other client's rows reach the template."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from importlib.resources import files
from typing import Any, NamedTuple

import pyarrow as pa

from ad_assets.days import DAY, between, today
from ad_assets.engine.feeds import Feed
from ad_assets.errors import BadUsage, Problem
from ad_assets.models.inputs import AccountKey
from ad_assets.models.tables import DAILY, PROFIT
from ad_assets.project import Project
from ad_assets.report.selection import Selection, client_title
from ad_assets.report.words import day

Row = dict[str, Any]

_DEFAULT_DAYS = 30
_MEASURES = {"spend": "spend", "revenue": "ad_revenue", "sales": "attributed_sales"}
_RANKINGS = ("campaigns", "networks", "sites", "products", "search_terms")


class Comparison(NamedTuple):
    """The totals of the days that are complete both in the period and in the one before."""

    days: int
    earlier_period: list[date]
    earlier: Row
    later: Row


@dataclass
class PageFigures:
    """All that a page holds."""

    title: str
    narrowed: bool
    """It is for a client or for some accounts, and may leave the house."""
    currency: str
    warnings: list[str]
    """They tell of what was asked for, and is not on the page."""
    account_names: dict[AccountKey, str]
    feeds: list[Feed]
    """These are the feeds of the page's accounts, also if they have never answered."""
    labels: Mapping[str, str]
    """These are the sources' labels."""
    daily: list[Row]
    totals: Row
    comparison: Comparison | None
    rankings: dict[str, list[Row]]
    restatements: list[Row]
    missing_rates: list[Row]
    coverage: list[Row]


def gather(project: Project, client: str | None, ids: list[str], first: date | None, last: date | None) -> PageFigures:
    days = _days(project, first, last)
    selection = Selection.of(project, days, client)
    if ids:
        selection = replace(selection, accounts=_with_ids(selection, ids))
    coverage, names = _query(selection, "coverage"), _account_names(selection)
    if not any(row["has_answer"] for row in coverage):
        raise Problem(
            f"No spend or revenue is stored for {days[0]} to {days[-1]}. Run `ad-assets sync` first; "
            "`ad-assets status` shows what is missing."
        )
    rankings = {name: _top(selection, name) for name in _RANKINGS}
    apps = list(project.settings.apps)
    rankings["apps"] = _top(selection, "apps", {"apps": apps}, profit=selection.compute(PROFIT)) if apps else []
    return PageFigures(
        title=", ".join(names.values()) if ids else client_title(project, client) if client else "",
        narrowed=selection.accounts is not None,
        currency=selection.currency,
        warnings=[*filter(None, [_cut(days, first, last), selection.unknown_accounts()])],
        account_names=names,
        feeds=selection.feeds,
        labels=project.models.labels,
        daily=selection.daily,
        totals=_totals(selection, days),
        comparison=_compare(selection),
        rankings=rankings,
        restatements=_restatements(selection),
        missing_rates=_query(selection, "missing_rates"),
        coverage=coverage,
    )


def _days(project: Project, first: date | None, last: date | None) -> list[date]:
    if first and last and first > last:
        raise BadUsage(f"--from {first} is after --to {last}. Swap them.")
    stored = project.lake.files(DAILY)
    if not stored:
        raise Problem("The lake holds no ads.* tables to report on. Run `ad-assets sync` first.")
    last = min(last or max(stored), today())
    days = between(max(first or date.min, min(stored)), last)
    if not days:
        raise BadUsage(f"The lake holds {min(stored)} to {max(stored)}. Choose --from and --to within that.")
    return days if first else days[-_DEFAULT_DAYS:]


def _cut(days: list[date], first: date | None, last: date | None) -> str:
    ends = [f"before {day(days[0])}"] if first and first < days[0] else []
    ends += [f"after {day(days[-1])}"] if last and last > days[-1] else []
    return f"The period is shorter than was asked for: nothing is stored {' or '.join(ends)}." if ends else ""


def _account_names(selection: Selection) -> dict[AccountKey, str]:
    rows = selection.query("FROM names ORDER BY source, account").to_pylist()
    return {(row["source"], row["account_id"]): row["account"] for row in rows}


def _with_ids(selection: Selection, ids: list[str]) -> list[AccountKey]:
    accounts = [(source, id) for source, id in _account_names(selection) if id and id in ids]
    for unknown in set(ids) - {id for _, id in accounts}:
        whose = "an account" if selection.accounts is None else "one of this client's accounts"
        raise BadUsage(f'{unknown} is not {whose}. `ad-assets sql "FROM ads.accounts"` lists them.')
    return accounts


def _compare(selection: Selection) -> Comparison | None:
    """Each day is paired with the one a period earlier. Fewer pairs than half the days would mislead."""
    length = len(selection.days) * DAY
    period = [day - length for day in selection.days]
    earlier = replace(selection, days=sorted(selection.project.lake.files(DAILY).keys() & period))
    if 2 * len(earlier.days) < len(period):
        return None
    complete = {row["date"] for row in earlier.daily + selection.daily if row["complete"]}
    paired = [day for day in selection.days if {day, day - length} <= complete]
    if 2 * len(paired) < len(period):
        return None
    return Comparison(
        len(paired), period, _totals(earlier, [day - length for day in paired]), _totals(selection, paired)
    )


def _restatements(selection: Selection) -> list[Row]:
    labels = selection.project.models.labels
    metrics = [
        {"table_name": feed.table.name, "source": feed.source, "label": labels[feed.source]}
        | {"metric": feed.given[column].strip('"'), "measure": measure}
        for feed in selection.feeds
        for column, measure in _MEASURES.items()
        if column in feed.given
    ]
    parameters = {"narrowed": selection.accounts is not None}
    return selection.query(_text("restatements"), parameters, metrics=pa.Table.from_pylist(metrics)).to_pylist()


def _totals(selection: Selection, days: list[date]) -> Row:
    return selection.query(_text("totals"), {"days": days}).to_pylist()[0]


def _top(selection: Selection, name: str, parameters: Row | None = None, **frames: pa.Table) -> list[Row]:
    return selection.query(f"WITH candidates AS ({_text(name)}) {_text('top')}", parameters, **frames).to_pylist()


def _query(selection: Selection, name: str) -> list[Row]:
    return selection.query(_text(name)).to_pylist()


def _text(query: str) -> str:
    return files(__package__).joinpath("queries", f"{query}.sql").read_text("utf-8")
