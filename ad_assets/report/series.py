"""The bars of the charts and the lines of their table: days, or months where days would be too many."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import groupby

from ad_assets.models.closes import days_of
from ad_assets.report.sums import FIGURES, DailySums
from ad_assets.report.words import day

MEASURES = ("spend", "ad_revenue", "attributed_sales")
"""These figures are columns of `ads.daily`, and get a chart."""
_MOST_DAYS = 62


@dataclass
class Step:
    """A day or a month."""

    days: list[date]
    title: str
    amounts: dict[str, Decimal | None]
    """A measure is None if it lacks a rate, or if nothing has arrived."""
    incomplete: dict[str, int]
    """By measure, this is how many of the days are incomplete."""
    incomplete_days: int


def is_by_month(days: Sequence[date]) -> bool:
    return len(days) > _MOST_DAYS


def steps(sums: DailySums) -> list[Step]:
    by_month = is_by_month(sums.selection.days)
    stored = {name: sums.stored_days(FIGURES[name]) for name in MEASURES}
    complete = {name: sums.complete_days(FIGURES[name]) for name in MEASURES}
    incomplete = {row["date"] for row in sums.selection.daily if not row["complete"]}

    def step(days: list[date]) -> Step:
        amounts = {
            name: None if stored[name].isdisjoint(days) else FIGURES[name].value(sums.by_day[each] for each in days)
            for name in MEASURES
        }
        gaps = {name: len(incomplete.intersection(days) - complete[name]) for name in MEASURES}
        return Step(days, _month(days) if by_month else day(days[0]), amounts, gaps, len(incomplete.intersection(days)))

    return [step(list(run)) for _, run in groupby(sums.selection.days, lambda each: each.month if by_month else each)]


def _month(days: list[date]) -> str:
    if days == days_of(days[0].replace(day=1)):
        return f"{days[0]:%b %Y}"
    return day(days[0]) if len(days) == 1 else f"{days[0].day} to {day(days[-1])}"
