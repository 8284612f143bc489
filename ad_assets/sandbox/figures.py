"""The arithmetic that all vendors share.

A vendor's figures are whole numbers (money in millionths) on a grid of segments by days, where a segment is the
finest thing that it reports on. Every report is a roll-up of that grid, so all grains agree with each other.
"""

import hashlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

MICROS = 1_000_000

Array = NDArray[Any]
Row = dict[str, Any]
Item = TypeVar("Item")


@dataclass(frozen=True)
class Totals:
    """What one account's day of a table adds up to."""

    rows: int
    sums: dict[str, Decimal]
    currency: str


def stable_hash(*parts: object) -> int:
    """Returns 64 bits that, unlike hash(), are the same in every process."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest())


def days_between(first: date, last: date) -> list[date]:
    return [first + timedelta(days=offset) for offset in range((last - first).days + 1)]


def ratio(top: Array, bottom: Array) -> list[float | None]:
    """Divides row by row, and gives null where that is undefined."""
    return np.where(bottom == 0, np.array(None), np.round(top / np.maximum(bottom, 1), 4)).tolist()


def to_rows(columns: Mapping[str, Sequence[Any]]) -> list[Row]:
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


class Grid(Generic[Item]):
    """Segments by days, with chance that does not depend on which other days are asked for."""

    def __init__(self, label: Hashable, segments: Sequence[Item], days: Sequence[date], today: date) -> None:
        self.label, self.segments, self.days = label, segments, days
        self._ordinals = np.array([day.toordinal() for day in days], dtype=np.int64)
        self.ages = today.toordinal() - self._ordinals

    def chance(self, purpose: Hashable, low: float = 0, high: float = 1, *, daily: bool = True) -> Array:
        """Returns a number between low and high for each segment and day; the same on all days unless `daily`."""
        segments = np.arange(len(self.segments), dtype=np.uint64)[:, None] << np.uint64(32)
        bits = segments + (self._ordinals * daily).astype(np.uint64) + np.uint64(stable_hash(self.label, purpose))
        for multiplier in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
            bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(multiplier)
        return low + (high - low) * (bits / 2.0**64)

    def each(self, value: Callable[[Item], float]) -> Array:
        """Returns a value of each segment, in a shape that multiplies with the grid."""
        return np.array([value(segment) for segment in self.segments]).reshape(-1, 1)

    def unsettled(self, settles_after: int) -> Array:
        """Returns for each day a share that is 1 on the day itself, and falls to 0 at the age at which it is final."""
        return np.clip(1 - self.ages / settles_after, 0, 1)

    def traffic(self, low: int, high: int, settles_after: int, volume: Array, elapsed: Array | None = None) -> Array:
        """Returns impressions, which rise at weekends, scale with `volume`, and fall as invalid traffic is found.

        `elapsed` is the share of each day that has passed. Without it, half of today has.
        """
        weekend = np.array([1.2 if day.weekday() >= 5 else 1.0 for day in self.days])
        usual = self.chance("size", low, high, daily=False) * self.chance("day", 0.8, 1.2) * weekend * volume
        present = self.present(settled=self.ages >= settles_after)
        return np.floor(usual * present * self._known(settles_after, elapsed))

    def spread(self, totals: Array, settles_after: int, elapsed: Array | None = None, among: Array | int = 1) -> Array:
        """Returns each day's total in whole numbers over the segments that `among` marks.

        It is exact once the day is final.
        """
        weights = self.chance("size", 1, 4, daily=False) * self.chance("day", 0.8, 1.2) * among
        shares = weights / weights.sum(axis=0) * self._known(settles_after, elapsed)
        return np.diff(np.round(shares.cumsum(axis=0) * totals * (self.ages >= 0)), axis=0, prepend=0)

    def _known(self, settles_after: int, elapsed: Array | None) -> Array:
        """Returns how much of each day's final traffic the vendor states now."""
        elapsed = np.where(self.ages == 0, 0.5, 1) if elapsed is None else elapsed
        return elapsed * (1 + 0.05 * self.unsettled(settles_after))

    def present(self, settled: Array | bool) -> Array:
        """Marks where there is traffic. Some segments are idle, and a few more vanish once a day has settled."""
        luck = self.chance("idle")
        luck[:1] = 1  # No day may become empty, which a careful client would hold back.
        return (luck > np.where(settled, 0.12, 0.08)) & (self.ages >= 0)


class Rollup(Generic[Item]):
    """The rows of one report: one for each key and period that has any `activity`.

    A segment whose key is None is left out. Rows are not in date order, as no vendor promises that.
    """

    def __init__(
        self,
        grid: Grid[Item],
        key: Callable[[Item], Hashable],
        activity: Array,
        period: Callable[[date], Hashable] = lambda day: day,
    ) -> None:
        self.segments, groups = _group(grid.segments, key)
        self.days, periods = _group(grid.days, period)
        self._kept = groups >= 0
        self._slots = (groups[self._kept, None] * len(self.days) + periods).ravel()
        self._rows = np.flatnonzero(self._add(activity))
        self.segment_of_row, self.day_of_row = np.divmod(self._rows, max(len(self.days), 1))

    def __len__(self) -> int:
        return len(self._rows)

    def sum(self, figures: Array) -> Array:
        return self._add(figures)[self._rows].astype(np.int64)

    def total(self, figures: Array, *, money: bool = False) -> Decimal:
        return Decimal(int(self.sum(figures).sum())) / (MICROS if money else 1)

    def by_segment(self, value: Callable[[Item], Any]) -> list[Any]:
        values = [value(segment) for segment in self.segments]
        return [values[index] for index in self.segment_of_row.tolist()]

    def by_day(self, value: Callable[[date], Any]) -> list[Any]:
        values = [value(day) for day in self.days]
        return [values[index] for index in self.day_of_row.tolist()]

    def _add(self, figures: Array) -> Array:
        return np.bincount(self._slots, figures[self._kept].ravel())


def _group(items: Sequence[Item], key: Callable[[Item], Hashable]) -> tuple[list[Item], Array]:
    """Returns the first item of each group, and each item's group number, which is -1 for the key None."""
    firsts: list[Item] = []
    numbers: dict[Hashable, int] = {None: -1}
    keys = [key(item) for item in items]
    for item, item_key in zip(items, keys, strict=True):
        if item_key not in numbers:
            numbers[item_key] = len(firsts)
            firsts.append(item)
    return firsts, np.array([numbers[item_key] for item_key in keys], dtype=np.int64)
