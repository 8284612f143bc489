"""The one planner: the state of each table, day and account, and whether it is due."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from enum import Enum, auto
from typing import NamedTuple

from ad_assets.days import CURRENT, DAY, now, today
from ad_assets.engine.policy import FetchPolicy, State
from ad_assets.engine.source import Source, WorkItem
from ad_assets.lake.dayfile import Damaged
from ad_assets.lake.findings import Finding, Severity, notes
from ad_assets.lake.ledger import Entry, fingerprint
from ad_assets.lake.table import Table

ABOUT_TO_EXPIRE = 7 * DAY
GAPS = (State.MISSING, State.FAILED)
_RECHECK_REFUSAL_AFTER = DAY


class Due(Enum):
    GAP = auto()
    """Missing, failed or outdated."""
    REREAD = auto()


class DayStatus(NamedTuple):
    day: date
    account: str
    state: State
    due: Due | None
    entry: Entry | None
    policy: FetchPolicy | None
    """None if the day cannot be fetched."""
    settled: bool = False
    note: str = ""

    @property
    def about_to_expire(self) -> bool:
        if self.policy is None or self.entry or self.state not in GAPS:
            return False
        return self.policy.expires(self.day) - today() <= ABOUT_TO_EXPIRE


class Outline(NamedTuple):
    """Of a day's cells."""

    fingerprint: str
    is_open: bool
    """Some are due or held."""

    @classmethod
    def of(cls, cells: Sequence[DayStatus]) -> "Outline":
        facts = {
            c.account: (c.state, c.settled, c.entry and (c.entry.rows, c.entry.changed_at, c.entry.first_stored_at))
            for c in cells
        }
        return cls(fingerprint(facts), any(cell.due or cell.state is State.HELD for cell in cells))


@dataclass(frozen=True)
class SyncRequest:
    """What a run is asked to do."""

    tables: Sequence[Table]
    days: Sequence[date] | None = None
    """These are fetched again. Without them, what is due is."""
    accounts: Collection[str] = ()
    accept_empty: bool = False

    def covers(self, table: Table, account: str) -> bool:
        return not self.accounts or table.account is None or account in self.accounts


def survey(source: Source, table: Table, days: Sequence[date] | None = None) -> Iterator[DayStatus]:
    days = [CURRENT] if not table.partitioned else source.context.days() if days is None else days
    damaged: dict[date, Damaged] = {}
    with source.lake.listed([table]):
        ledgers, standing = source.lake.ledgers(table, days, damaged), notes(source.lake, table)
    offered = {policy.account: policy for policy in source.policies(table)}
    for day, damage in damaged.items():
        yield DayStatus(day, "", State.FAILED, None, None, None, note=str(damage))
    for account, policy in offered.items():
        found = standing.get(account, [])
        failures = {day: note for note in found if note.severity is Severity.FAILED for day in note.days}
        refusal = next((note for note in found if note.severity is Severity.UNAVAILABLE), None)
        for day in days:
            if day not in damaged:
                entry = ledgers[day].get(account) if day in ledgers else None
                yield _cell(day, policy, entry, failures.get(day), refusal)
    for day, ledger in ledgers.items():
        for account in ledger.keys() - offered.keys():
            yield DayStatus(day, account, _stored_state(ledger[account]), None, ledger[account], None)


def outlines(source: Source, table: Table, days: Sequence[date]) -> dict[date, Outline]:
    """Years of days for dozens of accounts are a million cells, of which a run or a tick finds few changed."""

    def sketch(some: list[date]) -> dict[date, Outline]:
        by_day: dict[date, list[DayStatus]] = {day: [] for day in some}
        for cell in survey(source, table, some):
            by_day[cell.day].append(cell)
        return {day: Outline.of(cells) for day, cells in by_day.items()}

    offered = [policy.circumstances for policy in source.policies(table)]
    if not all(offered):
        return sketch(list(days))
    standing = [(note, _recheck_is_due(note)) for found in notes(source.lake, table).values() for note in found]
    circumstances, files = fingerprint(offered, standing), source.lake.files(table)
    tags = {day: f"{circumstances} {files[day].tag if day in files else ''}" for day in days}
    return source.lake.derived(table, "outline", Outline, tags, sketch)


def open_cells(source: Source, table: Table) -> Iterator[DayStatus]:
    """At least those that are due or held."""
    if not table.partitioned or not table.account:
        return survey(source, table)
    found = outlines(source, table, source.context.days())
    return survey(source, table, [day for day, outline in found.items() if outline.is_open])


def plan(source: Source, table: Table, request: SyncRequest) -> list[WorkItem]:
    """Soonest to expire first."""
    work: dict[str, WorkItem] = {}
    for cell in open_cells(source, table) if request.days is None else survey(source, table, request.days):
        if cell.policy and (cell.due or request.days is not None) and request.covers(table, cell.account):
            work.setdefault(cell.account, WorkItem(table, cell.policy, [])).days.append(cell.day)
    return sorted(work.values(), key=lambda item: item.policy.expires(item.days[0]))


def _cell(
    day: date, policy: FetchPolicy, entry: Entry | None, failure: Finding | None, refusal: Finding | None
) -> DayStatus:
    account = policy.account
    if failure and entry and entry.fetched_at > failure.at:
        failure = None
    absence = policy.absence(day)
    if entry and (absence or entry.rank > policy.rank(day)):
        return DayStatus(day, account, _stored_state(entry), None, entry, None, policy.settled(day))
    if refusal and absence is not State.PENDING:
        recheck = not absence and policy.ripe(day) and _recheck_is_due(refusal)
        due = Due.REREAD if recheck and (not entry or policy.stale(day, entry)) else None
        state = _stored_state(entry) if entry else State.UNAVAILABLE
        return DayStatus(day, account, state, due, entry, None if absence else policy, note=refusal.message)
    if absence:
        return DayStatus(day, account, absence, None, None, None)
    if failure:
        return DayStatus(day, account, State.FAILED, Due.GAP, entry, policy, note=failure.message)
    if entry is None:
        state, due = (State.MISSING, Due.GAP) if policy.ripe(day) else (State.PENDING, None)
        return DayStatus(day, account, state, due, None, policy)
    if policy.outdated(day, entry):
        return DayStatus(day, account, State.OUTDATED, Due.GAP, entry, policy)
    if policy.stale(day, entry):
        return DayStatus(day, account, _stored_state(entry), Due.REREAD, entry, policy)
    return DayStatus(day, account, _stored_state(entry), None, entry, policy, policy.settled(day))


def _recheck_is_due(refusal: Finding) -> bool:
    return now() - refusal.at > _RECHECK_REFUSAL_AFTER


def _stored_state(entry: Entry) -> State:
    return State.HELD if entry.held else State.PARTIAL if entry.partial else State.STORED
