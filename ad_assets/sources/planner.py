"""The one planner: the state of each table, day and account, and whether it is due."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from enum import Enum, auto
from typing import NamedTuple

from ad_assets.days import CURRENT, DAY, now, today
from ad_assets.sources.source import Source, Want
from ad_assets.sources.terms import State, Terms
from ad_assets.store.dayfile import Damaged
from ad_assets.store.findings import Finding, Level, notes
from ad_assets.store.ledger import Entry
from ad_assets.store.table import Table

ABOUT_TO_EXPIRE = 7 * DAY
GAPS = (State.MISSING, State.FAILED)
_RECHECK_REFUSAL_AFTER = DAY


class Due(Enum):
    GAP = auto()
    """Missing, failed or outdated."""
    REREAD = auto()


class Cell(NamedTuple):
    day: date
    account: str
    state: State
    due: Due | None
    entry: Entry | None
    terms: Terms | None
    """None if the day cannot be fetched."""
    settled: bool = False
    note: str = ""

    @property
    def about_to_expire(self) -> bool:
        if self.terms is None or self.entry or self.state not in GAPS:
            return False
        return self.terms.expires(self.day) - today() <= ABOUT_TO_EXPIRE


@dataclass(frozen=True)
class Request:
    """What a run is asked to do."""

    tables: Sequence[Table]
    days: Sequence[date] | None = None
    """These are fetched again. Without them, what is due is."""
    accounts: Collection[str] = ()
    accept_empty: bool = False

    def covers(self, table: Table, account: str) -> bool:
        return not self.accounts or table.account is None or account in self.accounts


def survey(source: Source, table: Table, days: Sequence[date] | None = None) -> Iterator[Cell]:
    days = [CURRENT] if not table.partitioned else source.context.days() if days is None else days
    damaged: dict[date, Damaged] = {}
    ledgers = source.lake.ledgers(table, days, damaged)
    standing = notes(source.lake, table)
    offered = {terms.account: terms for terms in source.terms(table)}
    for day, damage in damaged.items():
        yield Cell(day, "", State.FAILED, None, None, None, note=str(damage))
    for account, terms in offered.items():
        found = standing.get(account, [])
        failures = {day: note for note in found if note.level is Level.FAILED for day in note.days}
        refusal = next((note for note in found if note.level is Level.UNAVAILABLE), None)
        for day in days:
            if day not in damaged:
                entry = ledgers[day].get(account) if day in ledgers else None
                yield _cell(day, terms, entry, failures.get(day), refusal)
    for day, ledger in ledgers.items():
        for account in ledger.keys() - offered.keys():
            yield Cell(day, account, _stored_state(ledger[account]), None, ledger[account], None)


def plan(source: Source, table: Table, request: Request) -> list[Want]:
    """Soonest to expire first."""
    wants: dict[str, Want] = {}
    for cell in survey(source, table, request.days):
        if cell.terms and (cell.due or request.days is not None) and request.covers(table, cell.account):
            wants.setdefault(cell.account, Want(table, cell.terms, [])).days.append(cell.day)
    return sorted(wants.values(), key=lambda want: want.terms.expires(want.days[0]))


def _cell(day: date, terms: Terms, entry: Entry | None, failure: Finding | None, refusal: Finding | None) -> Cell:
    account = terms.account
    if failure and entry and entry.fetched_at > failure.at:
        failure = None
    absence = terms.absence(day)
    if entry and (absence or entry.rank > terms.rank(day)):
        return Cell(day, account, _stored_state(entry), None, entry, None, terms.settled(day))
    if refusal and absence is not State.PENDING:
        recheck = not absence and terms.ripe(day) and now() - refusal.at > _RECHECK_REFUSAL_AFTER
        due = Due.REREAD if recheck and (not entry or terms.stale(day, entry)) else None
        state = _stored_state(entry) if entry else State.UNAVAILABLE
        return Cell(day, account, state, due, entry, None if absence else terms, note=refusal.message)
    if absence:
        return Cell(day, account, absence, None, None, None)
    if failure:
        return Cell(day, account, State.FAILED, Due.GAP, entry, terms, note=failure.message)
    if entry is None:
        state, due = (State.MISSING, Due.GAP) if terms.ripe(day) else (State.PENDING, None)
        return Cell(day, account, state, due, None, terms)
    if terms.outdated(day, entry):
        return Cell(day, account, State.OUTDATED, Due.GAP, entry, terms)
    if terms.stale(day, entry):
        return Cell(day, account, _stored_state(entry), Due.REREAD, entry, terms)
    return Cell(day, account, _stored_state(entry), None, entry, terms, terms.settled(day))


def _stored_state(entry: Entry) -> State:
    return State.HELD if entry.held else State.PARTIAL if entry.partial else State.STORED
