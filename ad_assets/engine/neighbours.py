"""The `continuity` check of a stored day: is it plausible beside the account's other days?"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from statistics import median_low
from typing import NamedTuple

from ad_assets.days import DAY
from ad_assets.engine.states import Doubt
from ad_assets.engine.thresholds import Thresholds
from ad_assets.lake.ledger import Entry
from ad_assets.lake.table import Check, Table

CONFIRMED_AFTER = 2 * DAY
WEEK, _FEWEST_DAYS = 7, 3
_REPROCESSED_AFTER = 14 * DAY


class _Day(NamedTuple):
    day: date
    entry: Entry
    amount: float


class Neighbours:
    """The daily amounts of one slice of one account, which are judged against each other."""

    def __init__(self, table: Table, name: str, days: Sequence[_Day], limits: Thresholds) -> None:
        self._table, self._name, self._days, self._limits = table, name, days, limits
        self._small = limits.small(name)
        self._amounts = {each.day: each.amount for each in days}

    @classmethod
    def of_account(cls, table: Table, entries: Mapping[date, Entry], limits: Thresholds) -> Iterator["Neighbours"]:
        """For each slice that was ever more than small."""
        amounts = [(day, entry, entry.amounts(str(table.money))) for day, entry in sorted(entries.items())]
        amounts = [each for each in amounts if _has_slices(table, each[1])]
        for name in sorted({n for *_, sums in amounts for n, amount in sums.items() if amount >= limits.small(n)}):
            days = [_Day(day, entry, float(sums.get(name, 0))) for day, entry, sums in amounts]
            yield cls(table, name, days, limits)

    @property
    def name(self) -> str:
        return self._name

    def doubts(self) -> dict[date, Doubt]:
        """An account's empty days are judged by the week after them too. A slice may well be new."""
        later = {} if self._table.sliced_by else dict(self._walk(self._days[::-1], leaps=False))
        return later | dict(self._walk(self._days, leaps=True))

    def usual(self, day: date) -> float:
        """The money of an ordinary day near this one, or 0 if the account has no steady week there."""
        doubted = self.doubts()
        trusted = [each for each in self._days if each.day not in doubted and is_a_measure(self._table, each.entry)]
        before, after = [each for each in trusted if each.day < day], [each for each in trusted if each.day > day]
        return max(self._usual(before[-WEEK:]), self._usual(after[:WEEK]))

    def _walk(self, days: Sequence[_Day], leaps: bool) -> Iterator[tuple[date, Doubt]]:
        """A doubtful day is no measure for the next, so a run of them stays doubtful until its start is cleared."""
        week: deque[_Day] = deque(maxlen=WEEK)
        doubted = date.min
        for each in days:
            doubt = self._gap(each, week) or (self._leap(each, week) if leaps else None)
            if doubt and each.entry.checked and not is_accepted(self._table, each.entry):
                doubted = each.day
                yield each.day, doubt
            # Idle weekends within a run of doubts would wear the week down to nothing.
            elif is_a_measure(self._table, each.entry) and (each.amount or abs(each.day - doubted).days > WEEK):
                week.append(each)

    def _usual(self, week: Sequence[_Day]) -> float:
        usual = median_low(each.amount for each in week) if len(week) >= _FEWEST_DAYS else 0
        return usual if usual >= self._small else 0

    def _leap(self, judged: _Day, week: Sequence[_Day]) -> Doubt | None:
        leap = self._limits.largest_leap
        if judged.amount <= leap * self._small or not (usual := self._usual(week)):
            return None
        # Once the user has vouched for a new order of magnitude, it is the measure.
        if judged.amount <= leap * max([usual, *(each.amount for each in week if each.entry.accepted)]):
            return None
        reason = f"{describe(self._table, self._name, judged.amount)}, where a usual day has {usual:,.2f}."
        return Doubt(Check.CONTINUITY, self._name, reason)

    def _gap(self, judged: _Day, week: Sequence[_Day]) -> Doubt | None:
        day, entry, name = judged.day, judged.entry, self._name
        if judged.amount or entry.partial or name in entry.confirmed or not (usual := self._usual(week)):
            return None
        nearest = next(each for each in reversed(week) if each.amount)
        if self._is_an_idle_weekday(day) or self._has_stopped(judged, nearest):
            return None
        reason = f"{describe(self._table, name, 0)}, where a usual day has {usual:,.2f}."
        is_early = entry.made_at.date() - day < CONFIRMED_AFTER
        if is_early and 2 * sum(name in each.entry.late for each in week) > len(week):
            return Doubt(Check.CONTINUITY, name, f"{reason} It usually comes a day late.", expected_late=True)
        return Doubt(Check.CONTINUITY, name, reason, nearest.day)

    def _is_an_idle_weekday(self, day: date) -> bool:
        """Empty in the two weeks before as well, between days that had money."""
        earlier = [day - weeks * WEEK * DAY for weeks in (1, 2)]
        return all(self._amounts.get(each) == 0 and self._has_money_after(each, 3) for each in earlier)

    def _has_stopped(self, judged: _Day, last: _Day) -> bool:
        """A delivery made weeks later cannot confirm the end of a slice: it has none of it on any day.

        Had the slice only dropped out, it would be held on its last day, or be back soon after.
        """
        is_old = judged.entry.made_at.date() - judged.day >= _REPROCESSED_AFTER
        is_final = not last.entry.hold and not self._has_money_after(judged.day, WEEK)
        return bool(self._table.sliced_by) and is_old and is_final

    def _has_money_after(self, day: date, within_days: int) -> bool:
        return any(self._amounts.get(day + ahead * DAY) for ahead in range(1, within_days + 1))


def is_a_measure(table: Table, entry: Entry) -> bool:
    """Other days may be judged by it, unless it is in doubt itself."""
    return not entry.partial and not entry.flaw and _has_slices(table, entry)


def _has_slices(table: Table, entry: Entry) -> bool:
    """Before format 2 a ledger had none, and its days would pass for empty ones."""
    return entry.checked or not table.sliced_by


def is_accepted(table: Table, entry: Entry) -> bool:
    """An acceptance outlasts re-reads for as long as they bring about the same money."""
    if not entry.rows:
        return bool(entry.accepted_empty)
    amount = sum(entry.amounts(str(table.money)).values())
    return entry.accepted is not None and abs(amount - entry.accepted.amount) <= abs(entry.accepted.amount) / 10


def describe(table: Table, slice_name: str, amount: float) -> str:
    """As in `The cost of id1 / net is 12.00 USD`."""
    part, _, currency = slice_name.rpartition(" / ")
    return f"The {table.money}{f' of {part}' if part else ''} is {amount:,.2f} {currency}".rstrip()
