"""How each figure has changed from the period before, comparing like with like."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from ad_assets.models.tables import DAILY
from ad_assets.report.ages import at_equal_age
from ad_assets.report.period import Period
from ad_assets.report.sums import FIGURES, DailySums, Figure, Sums


class Comparison(NamedTuple):
    """A figure over the days that can be compared, in both periods."""

    earlier: Decimal
    later: Decimal
    days: int
    """So many of the page's days are in it."""


def compare(later: DailySums, period: Period) -> dict[str, Comparison]:
    """Returns the comparisons that can be made, by figure. Fewer pairs than half the days would mislead."""
    stored = sorted(later.selection.project.lake.files(DAILY).keys() & period.earlier)
    if 2 * len(stored) < len(period.days):
        return {}
    earlier, shift = DailySums(replace(later.selection, days=stored)), period.days[0] - period.earlier[0]
    partners = {day: min(day + shift, period.days[-1]) for day in stored}
    young = at_equal_age(earlier.selection, earlier.by_day, partners)
    found = {}
    for name, figure in FIGURES.items():
        before = _usable(figure, earlier, young if figure.grows else earlier.by_day)
        if comparison := _compare(figure, period, before, _usable(figure, later, later.by_day)):
            found[name] = comparison
    return found


def _usable(figure: Figure, days: DailySums, sums: Mapping[date, Sums]) -> dict[date, Sums]:
    return {day: sums[day] for day in days.complete_days(figure) if figure.is_known(sums[day])}


def _compare(figure: Figure, period: Period, before: dict[date, Sums], after: dict[date, Sums]) -> Comparison | None:
    pairs = [(a, b) for a, b in zip(period.earlier, period.days, strict=False) if a in before and b in after]
    if 2 * len(pairs) < len(period.days):
        return None
    # A whole month keeps the days that the other lacks. In ACOS and ROAS they would only add sales of another age.
    extra = (
        []
        if figure.bottom and figure.grows
        else [*period.earlier[len(period.days) :], *period.days[len(period.earlier) :]]
    )
    counted = {*extra, *(day for pair in pairs for day in pair)}
    before, after = ({day: sums for day, sums in each.items() if day in counted} for each in (before, after))
    was, now = figure.value(before.values()), figure.value(after.values())
    return None if was is None or now is None else Comparison(was, now, len(after))
