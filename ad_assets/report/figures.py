"""What the page shows. Every query reads through one selection, so no other client's rows reach the template."""

from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal

from ad_assets.days import today
from ad_assets.errors import BadUsage, Problem
from ad_assets.models.clients import pacing
from ad_assets.models.closes import days_of, month_of
from ad_assets.models.inputs import AccountKey
from ad_assets.models.settings import ClientSettings
from ad_assets.models.tables import CLIENT_DAILY
from ad_assets.project import Project
from ad_assets.report import gaps
from ad_assets.report.changes import Comparison, compare
from ad_assets.report.period import Period
from ad_assets.report.rankings import profit_by_app, rankings
from ad_assets.report.selection import Row, Selection, client_title, query_text
from ad_assets.report.series import Step, steps
from ad_assets.report.sums import FIGURES, DailySums, total
from ad_assets.report.workings import Workings


@dataclass
class Total:
    """A figure over the period."""

    value: Decimal | None
    terms: dict[str, Decimal | None]
    """These are all the sums over the same days, by column."""
    days: int
    sources: list[str]
    """These are the labels of the sources that have fed it."""
    notes: list[str]


@dataclass
class PageFigures:
    """All that a page holds."""

    title: str
    period: Period
    currency: str
    client: ClientSettings | None
    """It is given if the page shows all of a client's accounts."""
    warnings: list[str]
    """They tell the operator of what was asked for, and is not on the page."""
    account_names: dict[AccountKey, str]
    labels: dict[str, str]
    """These are the sources' labels."""
    totals: dict[str, Total]
    """It has the figures that a source of the page feeds, also if that has never answered."""
    comparisons: dict[str, Comparison]
    steps: list[Step]
    gaps: list[str]
    missing_rates: list[Row]
    budgets: list[Row]
    rankings: dict[str, list[Row]]
    workings: Workings | None
    """A page for a client or for some accounts has none, and may leave the house."""


def gather(project: Project, client: str | None, ids: list[str], first: date | None, last: date | None) -> PageFigures:
    period = Period.of(project, first, last)
    selection = Selection.of(project, period.days, client)
    if ids:
        selection = replace(selection, accounts=_with_ids(selection, ids))
    sums, names, is_operators = DailySums(selection), _account_names(selection), selection.accounts is None
    if not any(arrived.stored for arrived in sums.arrivals.values()):
        raise Problem(
            f"No spend or revenue is stored for {period.days[0]} to {period.days[-1]}. Run `ad-assets sync` first; "
            "`ad-assets status` shows what is missing."
        )
    listed = replace(selection, accounts=list(project.models.inputs.clients)) if is_operators else selection
    totals = {name: _total(sums, name) for name, figure in FIGURES.items() if sums.feeds(figure)}
    return PageFigures(
        title=", ".join(names.values()) if ids else client_title(project, client) if client else "",
        period=period,
        currency=selection.currency,
        client=project.settings.clients[client] if client and not ids else None,
        warnings=[*filter(None, [period.shortfall, listed.unknown_accounts()])],
        account_names=names,
        labels=project.models.labels,
        totals=totals,
        comparisons=compare(sums, period),
        steps=steps(sums),
        gaps=gaps.for_operator(sums, names) if is_operators else gaps.for_client(sums),
        missing_rates=selection.query(query_text("missing_rates")).to_pylist(),
        budgets=[] if ids else _budgets(project, client, period.days[-1].replace(day=1)),
        rankings=rankings(selection) | {"apps": profit_by_app(selection) if "profit" in totals else []},
        workings=Workings.of(selection) if is_operators else None,
    )


def _total(sums: DailySums, name: str) -> Total:
    figure, labels = FIGURES[name], sums.selection.project.models.labels
    complete = sums.complete_days(figure)
    # While a day's spend is missing, all its revenue would pass for profit.
    days = [each for day, each in sums.by_day.items() if name != "profit" or day in complete]
    columns = {term for each in FIGURES.values() for term in (each.top, each.bottom) if term}
    feeds = sorted(sums.feeds(figure), key=lambda feed: feed.table.name)
    return Total(
        figure.value(days) if days and sums.stored_days(figure) else None,
        {column: total(days, column) for column in columns},
        len(days),
        list(dict.fromkeys(labels[feed.source] for feed in feeds)),
        list(dict.fromkeys(feed.note for feed in feeds if feed.note)),
    )


def _budgets(project: Project, client: str | None, month: date) -> list[Row]:
    """They are computed afresh, so that a budget which was edited since the last sync shows."""
    clients = project.models.inputs.served
    wanted = {name for name in clients if client in (None, name) and clients[name].budget(month) is not None}
    days = sorted({*days_of(month), today()}.intersection(project.models.days()))  # Today tells that a month is past.
    rows = pacing(project.lake, project.models.compute(CLIENT_DAILY, days)) if wanted else []
    rows = [row for row in rows if row["client"] in wanted and row["month"] == month_of(month)]
    is_past = days_of(month)[-1] < today()
    return [row | {"title": client_title(project, row["client"]), "is_past": is_past} for row in rows]


def _account_names(selection: Selection) -> dict[AccountKey, str]:
    rows = selection.query("FROM names ORDER BY source, account").to_pylist()
    return {(row["source"], row["account_id"]): row["account"] for row in rows}


def _with_ids(selection: Selection, ids: list[str]) -> list[AccountKey]:
    accounts = [(source, id) for source, id in _account_names(selection) if id and id in ids]
    for unknown in set(ids) - {id for _, id in accounts}:
        whose = "an account" if selection.accounts is None else "one of this client's accounts"
        raise BadUsage(f'{unknown} is not {whose}. `ad-assets sql "FROM ads.accounts"` lists them.')
    return accounts
