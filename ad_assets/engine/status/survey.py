"""Gathers what the lake knows of a table, and has each day's state decided."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

from ad_assets.days import CURRENT, DAY, now, today
from ad_assets.engine.group import TableGroup
from ad_assets.engine.policy import FetchPolicy, RollingPolicy
from ad_assets.engine.states import DayStatus, State
from ad_assets.engine.status.decide import AccountFacts, decide_state
from ad_assets.engine.status.evidence import evidence_of
from ad_assets.lake.dayfile import Damaged
from ad_assets.lake.findings import Finding, Severity, notes
from ad_assets.lake.ledger import fingerprint
from ad_assets.lake.table import Table

_RECHECK_REFUSAL_AFTER = DAY


class DaySummary(NamedTuple):
    """A short form of all accounts' statuses for one day, which is cached."""

    fingerprint: str
    """It changes with what `ads.coverage` shows."""
    states: frozenset[State]
    is_stored: bool
    is_open: bool
    """Some account is in doubt, needs attention, or is due for more than having its refusal checked again."""

    @classmethod
    def of(cls, statuses: Sequence[DayStatus]) -> "DaySummary":
        facts = {
            each.account: (each.state, each.settled, each.reason, (e := each.entry) and (e.rows, e.fetched_at))
            for each in statuses
        }
        return cls(
            fingerprint(facts),
            frozenset(each.state for each in statuses),
            any(each.entry for each in statuses),
            any(each.due or each.doubts or each.state.needs_attention for each in statuses),
        )


class Survey:
    """The states of one table's days, as of the moment at which it was made."""

    def __init__(self, group: TableGroup, table: Table) -> None:
        self.table, self._lake, self._group, self._today = table, group.lake, group, today()
        self._start_date = min(group.days(), default=CURRENT) if table.partitioned else CURRENT
        with self._lake.reading_once([table, *group.witnesses(table)]):
            self._files, self._notes = self._lake.files(table), notes(self._lake, table)
            self._evidence = evidence_of(group, table)
            self.policies: dict[str, FetchPolicy] = {
                each.account: each for each in group.policies_in_force(table) if each.account not in group.forgotten
            }
        self._accounts = [self._account(name) for name in self.policies | self._evidence.accounts]

    @property
    def compared(self) -> dict[date, int]:
        """By day, this is how many accounts had another report to be tied out against."""
        return self._evidence.compared

    @property
    def edges(self) -> list[date]:
        """These are the empty days that are next to money, and not confirmed."""
        doubts = (doubt for of_day in self._evidence.doubts.values() for each in of_day.values() for doubt in each)
        return sorted({doubt.edge[0] for doubt in doubts if doubt.edge})

    def statuses(self, days: Sequence[date] | None = None) -> Iterator[DayStatus]:
        """Yields the statuses by account, then by day. Without days, it takes all since `start_date`."""
        return self._statuses(self._days(days), self._accounts)

    def _statuses(self, days: Sequence[date], accounts: Sequence[AccountFacts]) -> Iterator[DayStatus]:
        damaged: dict[date, Damaged] = {}
        ledgers = self._lake.ledgers(self.table, days, damaged, self._files)
        for day, damage in damaged.items():
            yield DayStatus(day, "", State.FAILED, reason=str(damage))
        for account in accounts:
            found = self._notes.get(account.id, [])
            failures = {day: note for note in found if note.severity is Severity.FAILED for day in note.days}
            first = date.min if account.policy else self._evidence.accounts[account.id].first_day
            for day in days:
                if day >= first and day not in damaged:
                    entry = ledgers[day].get(account.id) if day in ledgers else None
                    doubts = self._evidence.against(day, account.id, entry)
                    # A stored day that `start_date` has moved past is no longer waited for.
                    known = account._replace(policy=None) if entry and day < self._start_date else account
                    yield decide_state(known, day, self._today, entry, doubts, failures.get(day))

    def summaries(self, days: Sequence[date] | None = None) -> dict[date, DaySummary]:
        """Returns a cached summary of each day.

        Two years for sixty accounts are a million statuses, and few of them change.
        """
        return self._lake.once(self._summaries, tuple(self._days(days)))

    def _summaries(self, days: Sequence[date]) -> dict[date, DaySummary]:
        accounts = [account._replace(recheck_refusal=False) for account in self._accounts]

        def summarize(some: Sequence[date]) -> dict[date, DaySummary]:
            by_day: dict[date, list[DayStatus]] = {day: [] for day in some}
            for status in self._statuses(some, accounts):
                by_day[status.day].append(status)
            return {day: DaySummary.of(statuses) for day, statuses in by_day.items()}

        policies = [each for each in self.policies.values() if isinstance(each, RollingPolicy)]
        last_final = [each.reporting_day - age - DAY for each in policies if (age := each.final_after)]
        if len(last_final) < len(self.policies) or not self.table.partitioned:
            return summarize(days)
        # The summary of a final day on which nothing is open does not change with time. Any other may at each close.
        tags, until = self._tags(days), min(last_final, default=self._today - 2 * DAY)
        final = {day: tag for day, tag in tags.items() if day <= until}
        found = self._lake.derived(self.table, "final days", DaySummary, final, summarize)
        clock = fingerprint(self._today, {(each.moment.date(), each.today, each.reporting_day) for each in policies})
        others = {day: f"{tag} {clock}" for day, tag in tags.items() if day not in found or found[day].is_open}
        return dict(
            sorted((found | self._lake.derived(self.table, "open days", DaySummary, others, summarize)).items())
        )

    def open_statuses(self) -> Iterator[DayStatus]:
        """Yields at least the statuses that are due or need attention."""
        if not self.table.partitioned or not self.table.account:
            yield from self.statuses()
            return
        summaries = self.summaries()
        yield from self.statuses([day for day, summary in summaries.items() if summary.is_open])
        if rechecked := [account for account in self._accounts if account.recheck_refusal]:
            others = [day for day, summary in summaries.items() if not summary.is_open]
            yield from (status for status in self._statuses(others, rechecked) if status.account)

    def _tags(self, days: Sequence[date]) -> dict[date, str]:
        """Returns a tag for each day that changes with all that bears on its states, except the time."""
        refusals = {each.id: each.refusal for each in self._accounts if each.refusal}
        common = fingerprint(
            list(map(repr, self.policies.values())),
            {account: refusal.message for account, refusal in refusals.items()},
            self._start_date,
            {name: (each.first_day, each.has_rows) for name, each in self._evidence.accounts.items()},
        )
        troubles: dict[date, list[object]] = {day: [doubts] for day, doubts in self._evidence.doubts.items()}
        for note in (note for found in self._notes.values() for note in found if note.severity is Severity.FAILED):
            mark = fingerprint(note, refusals.get(note.account))
            for day in note.days:
                troubles.setdefault(day, []).append(mark)
        files = self._files
        return {
            day: f"{common} {day in files and files[day].tag} {day in troubles and fingerprint(troubles[day])}"
            for day in days
        }

    def _days(self, days: Sequence[date] | None) -> Sequence[date]:
        return [CURRENT] if not self.table.partitioned else self._group.days() if days is None else days

    def _account(self, name: str) -> AccountFacts:
        stored = self._evidence.accounts.get(name)
        refusals = (note for note in self._notes.get(name, []) if note.severity is Severity.UNAVAILABLE)
        refusal: Finding | None = max(refusals, key=lambda note: note.at, default=None)
        recheck = refusal is not None and now() - refusal.at > _RECHECK_REFUSAL_AFTER
        has_rows = bool(stored and stored.has_rows)
        return AccountFacts(name, self.policies.get(name), bool(stored), has_rows, refusal, recheck, self.table.money)


def survey_of(group: TableGroup, table: Table) -> Survey:
    """Within `Lake.reading_once`, all who ask share one."""
    return group.lake.once(Survey, group, table)
