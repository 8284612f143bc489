"""Why days need attention, as `status` and `sync` print it."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date

from ad_assets.days import describe, spans
from ad_assets.engine.states import DayStatus, State, settling_command
from ad_assets.lake.findings import listed
from ad_assets.lake.table import Table


def causes(troubled: list[tuple[Table, DayStatus]]) -> Iterator[str]:
    """Each cause once. A run of days that the user can vouch for comes with the command to do so."""
    to_settle: dict[tuple[Table, str, str], dict[date, DayStatus]] = defaultdict(dict)
    for table, each in troubled:
        if each.settled_by:
            to_settle[table, each.account, each.settled_by][each.day] = each
    for (table, account, flag), by_day in to_settle.items():
        for first, last in spans(by_day):
            command = settling_command(flag, table, account, first, last)
            yield f"{describe([first])}: {by_day[first].reason} If the vendor is right, run\n  {command}"
    lost = sorted({each.account for _, each in troubled if each.state is State.LOST} - {""})
    yield from [f"Accounts: {listed(lost, ', ')}"] * bool(lost)
    yield from dict.fromkeys(each.reason for _, each in troubled if each.reason and not each.settled_by)
