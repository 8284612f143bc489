"""Turns the figures into HTML. Jinja escapes all text."""

import re
from collections import defaultdict
from datetime import date
from functools import partial
from importlib.resources import files
from itertools import groupby
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from ad_assets.days import now
from ad_assets.engine.states import State
from ad_assets.models.inputs import AccountKey
from ad_assets.report.charts import Axis
from ad_assets.report.figures import PageFigures, Row
from ad_assets.report.words import FILTERS

_WORST_FIRST = list(State)


class Measure(NamedTuple):
    """A column of `ads.daily`, which gets a total and a chart."""

    column: str
    title: str
    note: str


class Stretch(NamedTuple):
    """Consecutive days of one account that are in one state, for one reason."""

    state: State
    reason: str
    days: list[date]


def render(figures: PageFigures) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= FILTERS | {"named": partial(_with_names, figures.account_names)}
    environment.globals["Axis"] = Axis
    stretches = _stretches(figures)
    shown = {stretch.state for stretches_of_one in stretches.values() for stretch in stretches_of_one}
    return environment.get_template("page.html").render(
        vars(figures),
        measures=_measures(figures),
        stretches=stretches,
        states=[state for state in reversed(State) if state in shown],
        made_at=now(),
        style=files(__package__).joinpath("page.css").read_text("utf-8"),
    )


def _measures(figures: PageFigures) -> list[Measure]:
    """Returns the measures that a source of the page feeds."""

    def notes(kind: str) -> str:
        return " ".join(dict.fromkeys(feed.note for feed in figures.feeds if feed.kind == kind and feed.note))

    kinds, measures = {feed.kind for feed in figures.feeds}, []
    if "spend" in kinds:
        measures.append(Measure("spend", "Advertising spend", notes("spend") or "Each amount is counted once."))
    if "revenue" in kinds:
        measures.append(Measure("ad_revenue", "Ad revenue", notes("revenue")))
    if any("sales" in feed.given for feed in figures.feeds):
        measures.append(Measure("attributed_sales", "Attributed sales", "Recent days are still growing."))
    return measures


def _with_names(account_names: dict[AccountKey, str], waiting_for: str) -> str:
    """`ads.daily.waiting_for` lists ids, which a reader does not know."""
    names = {id: name for (_, id), name in account_names.items()}
    return re.sub(r"[^ ,]+(?=,| \(| and )", lambda word: names.get(word[0], word[0]), waiting_for)


def _stretches(figures: PageFigures) -> dict[AccountKey, list[Stretch]]:
    """An account may have several tables. Its day shows the worst state among them."""
    found: dict[AccountKey, dict[date, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in figures.coverage:
        found[row["source"], row["account_id"]][row["date"]].append(row)

    def worst(rows: list[Row]) -> tuple[State, str]:
        if not rows:
            return State.MISSING, ""
        row = min(rows, key=lambda row: _WORST_FIRST.index(row["state"]))
        # A reason may quote a vendor's error, or the amounts of a file that all clients share.
        return State(row["state"]), "" if figures.narrowed else row["reason"] or ""

    days = [row["date"] for row in figures.daily]
    return {
        account: [Stretch(*key, list(run)) for key, run in groupby(days, lambda day: worst(by_day[day]))]  # noqa: B023
        for account, by_day in found.items()
    }
