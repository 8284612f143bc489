"""`status`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date

from rich.text import Text

from ad_assets.cli.output import console, plain, print_table, say
from ad_assets.days import describe
from ad_assets.errors import Problem
from ad_assets.project import Project
from ad_assets.sources.planner import survey
from ad_assets.sources.terms import State

EXPIRING = "about to expire"
_MARKS = {
    EXPIRING: Text("!", "bold red"),
    State.FAILED: Text("X", "red"),
    State.MISSING: Text("o", "red"),
    State.HELD: Text("H", "yellow"),
    State.OUTDATED: Text("~", "yellow"),
    State.PARTIAL: Text("+", "green"),
    State.STORED: Text("#", "green"),
    State.EXPIRED: Text("-", "dim"),
    State.PENDING: Text(".", "dim"),
    State.UNAVAILABLE: Text("_", "dim"),
}
"""The worst first: a day shows as its worst account."""
_NEEDS_ATTENTION = (EXPIRING, State.FAILED, State.MISSING, State.HELD, State.OUTDATED)
_DAYS_IN_A_STRIP = 35


def status(names: Sequence[str]) -> bool:
    """True if anything needs attention."""
    project = Project.open()
    shown = project.context.days()[-_DAYS_IN_A_STRIP:]
    rows, details, unreachable = [], [], False
    for source, tables in project.select(names).items():
        try:
            if source is not project.models:
                source.glance()
        except Problem as problem:
            unreachable = True
            say(problem, "error", "bold red")
        for table in tables:
            states: dict[date, set[str]] = defaultdict(set)
            notes: dict[str, None] = {}
            for cell in survey(source, table):
                states[cell.day].add(EXPIRING if cell.about_to_expire else cell.state)
                notes |= {cell.note: None} if cell.state is State.FAILED else {}
            worst = {day: next(state for state in _MARKS if state in found) for day, found in states.items()}
            counts = Counter(worst.values())
            days = shown if table.partitioned else list(worst)
            strip = Text().join(_MARKS[worst.get(day, State.UNAVAILABLE)] for day in days)
            rows.append(
                (
                    table.name,
                    strip,
                    ", ".join(f"{counts[state]} {state}" for state in reversed(_MARKS) if counts[state]),
                )
            )
            for state in (state for state in _NEEDS_ATTENTION if counts[state]):
                details.append(
                    f"{table.name}: {state}: {describe(day for day in worst if worst[day] == state)}"
                )
            details += [f"    {note}" for note in notes]
    print_table(("table", f"{shown[0]} to {shown[-1]}" if shown else "", "all days"), rows)
    console().print(
        Text("\n") + Text("  ").join(mark + f" {state}" for state, mark in reversed(_MARKS.items()))
    )
    if details:
        console().print(Text(plain("\n".join(["", *details]))), soft_wrap=True)
    return bool(details) or unreachable
