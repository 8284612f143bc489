"""`status`: a strip of days for each table, and what needs attention."""

import shutil
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache

from rich.text import Text

from ad_assets.cli.causes import causes
from ad_assets.cli.output import console, plain
from ad_assets.days import CURRENT, describe, spans
from ad_assets.engine.states import DayStatus, State
from ad_assets.engine.survey import Survey, survey_of
from ad_assets.errors import Problem
from ad_assets.lake.table import Table
from ad_assets.project import Project

_DAYS_IN_A_STRIP = 30
_MOST_LISTED = 3


@dataclass
class _Standing:
    """Of one table, or of several that stand alike."""

    states: dict[date, frozenset[State]]
    stored: int
    names: list[str]
    troubled: list[tuple[Table, DayStatus]] = field(default_factory=list)

    def worst(self, day: date) -> State:
        return _worst(self.states.get(day, frozenset()))


@cache
def _worst(states: frozenset[State]) -> State:
    return next((state for state in State if state in states), State.UNAVAILABLE)


def status(names: Sequence[str]) -> bool:
    """True if anything needs attention. Without names, many tables that stand alike share a line."""
    project = Project.open()
    project.lake.read_only = True
    standings: list[_Standing] = []
    troubles: list[str] = []
    selected = project.select(names)
    for group in (group for group in selected if group is not project.models):
        try:
            group.discover_recent()
        except Problem as problem:
            troubles.append(f"{group.name}: {problem}")
    with project.lake.reading_once([table for group in selected for table in group.surveyed_tables()]):
        by_group = {
            group: [_standing(survey_of(group, table)) for table in tables if not table.sql]
            for group, tables in selected.items()
        }
        troubles += [trouble for group in selected for trouble in group.troubles()]
        remarks = [line for group in selected for line in group.status_lines()]
    for group, found in by_group.items():
        whole = len(selected[group]) == len(group.tables)  # a single report may well be off at the vendor
        if found and whole and all(each.worst(day) is State.UNAVAILABLE for each in found for day in each.states):
            troubles.append(f"{group.name} offers no day at all. Run `ad-assets doctor`.")
        standings += found if names else _merged(found)
    _print_strips(standings, project.context.days()[-_DAYS_IN_A_STRIP:])
    troubles += _troubles(standings)
    print()
    for paragraph in [*remarks, *(troubles or ["Nothing needs attention."])]:
        for number, line in enumerate(plain(paragraph).split("\n")):
            print(_wrapped(line, "  " if number else ""))
    if troubles and any(len(standing.names) > 1 for standing in standings):
        print("\n`ad-assets status SOURCE` gives each table a line of its own.")
    return bool(troubles)


def _standing(survey: Survey) -> _Standing:
    summaries = survey.summaries()
    days = [day for day, summary in summaries.items() if any(state.needs_attention for state in summary.states)]
    return _Standing(
        {day: summary.states for day, summary in summaries.items()},
        sum(summary.is_stored for summary in summaries.values()),
        [survey.table.name],
        [(survey.table, each) for each in survey.statuses(days) if each.state.needs_attention] if days else [],
    )


def _merged(standings: list[_Standing]) -> list[_Standing]:
    def look(standing: _Standing) -> object:
        days = (
            (day, standing.worst(day), frozenset(s for s in found if s.needs_attention))
            for day, found in standing.states.items()
        )
        return standing.stored, frozenset(days)

    groups: dict[object, list[_Standing]] = defaultdict(list)
    for standing in standings:
        groups[look(standing)].append(standing)
    merged = []
    for group in groups.values():
        names, troubled = [each.names[0] for each in group], [one for each in group for one in each.troubled]
        merged += group if len(group) <= _MOST_LISTED else [replace(group[0], names=names, troubled=troubled)]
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
        count = f"{'':{length - len(states)}}  {standing.stored:>11}" if partitioned else " current state"
        terminal.print(Text.assemble(f"{label:{width}}  ", *map(_mark, states), count))
    legend = (_mark(state) + f" {state}" for state in reversed(State) if state in used)
    print()
    terminal.print(Text("  ").join(legend), width=min(terminal.width, _width()))


def _mark(state: State) -> Text:
    is_there = state in (State.STORED, State.PARTIAL)
    return Text(state.mark, "bold red" if state.needs_attention else "green" if is_there else "dim")


def _troubles(standings: list[_Standing]) -> Iterator[str]:
    """One paragraph for each state, however many tables it touches."""
    for state in (state for state in State if state.needs_attention):
        tables: dict[tuple[str, str], list[str]] = defaultdict(list)
        for standing in standings:
            if days := [day for day, found in standing.states.items() if state in found]:
                tables[standing.names[0].partition(".")[0], _briefly(days)] += standing.names
        if tables:
            lines = [f"{_label(names)}: {days}" for (_, days), names in tables.items()]
            why = list(causes([each for one in standings for each in one.troubled if each[1].state is state]))
            more = [f"And {len(why) - _MOST_LISTED} more."] * (len(why) > _MOST_LISTED)
            yield "\n".join([f"{state.capitalize()}. {state.meaning} {state.cure}", *lines, *why[:_MOST_LISTED], *more])


def _briefly(days: list[date]) -> str:
    if len(spans(days)) <= _MOST_LISTED:
        return describe(days)
    return f"{len(days)} days between {min(days)} and {max(days)}"


def _wrapped(line: str, indent: str) -> str:
    if line.lstrip().startswith("ad-assets "):  # so that it can be copied
        return indent + line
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
