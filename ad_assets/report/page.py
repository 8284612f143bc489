"""Turns the figures into HTML. Jinja escapes all text."""

from datetime import date
from importlib.resources import files
from itertools import groupby
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from ad_assets.days import between, now
from ad_assets.engine.states import State
from ad_assets.report.charts import Axis
from ad_assets.report.figures import Figures
from ad_assets.report.words import FILTERS


class Measure(NamedTuple):
    column: str
    title: str
    note: str
    sources: set[str]


class Stretch(NamedTuple):
    """Consecutive days of one account in one state."""

    state: str
    days: list[date]


_MEASURES = (
    Measure("spend", "Advertising spend", "Each amount counted once", {"appsflyer", "amazon"}),
    Measure("ad_revenue", "AdX revenue (estimate)", "Google's estimate, not its payment", {"adx"}),
    Measure("attributed_sales", "Attributed sales", "By Amazon. Recent days are still growing", {"amazon"}),
)


def render(figures: Figures) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= FILTERS
    environment.globals["Axis"] = Axis
    measures = [measure for measure in _MEASURES if measure.sources & figures.sources]
    return environment.get_template("page.html").render(
        vars(figures),
        measures=measures,
        stretches=_stretches(figures),
        made_at=now(),
        style=files(__package__).joinpath("page.css").read_text("utf-8"),
    )


def _stretches(figures: Figures) -> dict[tuple[str, str], list[Stretch]]:
    days, found = between(figures.first, figures.last), {}
    for account, rows in groupby(figures.coverage, lambda row: (row["source"], row["account_id"])):
        states = dict.fromkeys(days, State.MISSING) | {row["date"]: row["state"] for row in rows}
        found[account] = [Stretch(state, list(run)) for state, run in groupby(days, states.__getitem__)]
    return found
