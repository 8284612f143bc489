"""The geometry of a bar chart. The browser lays it out, so it fits any screen or sheet of paper with no script."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from math import ceil, floor
from typing import Self

_MOST_STEPS = 4


@dataclass(frozen=True)
class Axis:
    """A scale with round ticks that takes in zero and every amount."""

    ticks: list[Decimal]

    @classmethod
    def around(cls, amounts: Iterable[Decimal | None]) -> Self:
        known = [Decimal(0), *filter(None, amounts)]
        low, high = min(known), max(known) if any(known) else Decimal(1)
        least = (high - low) / _MOST_STEPS
        steps = (Decimal(digit).scaleb(least.adjusted()) for digit in (1, 2, 5, 10))
        step = next(step for step in steps if step >= least)
        return cls([step * number for number in range(floor(low / step), ceil(high / step) + 1)])

    def percent(self, amount: Decimal | int) -> Decimal:
        """Returns how far up the chart the amount lies."""
        return round(100 * (amount - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)
