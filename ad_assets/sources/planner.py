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
from ad_assets.store.ledger import Entry, fingerprint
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


class Outline(NamedTuple):
    """Of a day's cells."""

    fingerprint: str
    is_open: bool
    """Some are due or held."""

    @classmethod
    def of(cls, cells: Sequence[Cell]) -> "Outline":
        facts = {
            c.account: (c.state, c.settled, c.entry and (c.entry.rows, c.entry.changed_at, c.entry.first_stored_at))
            for c in cells
        }
        return cls(fingerprint(facts), any(cell.due or cell.state is State.HELD for cell in cells))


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
    with source.lake.listed([table]):
        ledgers, standing = source.lake.ledgers(table, days, damaged), notes(source.lake, table)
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


def outlines(source: Source, table: Table, days: Sequence[date]) -> dict[date, Outline]:
    """Years of days for dozens of accounts are a million cells, of which a run or a tick finds few changed."""

    def sketch(some: list[date]) -> dict[date, Outline]:
        by_day: dict[date, list[Cell]] = {day: [] for day in some}
        for cell in survey(source, table, some):
            by_day[cell.day].append(cell)
        return {day: Outline.of(cells) for day, cells in by_day.items()}

    offered = [terms.circumstances for terms in source.terms(table)]
    if not all(offered):
        return sketch(list(days))
    standing = [(note, _recheck_is_due(note)) for found in notes(source.lake, table).values() for note in found]
    circumstances, files = fingerprint(offered, standing), source.lake.files(table)
    tags = {day: f"{circumstances} {files[day].tag if day in files else ''}" for day in days}
    return source.lake.derived(table, "outline", Outline, tags, sketch)


def open_cells(source: Source, table: Table) -> Iterator[Cell]:
    """At least those that are due or held."""
    if not table.partitioned or not table.account:
        return survey(source, table)
    found = outlines(source, table, source.context.days())
    return survey(source, table, [day for day, outline in found.items() if outline.is_open])


def plan(source: Source, table: Table, request: Request) -> list[Want]:
    """Soonest to expire first."""
    wants: dict[str, Want] = {}
    for cell in open_cells(source, table) if request.days is None else survey(source, table, request.days):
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
        recheck = not absence and terms.ripe(day) and _recheck_is_due(refusal)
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


def _recheck_is_due(refusal: Finding) -> bool:
    return now() - refusal.at > _RECHECK_REFUSAL_AFTER


def _stored_state(entry: Entry) -> State:
    return State.HELD if entry.held else State.PARTIAL if entry.partial else State.STORED
