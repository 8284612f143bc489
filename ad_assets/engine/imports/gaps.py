"""Days without rows between imported days. The vendor has forgotten them, so nothing else will ever fill them."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from itertools import pairwise
from typing import NamedTuple

from ad_assets.days import DAY, between
from ad_assets.engine.imports.split import AccountRows
from ad_assets.engine.policy import FetchPolicy
from ad_assets.engine.states import State
from ad_assets.lake.ledger import Entry

_LONGEST_PAUSE, _LONGEST_GAP = 7, 366  # Both are in days.


class Gap(NamedTuple):
    """A run of days without rows between imported days. It is stored as empty."""

    beside: AccountRows
    days: list[date]
    is_a_pause: bool
    """It is short and lies inside one file, which vouches for it. Any other gap may be a file that is missing."""


def gaps(policy: FetchPolicy, stored: Mapping[date, Entry], files: Sequence[AccountRows]) -> Iterator[Gap]:
    """Yields the gaps between one account's imported days."""
    new = {day: rows for rows in files for day in rows.days}
    earlier = {day for day, entry in stored.items() if entry.imported and entry.rows}
    for before, after in pairwise(sorted(new.keys() | earlier)):
        length = (after - before).days - 1
        if (beside := new.get(after) or new.get(before)) and length <= _LONGEST_GAP:
            days = between(before + DAY, after - DAY)
            if days := [day for day in days if day not in stored and policy.absence(day) is State.EXPIRED]:
                yield Gap(beside, days, length <= _LONGEST_PAUSE and new.get(before) is new.get(after))
