"""When a source was last kept up to date. A scheduler that has stopped shows here before any day is overdue."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from ad_assets.days import now
from ad_assets.engine.group import TableGroup
from ad_assets.engine.source import Source
from ad_assets.engine.status.survey import survey_of
from ad_assets.lake.table import Table

_STATE = "upkeep"
_HOUR = timedelta(hours=1)
_LONGEST_SILENCE = 30 * _HOUR
"""A daily sync may be six hours late."""


def note_upkeep(group: TableGroup) -> None:
    """A sync has ended, or has found nothing due. It is noted once an hour, so that idle ticks write nothing."""

    def change(known: dict[str, datetime]) -> dict[str, datetime]:
        is_recent = group.name in known and abs(now() - known[group.name]) < _HOUR
        return known if is_recent else known | {group.name: now()}

    if isinstance(group, Source):
        group.lake.update_state(_STATE, datetime, change)


def neglect(group: TableGroup, tables: Sequence[Table]) -> str:
    """Returns a sentence if work is due and nothing has looked after the source for too long."""
    silence = now() - group.lake.state(_STATE, datetime).get(group.name, now())
    if silence <= _LONGEST_SILENCE or not any(s.due for t in tables for s in survey_of(group, t).open_statuses()):
        return ""
    return (
        f"{group.name} has work due, and nothing has synced it for {silence // _HOUR} hours. "
        "Start the daemon or cron again, or run `ad-assets sync`."
    )
