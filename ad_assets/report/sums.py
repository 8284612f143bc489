"""The page's figures, what each is made of, and the days on which it is complete."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property

from ad_assets.engine.feeds import Feed
from ad_assets.models.completeness import Arrivals
from ad_assets.report.selection import Selection, query_text

Sums = Mapping[str, Decimal | None]
"""These are the columns of sums.sql. An amount that lacks a rate is None."""


@dataclass(frozen=True)
class Figure:
    """A sum, or the ratio of two."""

    title: str
    fed_by: tuple[str, ...]
    """Its sources are the feeds that give these columns. It needs one for each."""
    top: str
    bottom: str = ""
    scale: int = 1
    grows: bool = False
    """It moves for weeks after its day, as sales come in."""

    def value(self, days: Iterable[Sums]) -> Decimal | None:
        top, bottom = total(days := list(days), self.top), total(days, self.bottom) if self.bottom else 1
        return None if top is None or not bottom else self.scale * top / bottom

    def is_known(self, day: Sums) -> bool:
        return all(day[term] is not None for term in (self.top, self.bottom) if term)


FIGURES = {
    "spend": Figure("Advertising spend", ("spend",), "spend"),
    "ad_revenue": Figure("Ad revenue", ("revenue",), "ad_revenue"),
    "attributed_sales": Figure("Attributed sales", ("sales",), "attributed_sales", grows=True),
    "orders": Figure("Orders", ("orders",), "orders", grows=True),
    "acos": Figure("ACOS", ("sales",), "spend_on_sales", "attributed_sales", 100, grows=True),
    "roas": Figure("ROAS", ("sales",), "attributed_sales", "spend_on_sales", grows=True),
    "cpi": Figure("CPI", ("installs",), "spend_on_installs", "installs"),
    "ecpm": Figure("eCPM", ("revenue",), "revenue_on_impressions", "impressions", 1000),
    "profit": Figure("Profit", ("spend", "revenue"), "profit"),
}


def total(days: Iterable[Sums], column: str) -> Decimal | None:
    """It is None if a day lacks a rate."""
    amounts = [each[column] for each in days]
    return None if None in amounts else sum(filter(None, amounts), Decimal())


class DailySums:
    """A selection's sums, day by day."""

    def __init__(self, selection: Selection) -> None:
        self.selection, self._feeds = selection, set(selection.feeds)
        rows = selection.query(query_text("sums"), {"days": selection.days}).to_pylist()
        self.by_day: dict[date, Sums] = {row["date"]: row for row in rows}

    @cached_property
    def arrivals(self) -> dict[date, Arrivals]:
        return self.selection.project.models.arrivals(self.selection.days, self.selection.accounts)

    def feeds(self, figure: Figure) -> set[Feed]:
        found = [{feed for feed in self._feeds if column in feed.given} for column in figure.fed_by]
        return set().union(*found) if all(found) else set()

    def stored_days(self, figure: Figure) -> set[date]:
        """Returns the days for which one of the figure's own sources has answered, or has ended."""
        own = self.feeds(figure)
        return {day for day, arrived in self.arrivals.items() if own & (arrived.stored | arrived.ended)}

    def complete_days(self, figure: Figure) -> set[date]:
        """Returns the days on which the figure's own sources are complete, whatever the others are."""
        own = self.feeds(figure)
        kinds = {feed.kind for feed in own}

        def is_complete(arrived: Arrivals, sums: Sums) -> bool:
            is_awaited = any(wait.feed in own for wait in arrived.waits) or not kinds.isdisjoint(arrived.lags)
            is_disputed = "spend" in figure.fed_by and sums["unmatched"] is not None
            return not is_awaited and not is_disputed and figure.is_known(sums)

        return {day for day in self.stored_days(figure) if is_complete(self.arrivals[day], self.by_day[day])}
