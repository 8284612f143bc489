"""Days that are believed, and unusual all the same. A notice blocks nothing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ad_assets.days import DAY, between, today
from ad_assets.engine.checks.figures import Figures, describe
from ad_assets.engine.checks.rules import FEWEST_DAYS, WEEK
from ad_assets.engine.group import TableGroup
from ad_assets.engine.status.evidence import evidence_of
from ad_assets.lake.table import Table

SHOWN_FOR = WEEK * DAY
_MONTH = 28 * DAY
_SURGE, _SLUMP = 5, 10


class Notice(NamedTuple):
    """One line for `status` and the alerts."""

    source: str
    key: str
    """It stays the same when the figures move, so that the notice is told once."""
    text: str


def unusual_days(group: TableGroup, table: Table) -> Iterator[Notice]:
    """Only the last week is told of, so that a backfill does not announce history."""
    evidence, since = evidence_of(group, table), today() - SHOWN_FOR
    believed: dict[str, list[Figures]] = defaultdict(list)
    for day, ledger in group.lake.ledgers(table, between(since - _MONTH, today()), damaged={}).items():
        for account, entry in ledger.items():
            if entry.predates_rules or entry.partial or entry.is_held or evidence.against(day, account, entry):
                continue
            figures, before = (
                Figures.of(table, day, entry),
                [each for each in believed[account] if day - each.day <= _MONTH],
            )
            believed[account].append(figures)
            for name, remark in _remarks(group, figures, before) if day >= since else ():
                whose = f"{table.name}, account {account}" if account else table.name
                text = f"{whose}, {day}. {describe(table, name, figures.money.get(name, 0))}{remark}."
                yield Notice(group.name, f"{table.name} {day} {account} {name}", text)


def _remarks(group: TableGroup, figures: Figures, before: Sequence[Figures]) -> Iterator[tuple[str, str]]:
    """Yields the unusual slices, each with the end of a sentence."""
    week = [each for each in before if figures.day - each.day <= WEEK * DAY]
    if len(week) < FEWEST_DAYS:
        return
    for name in sorted(figures.money.keys() | before[-1].money.keys()):
        amount, small = figures.money.get(name, 0), group.context.thresholds.small(name)
        lately = [each.money.get(name, 0) for each in week]
        highest, lowest = max(each.money.get(name, 0) for each in before), min(lately)
        if highest > 0 and amount > _SURGE * highest and amount - highest >= small:
            yield name, f", where no day of the four weeks before had over {highest:,.2f}"
        elif amount < lowest / _SLUMP and lowest > 0 and max(lately) >= small:
            stop = "" if amount else ". It has stopped"
            yield name, f", where each day of the week before had {lowest:,.2f} or more{stop}"
