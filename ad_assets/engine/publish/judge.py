"""Decides whether a new answer may replace a stored day, or is held."""

import threading
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal
from functools import cache, partial

from msgspec.structs import replace

from ad_assets.engine.checks.figures import Figures, as_floats, in_words, money_by_slice
from ad_assets.engine.checks.rules import Case, Objection, Rule, in_sentences, objections
from ad_assets.engine.group import TableGroup
from ad_assets.engine.status.evidence import Evidence, accounts_before
from ad_assets.engine.status.witnesses import Witnesses
from ad_assets.lake.ledger import Entry, Hold, Ledger
from ad_assets.lake.table import Table

_REPEATED_WITHIN = Decimal("0.01")
"""An answer this near to one that a person has refused is kept out, even where no rule objects to it."""


class Judge:
    """Judges the answers for some days of one table.

    `evidence` is what stood against them before the run, and `waiting` has the run's answers that wait for a witness.
    """

    def __init__(
        self,
        group: TableGroup,
        table: Table,
        days: Collection[date],
        evidence: Evidence,
        waiting: Mapping[Table, Mapping[date, Ledger]],
    ) -> None:
        self._group, self._table, self._evidence, self._limits = group, table, evidence, group.context.thresholds
        self._witnesses = Witnesses(group, table, days, {})
        self._accounts_before = cache(partial(accounts_before, group, table))
        self._waiting = waiting
        self._lock = threading.Lock()

    def verdict(self, day: date, account: str, stored: Entry, offered: Entry) -> Entry | Hold:
        """Returns the entry to store, or the hold. The money is not judged if the stored day was partial."""
        table, word = self._table, stored.word
        if (offered.version, offered.digest) == (stored.version, stored.digest) and not stored.predates_rules:
            # A rebuild has offered the same answer again, which is no new evidence.
            known = {name: getattr(stored, name) for name in ("format", "api", "traffic", "most", "baseline")}
            return replace(offered, **known)
        if (offered.version, offered.input_hash) == (stored.version, stored.input_hash) and offered.rows > stored.rows:
            return offered  # It is the same answer, with the rows of an account that is no longer forgotten.
        if not table.money or (word and word.accepts(offered.version, offered.amounts(table.money))):
            return offered
        old, new = self._stored_figures(day, account, stored), Figures.of(table, day, offered)
        doubts = self._evidence.against(day, account, stored)
        raised, entry = list(self._of_rows(old, new, doubts)), offered
        if not stored.partial or stored.is_vouched_for(table.money):
            # An answer of a higher rank owes nothing to one of a lower.
            measure = None if offered.rank > stored.rank else old
            corrected = _corrected(old, new, doubts) if measure else set()
            has_same_basis = self._has_same_basis(stored, offered)
            limits = self._limits if has_same_basis else self._limits.across_bases()
            raised += self._of_money(account, old, Case(table, limits, new, {}, stored=measure, corrected=corrected))
            entry = new.succeeding(old, corrected) if measure and has_same_basis else offered
        if not raised:
            return entry
        reason = in_sentences(raised)
        if not any(each.rule is Rule.STABILITY for each in raised):
            reason += f" In all, the newer answer has {in_words(new.money)}, and the stored one {in_words(old.money)}."
        return Hold(
            version=offered.version,
            origin=offered.origin,
            input_hash=offered.input_hash,
            api=offered.api,
            amount=offered.total(table.money),
            amounts=offered.amounts(table.money),
            reason=reason,
            is_plausible=all(each.rule is Rule.TIE_OUT for each in raised),
            kept=stored.version,
            fetched_at=offered.fetched_at,
        )

    def has_moved(self, stored: Entry | None, offered: Entry) -> bool:
        """Tells whether the offer would change a finished day's money by more than two reports may differ."""
        if stored is None or stored.partial or not stored.rows or not offered.rows:
            return False
        return bool(self._moved(*(as_floats(each.amounts(self._table.money)) for each in (stored, offered))))

    def _moved(self, old: Mapping[str, float], new: Mapping[str, float]) -> set[str]:
        names = old.keys() | new.keys()
        return {name for name in names if self._limits.differ(self._table, name, old.get(name, 0), new.get(name, 0))}

    def _has_same_basis(self, stored: Entry, offered: Entry) -> bool:
        """Tells whether the two count the same things. Another time zone or API may count others."""
        if stored.imported or offered.imported or self._table.is_delivered:
            return True
        return stored.input_hash == offered.input_hash and stored.api in ("", offered.api)

    def _of_money(self, account: str, old: Figures, case: Case) -> list[Objection]:
        """Returns the objections to the slices that have moved. Holding any other would protect nothing."""
        new = case.candidate
        if not (moved := self._moved(old.money, new.money)):
            return objections(case)
        with self._lock:
            known = self._accounts_before(new.day).get(account)
            case.weeks, case.may_lack = known.weeks if known else {}, self._group.may_lack
            case.witnesses = self._witnesses.statements(new.day, account, new.entry)
            raised = [each for each in objections(case) if each.rule is Rule.STABILITY or each.slice in moved]
        return [
            each for each in raised if each.rule is not Rule.TIE_OUT or not self._is_seconded(account, new, each.slice)
        ]

    def _is_seconded(self, account: str, new: Figures, name: str) -> bool:
        """Tells whether another report of this run has the same new amount."""
        for table in self._group.witnesses(self._table):
            offer = self._waiting.get(table, {}).get(new.day, {}).get(account)
            if offer and name not in self._moved(as_floats(offer.amounts(table.money)), new.money):
                return True
        return False

    def _of_rows(self, old: Figures, new: Figures, doubts: Sequence[Objection]) -> Iterator[Objection]:
        stored, offered, money = old.entry, new.entry, self._table.money
        if offered.flaw and not stored.flaw and offered.digest != stored.digest:
            yield Objection(Rule.ROWS, "", offered.flaw)
        if offered.version == stored.version and offered.rows < stored.rows and not doubts:
            left = f"{offered.rows:,} of {stored.rows:,} are left"
            yield Objection(Rule.ROWS, "", f"{offered.origin} has lost rows since it was read: {left}.")
        if (word := stored.word) and word.refused and word.kept == stored.version:
            repeats, is_alike = (word.covers(each.amounts(money), _REPEATED_WITHIN) for each in (offered, stored))
            if repeats and not is_alike:
                yield Objection(Rule.ROWS, "", "The stored rows were kept against the same figures.")

    def _stored_figures(self, day: date, account: str, stored: Entry) -> Figures:
        """Format 1 kept no slices, so they are summed from its rows."""
        table = self._table
        if not (stored.predates_rules and table.sliced_by):
            return Figures.of(table, day, stored)
        file, sums = self._group.lake.open(table, day), Counter[str]()
        for rows in file.batches([account], [*table.sliced_by, table.currency, table.money]) if file else ():
            sums.update({name: amount for (_, name), amount in money_by_slice(table, rows).items()})
        return Figures(day, stored, {name: float(amount) for name, amount in sums.items()})


def _corrected(old: Figures, new: Figures, doubts: Sequence[Objection]) -> set[str]:
    """Returns the slices of the stored day that are doubtful, and whose every doubt the new answer clears."""

    def is_cleared(doubt: Objection, name: str) -> bool:
        if doubt.edge:
            return name in new.money
        return doubt.plausible is None or doubt.plausible[0] <= new.money.get(name, 0) <= doubt.plausible[1]

    names = old.money.keys() | new.money.keys()
    verdicts = {name: [is_cleared(each, name) for each in doubts if each.slice in ("", name)] for name in names}
    return {name for name, cleared in verdicts.items() if cleared and all(cleared)}
