"""The `matches_summary` check: does a day agree with the vendor's other reports of the same money?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from re import Pattern

from ad_assets.engine.neighbours import describe, is_accepted
from ad_assets.engine.states import Doubt
from ad_assets.engine.thresholds import Thresholds
from ad_assets.lake.lake import Lake
from ad_assets.lake.ledger import Entry, Ledger
from ad_assets.lake.table import Check, Table

MADE_WITHIN = timedelta(hours=12)
_TRIFLE = 1 / 20  # of a small amount: what rounding and a few invalid clicks come to


@dataclass(frozen=True)
class Witness:
    """Another table that holds the same money, for the same accounts and slices."""

    table: Table
    same_delivery: bool = False
    """Only answers that were delivered together are compared. Otherwise, those made within twelve hours are."""
    excused: Pattern[str] | None = None
    """Slices on which the two are known to differ."""

    def can_judge(self, own: Entry, other: Entry | None) -> bool:
        """A witness that is late, partial or empty has no say."""
        if other is None or not _is_whole(other):
            return False
        if own.imported or other.imported:  # a file has no time of its own, and no say against the vendor
            return own.imported
        if self.same_delivery:  # the last part of the version is when each report's folder was finished
            return own.version.rpartition("/")[0] == other.version.rpartition("/")[0]
        return abs(own.made_at - other.made_at) <= MADE_WITHIN

    def differs(self, slice_name: str, amount: float, stated: float, limits: Thresholds) -> bool:
        share = limits.delivery_gap if self.same_delivery else limits.summary_gap
        return abs(amount - stated) > max(share * abs(stated), _TRIFLE * limits.small(slice_name))


def disagreements(
    lake: Lake, table: Table, ledgers: dict[date, Ledger], witnesses: Sequence[Witness], limits: Thresholds
) -> dict[tuple[date, str], list[Doubt]]:
    """One witness that agrees clears the day: then it is the others that are wrong."""
    open_cases = {
        (day, account): entry
        for day, ledger in ledgers.items()
        for account, entry in ledger.items()
        if entry.checked and not entry.partial and not is_accepted(table, entry)
    }
    found: dict[tuple[date, str], list[Doubt]] = {}
    for witness in witnesses:
        theirs = lake.ledgers(witness.table, {day for day, _ in open_cases}, damaged={})
        for (day, account), own in list(open_cases.items()):
            if (other := theirs.get(day, {}).get(account)) is None:
                continue
            if not witness.can_judge(own, other):
                if doubts := list(_gulfs(table, own, witness, other, limits)):
                    found.setdefault((day, account), doubts)
            elif doubts := list(_gaps(table, own, witness, other, limits)):
                found.setdefault((day, account), doubts)
            else:
                del open_cases[day, account]
                found.pop((day, account), None)
    return found


def _is_whole(entry: Entry) -> bool:
    return entry.rows > 0 and entry.checked and not entry.partial and not entry.flaw


def _gulfs(table: Table, own: Entry, witness: Witness, other: Entry, limits: Thresholds) -> Iterator[Doubt]:
    """Figures move between two requests, but do not halve. Else a doubt would end with its witness's next failure."""
    if witness.same_delivery or other.imported or not _is_whole(other):
        return
    ours, theirs = own.amounts(str(table.money)), other.amounts(str(witness.table.money))
    for doubt in _gaps(table, own, witness, other, limits):
        amount, stated = float(ours.get(doubt.slice, 0)), float(theirs[doubt.slice])
        is_late_data = amount > stated and own.made_at > other.made_at
        if min(amount, stated) < max(amount, stated) * (1 - limits.largest_fall) and not is_late_data:
            yield doubt


def _gaps(table: Table, own: Entry, witness: Witness, other: Entry, limits: Thresholds) -> Iterator[Doubt]:
    ours = own.amounts(str(table.money))
    for name, stated in other.amounts(str(witness.table.money)).items():
        amount, expected, small = float(ours.get(name, 0)), float(stated), limits.small(name)
        differs = witness.differs(name, amount, expected, limits)
        if differs and max(amount, expected) >= small and not (witness.excused and witness.excused.search(name)):
            reason = f"{describe(table, name, amount)}, where {witness.table.name} has {expected:,.2f}."
            yield Doubt(Check.MATCHES_SUMMARY, name, reason)
