"""`status`."""

import shutil
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from rich.text import Text

from ad_assets.cli.output import console, plain
from ad_assets.days import CURRENT, DAY, describe, now, spans, today
from ad_assets.engine.planner import DayStatus, Due, survey
from ad_assets.engine.policy import RollingPolicy, State
from ad_assets.engine.source import Source
from ad_assets.errors import Problem
from ad_assets.lake.table import Table
from ad_assets.models.source import Models
from ad_assets.project import Project

EXPIRING, OVERDUE, UNDELIVERED, DUE = "about to expire", "overdue", "undelivered", "due"
_MARKS = {
    EXPIRING: Text("!", "bold red"),
    State.FAILED: Text("X", "red"),
    State.MISSING: Text("o", "red"),
    UNDELIVERED: Text("?", "red"),
    State.HELD: Text("H", "yellow"),
    State.OUTDATED: Text("~", "yellow"),
    OVERDUE: Text("r", "yellow"),
    DUE: Text(":", "dim"),
    State.PARTIAL: Text("+", "green"),
    State.STORED: Text("#", "green"),
    State.PENDING: Text(".", "dim"),
    State.EXPIRED: Text("-", "dim"),
    State.UNAVAILABLE: Text("_", "dim"),
}
"""The worst first: a day shows as its worst account."""
_CURES = {
    EXPIRING: "The vendor drops these days within a week. Run `ad-assets sync` now.",
    State.FAILED: "Mend the cause, then run `ad-assets sync`.",
    State.MISSING: "Run `ad-assets sync`, or leave `ad-assets ui` running.",
    UNDELIVERED: "No delivery holds these days. Check that the vendor still sends them.",
    State.HELD: "A newer answer has no rows. If that is right, run `ad-assets sync --accept-empty`.",
    State.OUTDATED: "They were fetched under other settings. Run `ad-assets sync`.",
    OVERDUE: "They missed a re-read, so their figures may be early ones. Run `ad-assets sync`.",
}
"""What needs attention."""
_GRACE = 2 * DAY  # one daily sync may be late without waking anyone
_DAYS_IN_A_STRIP = 30
_MOST_LISTED = 3


@dataclass
class _Standing:
    """Of one table, or of several that stand alike."""

    states: dict[date, set[str]] = field(default_factory=lambda: defaultdict(set))
    stored: set[date] = field(default_factory=set)
    causes: list[str] = field(default_factory=list, compare=False)
    names: list[str] = field(default_factory=list, compare=False)

    def worst(self, day: date) -> str:
        return next((state for state in _MARKS if state in self.states.get(day, ())), State.UNAVAILABLE)


def status(names: Sequence[str]) -> bool:
    """True if anything needs attention. Without names, many tables that stand alike share a line."""
    project = Project.open()
    standings: list[_Standing] = []
    troubles: list[str] = []
    for source, tables in project.select(names).items():
        try:
            if source is not project.models:
                source.discover_recent()
        except Problem as problem:
            troubles.append(f"{source.name}: {problem}")
        with project.lake.listed(source.surveyed_tables()):
            found = [_standing(source, table) for table in tables]
        whole = len(tables) == len(source.tables)  # a single report may well be off at the vendor
        if whole and all(each.worst(day) == State.UNAVAILABLE for each in found for day in each.states):
            troubles.append(f"{source.name} offers no day at all. Run `ad-assets doctor`.")
        standings += found if names else _merged(found)
    _print_strips(standings, project.context.days()[-_DAYS_IN_A_STRIP:])
    troubles += _troubles(standings)
    print()
    for trouble in troubles or ["Nothing needs attention."]:
        for number, line in enumerate(plain(trouble).split("\n")):
            print(_wrapped(line, "  " if number else ""))
    if troubles and any(len(standing.names) > 1 for standing in standings):
        print("\n`ad-assets status SOURCE` gives each table a line of its own.")
    return bool(troubles)


def _standing(source: Source, table: Table) -> _Standing:
    cells = list(survey(source, table))
    standing = _Standing(stored={cell.day for cell in cells if cell.entry}, names=[table.name])
    # As the planner would have seen each account when the grace began.
    offered = {cell.account: cell.policy for cell in cells if isinstance(cell.policy, RollingPolicy)}
    earlier = {account: replace(policy, moment=now() - _GRACE) for account, policy in offered.items()}
    for cell in cells:
        state = _state(cell, earlier.get(cell.account), running=bool(standing.stored))
        # The models lag their inputs by one run, and `ads.coverage` changes with the clock alone.
        standing.states[cell.day].add(DUE if isinstance(source, Models) and state == State.OUTDATED else state)
        if cell.about_to_expire:
            standing.states[cell.day].add(EXPIRING)
    standing.causes = list(dict.fromkeys(cell.note for cell in cells if cell.state is State.FAILED))
    return standing


def _state(cell: DayStatus, earlier: RollingPolicy | None, running: bool) -> str:
    """A monitor should hear of work that is late, and not of work that has only just come due."""
    if cell.state is State.MISSING:
        if cell.policy is None:
            return UNDELIVERED
        return DUE if running and cell.day > today() - _GRACE else State.MISSING
    # With a note, the account has lost the product, and no sync would bring the re-read.
    awaits_reread = cell.due is Due.REREAD and cell.state is not State.HELD and not cell.note
    if awaits_reread and earlier and cell.entry and earlier.stale(cell.day, cell.entry):
        return OVERDUE
    return cell.state


def _merged(standings: list[_Standing]) -> list[_Standing]:
    def look(standing: _Standing) -> object:
        days = ((day, standing.worst(day), frozenset(found & _CURES.keys())) for day, found in standing.states.items())
        return len(standing.stored), frozenset(days)

    groups: dict[object, list[_Standing]] = defaultdict(list)
    for standing in standings:
        groups[look(standing)].append(standing)
    merged = []
    for group in groups.values():
        names, causes = [each.names[0] for each in group], [cause for each in group for cause in each.causes]
        merged += group if len(group) <= _MOST_LISTED else [replace(group[0], names=names, causes=causes)]
    return merged


def _label(names: Sequence[str]) -> str:
    """A few by name. More are counted, with the words that they share: `4 amazon snapshot tables`."""
    if len(names) <= _MOST_LISTED:
        return ", ".join(names)
    first, *others = (name.replace(".", "_").split("_") for name in names)
    shared = [word for word in first if all(word in other for other in others)]
    return f"{len(names)} {' '.join(shared)} tables"


def _print_strips(standings: list[_Standing], days: list[date]) -> None:
    labels = [_label(standing.names) for standing in standings]
    width, used, terminal = max(map(len, labels)), set(), console()
    heading = f"{days[0]} to {days[-1]}" if days else ""
    length = max(len(days), len(heading))
    terminal.print(Text(f"{'tables':{width}}  {heading:{length}}  days stored", "bold"))
    for label, standing in zip(labels, standings, strict=True):
        partitioned = CURRENT not in standing.states
        states = [standing.worst(day) for day in (days if partitioned else [CURRENT])]
        used.update(states)
        count = f"{'':{length - len(states)}}  {len(standing.stored):>11}" if partitioned else " current state"
        terminal.print(Text.assemble(f"{label:{width}}  ", *(_MARKS[state] for state in states), count))
    legend = (mark + f" {state}" for state, mark in reversed(_MARKS.items()) if state in used)
    print()
    terminal.print(Text("  ").join(legend), width=min(terminal.width, _width()))


def _troubles(standings: list[_Standing]) -> Iterator[str]:
    """One paragraph for each state, however many tables it touches."""
    for state, cure in _CURES.items():
        tables: dict[tuple[str, str], list[str]] = defaultdict(list)
        for standing in standings:
            if days := [day for day, found in standing.states.items() if state in found]:
                tables[standing.names[0].partition(".")[0], _briefly(days)] += standing.names
        lines = [f"{_label(names)}: {days}" for (_, days), names in tables.items()]
        if state is State.FAILED:
            causes = list(dict.fromkeys(cause for standing in standings for cause in standing.causes))
            lines += causes[:_MOST_LISTED]
            lines += [f"And {len(causes) - _MOST_LISTED} more causes."] if len(causes) > _MOST_LISTED else []
        if lines:
            yield "\n".join([f"{state.capitalize()}. {cure}", *lines])


def _briefly(days: list[date]) -> str:
    if len(spans(days)) <= _MOST_LISTED:
        return describe(days)
    return f"{len(days)} days between {min(days)} and {max(days)}"


def _wrapped(line: str, indent: str) -> str:
    return textwrap.fill(
        line,
        _width(),
        initial_indent=indent,
        subsequent_indent="    ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def _width() -> int:
    return shutil.get_terminal_size().columns
