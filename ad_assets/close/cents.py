"""Rounds amounts to cents so that they still add up to their rounded total."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from decimal import ROUND_FLOOR, Decimal
from typing import TypeVar

CENT = Decimal("0.01")
Path = TypeVar("Path", bound=Sequence[Hashable])


def rounded(amount: Decimal | int) -> Decimal:
    """Half a cent goes up, below zero too, so that `rounded(b) - rounded(a)` is less than a cent from `b - a`."""
    return _floor(amount + CENT / 2)


def apportion(amounts: Mapping[Path, Decimal], total: Decimal | None = None, depth: int = 0) -> dict[Path, Decimal]:
    """Shares out the total, level by level of paths such as (client, account, campaign), by largest remainder.

    Each amount and each subtotal ends less than a cent from its exact value, and whole cents stay as they are.
    """
    if total is None:
        total = rounded(sum(amounts.values()))
    if len(amounts) == 1:
        return dict.fromkeys(amounts, total)
    groups: dict[Hashable, dict[Path, Decimal]] = defaultdict(dict)
    for path, amount in amounts.items():
        groups[path[depth]][path] = amount
    exact = {name: sum(group.values(), Decimal(0)) for name, group in groups.items()}
    spare_cents = int((total - sum(map(_floor, exact.values()))) / CENT)
    shares: dict[Path, Decimal] = {}
    for place, name in enumerate(sorted(exact, key=lambda name: _floor(exact[name]) - exact[name])):
        shares |= apportion(groups[name], _floor(exact[name]) + CENT * (place < spare_cents), depth + 1)
    return shares


def _floor(amount: Decimal) -> Decimal:
    return amount.quantize(CENT, ROUND_FLOOR)
