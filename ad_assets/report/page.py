"""Turns the figures into HTML. Jinja escapes all text."""

from datetime import date
from decimal import ROUND_HALF_UP, Decimal
from importlib.resources import files
from itertools import groupby
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from ad_assets.days import between, now
from ad_assets.engine.policy import State
from ad_assets.report.charts import by_day
from ad_assets.report.figures import Figures


class Measure(NamedTuple):
    column: str
    title: str
    note: str
    colour: str
    sources: set[str]


class Stretch(NamedTuple):
    """Consecutive days of one account in one state."""

    state: str
    days: list[date]


_MEASURES = (
    Measure("spend", "Advertising spend", "Each amount counted once", "#2456a6", {"appsflyer", "amazon"}),
    Measure("ad_revenue", "AdX revenue (estimate)", "Google's estimate, not its payment", "#13806b", {"adx"}),
    Measure("attributed_sales", "Attributed sales", "By Amazon. Recent days are still growing", "#7a4fb0", {"amazon"}),
)


def render(figures: Figures) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"money": _money, "count": _count, "day": _day}
    measures = [measure for measure in _MEASURES if measure.sources & figures.sources]
    return environment.get_template("page.html").render(
        vars(figures),
        measures=measures,
        charts={m.column: by_day(figures.daily, m.column, m.colour, figures.currency) for m in measures},
        stretches=_stretches(figures),
        made_at=now(),
        style=files(__package__).joinpath("page.css").read_text("utf-8"),
        plotly=get_plotlyjs(),
    )


def _stretches(figures: Figures) -> dict[tuple[str, str], list[Stretch]]:
    days, found = between(figures.first, figures.last), {}
    for account, rows in groupby(figures.coverage, lambda row: (row["source"], row["account_id"])):
        states = dict.fromkeys(days, State.MISSING) | {row["date"]: row["state"] for row in rows}
        found[account] = [Stretch(state, list(run)) for state, run in groupby(days, states.__getitem__)]
    return found


def _money(amount: Decimal, sign: str = "-") -> str:
    return f"{amount.quantize(Decimal('0.01'), ROUND_HALF_UP):{sign},}".replace("-", "\N{MINUS SIGN}")


def _count(number: Decimal | None) -> str:
    return "\N{EN DASH}" if number is None else f"{number:,}"


def _day(day: date) -> str:
    return f"{day.day} {day:%b %Y}"
