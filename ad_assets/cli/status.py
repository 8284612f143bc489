"""The command `status` prints a strip of days for each table, and what needs attention."""

import shutil
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache, cached_property

from rich.text import Text

from ad_assets.cli.output import console, plain
from ad_assets.days import CURRENT, DAY, describe, spans, today
from ad_assets.engine.events import WorkItem
from ad_assets.engine.group import TableGroup, look_for_changes
from ad_assets.engine.planner import SyncRequest, plan
from ad_assets.engine.states import DayStatus, Standing, State
from ad_assets.engine.status.describe import causes
from ad_assets.engine.status.survey import Survey, survey_of
from ad_assets.engine.status.upkeep import neglect
from ad_assets.errors import Problem
from ad_assets.lake.table import Table
from ad_assets.project import Project

_DAYS_IN_A_STRIP = 30
_STYLES = {
    Standing.NEEDS_YOU: "bold red",
    Standing.WAITING: "yellow",
    Standing.FINE: "green",
    Standing.NOT_APPLICABLE: "dim",
}
_MOST_LISTED, _MOST_NOTICES = 3, 10


@dataclass
class _Row:
    """The strip of one table, or of several that stand alike."""

    states: dict[date, frozenset[State]]
    stored: int
    names: list[str]
    troubled: list[tuple[Table, DayStatus]] = field(default_factory=list)

    def worst(self, day: date) -> State:
        return _worst(self.states.get(day, frozenset()))

    @cached_property
    def word(self) -> Standing:
        """Today is never over, and yesterday may not be, so only older days make a table wait."""
        recent = today() - DAY
        older = set().union(*(states for day, states in self.states.items() if day < recent))
        newer = set().union(*(states for day, states in self.states.items() if day >= recent))
        words = {state.standing for state in older - {State.PENDING}} | (
            {state.standing for state in newer} - {Standing.WAITING}
        )
        return next(
            (word for word in Standing if word in words), Standing.WAITING if newer else Standing.NOT_APPLICABLE
        )


@cache
def _worst(states: frozenset[State]) -> State:
    return next((state for state in State if state in states), State.UNAVAILABLE)


def status(names: Sequence[str]) -> bool:
    """Prints the status, and returns whether anything needs attention.

    Without names, tables that stand alike share a line.
    """
    project = Project.open()
    project.lake.read_only = True
    rows: list[_Row] = []
    selected = project.select(names)
    troubles = look_for_changes(group for group in selected if group is not project.models)
    with project.lake.reading_once([table for group in selected for table in group.surveyed_tables()]):
        by_group = {
            group: [_row(survey_of(group, table)) for table in tables if not table.sql]
            for group, tables in selected.items()
        }
        troubles += [trouble for group in selected for trouble in group.troubles()]
        troubles += filter(None, (neglect(group, tables) for group, tables in selected.items()))
        remarks = [line for group in selected for line in group.status_lines(_due(group))] + _notices(project, selected)
    for group, found in by_group.items():
        whole = len(selected[group]) == len(group.tables)  # A single report may well be off at the vendor.
        if found and whole and all(each.worst(day) is State.UNAVAILABLE for each in found for day in each.states):
            troubles.append(f"{group.name} offers no day at all. Run `ad-assets doctor`.")
        rows += found if names else _merged(found)
    _print_strips(rows, project.context.days()[-_DAYS_IN_A_STRIP:])
    troubles = [f"{Standing.NEEDS_YOU.capitalize()}: {trouble}" for trouble in troubles] + list(_troubles(rows))
    print()
    for paragraph in [*remarks, *(troubles or ["Fine. Nothing needs attention."])]:
        for number, line in enumerate(plain(paragraph).split("\n")):
            print(_wrapped(line, "  " if number else ""))
    if troubles and any(len(row.names) > 1 for row in rows):
        print("\n`ad-assets status SOURCE` gives each table a line of its own.")
    return bool(troubles)


def _due(group: TableGroup) -> Iterator[WorkItem]:
    """It plans only if the group asks for the work."""
    yield from plan(group, group.tables, SyncRequest(group.tables))


def _notices(project: Project, groups: Iterable[TableGroup]) -> list[str]:
    names = {group.name for group in groups}
    try:
        lines = [f"Notice: {each.text}" for each in project.notices() if each.source in names]
    except Problem as problem:
        return [f"There may be notices that cannot be shown. {problem}"]
    if (more := len(lines) - _MOST_NOTICES) > 0:
        lines[_MOST_NOTICES:] = [f"And {more} more notices."]
    return lines


def _row(survey: Survey) -> _Row:
    summaries = survey.summaries()
    days = [day for day, summary in summaries.items() if any(state.needs_attention for state in summary.states)]
    return _Row(
        {day: summary.states for day, summary in summaries.items()},
        sum(summary.is_stored for summary in summaries.values()),
        [survey.table.name],
        [(survey.table, each) for each in survey.statuses(days) if each.state.needs_attention] if days else [],
    )


def _merged(rows: list[_Row]) -> list[_Row]:
    def look(row: _Row) -> object:
        days = (
            (day, row.worst(day), frozenset(s for s in found if s.needs_attention)) for day, found in row.states.items()
        )
        return row.stored, frozenset(days)

    groups: dict[object, list[_Row]] = defaultdict(list)
    for row in rows:
        groups[look(row)].append(row)
    merged = []
    for group in groups.values():
        names, troubled = [each.names[0] for each in group], [one for each in group for one in each.troubled]
        merged += group if len(group) <= _MOST_LISTED else [replace(group[0], names=names, troubled=troubled)]
    return merged


def _label(names: Sequence[str]) -> str:
    """Names a few tables. More are counted, with the words that they share: `4 amazon snapshot tables`."""
    if len(names) <= _MOST_LISTED:
        return ", ".join(names)
    first, *others = (name.replace(".", "_").split("_") for name in names)
    shared = [word for word in first if all(word in other for other in others)]
    return f"{len(names)} {' '.join(shared)} tables"


def _print_strips(rows: list[_Row], days: list[date]) -> None:
    width, used, terminal = (
        max(len(Standing.NOT_APPLICABLE) + 1, *(len(_label(row.names)) for row in rows)),
        set(),
        console(),
    )
    heading = f"{days[0]} to {days[-1]}" if days else ""
    length = max(len(days), len(heading))
    columns = f"  {heading:{length}}  days stored"
    for word in Standing:
        if alike := [row for row in rows if row.word is word]:
            title = f"{word.capitalize()}:"
            terminal.print(Text.assemble((f"{title:{width if columns else 0}}", _STYLES[word]), (columns, "bold")))
            columns = ""
        for row in alike:
            partitioned = CURRENT not in row.states
            states = [row.worst(day) for day in (days if partitioned else [CURRENT])]
            used.update(states)
            count = f"{'':{length - len(states)}}  {row.stored:>11}" if partitioned else " current state"
            terminal.print(Text.assemble(f"{_label(row.names):{width}}  ", *map(_mark, states), count))
    legend = (_mark(state) + f" {state}" for state in reversed(State) if state in used)
    terminal.print(Text("  ").join(legend), width=min(terminal.width, _width()))


def _mark(state: State) -> Text:
    return Text(state.mark, _STYLES[state.standing])


def _troubles(rows: list[_Row]) -> Iterator[str]:
    """Yields one paragraph for each state, however many tables it touches.

    Held and doubtful days are settled together.
    """
    troubled = [each for row in rows for each in row.troubled]
    for state in (state for state in State if state.needs_attention):
        tables: dict[tuple[str, str], list[str]] = defaultdict(list)
        for row in rows:
            if days := [day for day, found in row.states.items() if state in found]:
                tables[row.names[0].partition(".")[0], _briefly(days)] += row.names
        if tables:
            lines = [f"{_label(names)}: {days}" for (_, days), names in tables.items()]
            why = _first_causes([each for each in troubled if each[1].state is state and not each[1].is_in_question])
            yield "\n".join([f"{state.heading}. {state.meaning} {state.cure}", *lines, *why])
    if why := _first_causes([each for each in troubled if each[1].is_in_question]):
        yield "\n".join(["To settle held and doubtful days:", *why])


def _first_causes(troubled: list[tuple[Table, DayStatus]]) -> list[str]:
    why = list(causes(troubled))
    if (more := len(why) - _MOST_LISTED) > 0:
        why[_MOST_LISTED:] = [f"And {more} more."]
    return why


def _briefly(days: list[date]) -> str:
    if len(spans(days)) <= _MOST_LISTED:
        return describe(days)
    return f"{len(days)} days between {min(days)} and {max(days)}"


def _wrapped(line: str, indent: str) -> str:
    if line.lstrip().startswith("ad-assets "):  # A command is not wrapped, so that it can be copied.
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
