"""The `continuity` check of a new answer: is it plausible enough to replace the stored one?"""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from decimal import Decimal
from functools import cache, cached_property

from ad_assets.engine.evidence import Evidence, by_account, evidence_of
from ad_assets.engine.neighbours import Neighbours, describe
from ad_assets.engine.sums import money_by_slice
from ad_assets.engine.thresholds import Thresholds
from ad_assets.engine.witnesses import Witness
from ad_assets.lake.findings import listed
from ad_assets.lake.lake import Lake
from ad_assets.lake.ledger import Entry
from ad_assets.lake.table import Table


class Continuity:
    """Judges the answers of one publishing. The table's other days are read only if an answer looks wrong."""

    def __init__(self, lake: Lake, table: Table, witnesses: Sequence[Witness], limits: Thresholds) -> None:
        self._lake, self._table, self._witnesses, self._limits = lake, table, witnesses, limits
        self._neighbours = cache(self._neighbours_of)
        self._lock = threading.Lock()

    def objection(self, day: date, account: str, stored: Entry, offered: Entry) -> str:
        """Why the offer is to be held, if so. An answer of a higher rank owes nothing to one of a lower."""
        if self._table.money is None or offered.rank > stored.rank or offered.digest == stored.digest:
            return ""
        with self._lock:
            return listed(self._objections(day, account, stored, offered), " ")

    def _objections(self, day: date, account: str, stored: Entry, offered: Entry) -> Iterator[str]:
        def is_doubted(slice_name: str | None = None) -> bool:
            """Then a change may well be the cure."""
            doubts = self._evidence.doubts.get(day, {}).get(account, ())
            return any(slice_name is None or doubt.slice in ("", slice_name) for doubt in doubts)

        table, limits = self._table, self._limits
        before, after = stored.amounts(str(table.money)), offered.amounts(str(table.money))
        if table.sliced_by and not stored.checked:
            before = stored_slices(self._lake, table, day, account)
        if offered.flaw and not stored.flaw:
            yield f"{offered.flaw} It has {_total(after)}, where the stored one has {_total(before)}."
            return
        if offered.version == stored.version and offered.rows < stored.rows and not is_doubted():
            yield (
                f"{offered.origin} has lost rows since it was read: {offered.rows:,} of {stored.rows:,} are left, "
                f"with {_total(after)} of {_total(before)}."
            )
            return
        for name in sorted(before | after):
            old, new, small = float(before.get(name, 0)), float(after.get(name, 0)), limits.small(name)
            floor = 1 - limits.largest_fall
            if old >= small and new < old * floor:
                # No check has vouched for a partial day, which may itself have been too high.
                is_usual = stored.partial and (offered.partial or 0 < self._usual(day, account, name) * floor <= new)
                implausible = not is_usual and not is_doubted(None if stored.partial else name)
            elif new > max(old, small) * limits.largest_leap:
                # Late data brings a day up to its neighbours. Without any, only a whole day is a measure.
                measure = max(self._usual(day, account, name), 0 if stored.partial else old)
                implausible = measure >= small and new > measure * limits.largest_leap
            else:
                continue
            if implausible and not self._is_witnessed(day, account, offered, name, new):
                yield f"{describe(table, name, new)} in a newer answer, where the stored one has {old:,.2f}."

    def _is_witnessed(self, day: date, account: str, offered: Entry, slice_name: str, amount: float) -> bool:
        """Then it is the stored answer that is off: had the witness moved as far, it would have been held."""
        for witness in self._witnesses:
            other = self._lake.ledgers(witness.table, [day], damaged={}).get(day, {}).get(account)
            if other and witness.can_judge(offered, other) and not offered.imported:
                stated = other.amounts(str(witness.table.money)).get(slice_name)
                if stated and not witness.differs(slice_name, amount, float(stated), self._limits):
                    return True
        return False

    @cached_property
    def _evidence(self) -> Evidence:
        return evidence_of(self._lake, self._table, self._witnesses, self._limits)

    @cached_property
    def _entries(self) -> dict[str, dict[date, Entry]]:
        return by_account(self._lake.ledgers(self._table, damaged={}))

    def _usual(self, day: date, account: str, slice_name: str) -> float:
        neighbours = self._neighbours(account).get(slice_name)
        return neighbours.usual(day) if neighbours else 0

    def _neighbours_of(self, account: str) -> dict[str, Neighbours]:
        found = Neighbours.of_account(self._table, self._entries.get(account, {}), self._limits)
        return {neighbours.name: neighbours for neighbours in found}


def stored_slices(lake: Lake, table: Table, day: date, account: str) -> dict[str, Decimal]:
    """From the rows, for a file of format 1, whose ledger has none."""
    file, sums = lake.open(table, day), Counter[str]()
    for rows in file.batches([account], [*table.sliced_by, table.currency, str(table.money)]) if file else ():
        sums.update({name: amount for (_, name), amount in money_by_slice(table, rows).items()})
    return {name: Decimal(amount) for name, amount in sums.items()}


def _total(amounts: dict[str, Decimal]) -> str:
    by_currency = Counter[str]()
    for name, amount in amounts.items():
        by_currency.update({name[-3:]: amount})
    return ", ".join(f"{amount:,.2f} {currency}" for currency, amount in sorted(by_currency.items())) or "nothing"
