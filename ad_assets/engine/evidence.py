"""What a table's ledgers say when they are read together: its accounts, and the doubts about their days."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import msgspec

from ad_assets.days import CURRENT
from ad_assets.engine.neighbours import Neighbours, is_accepted
from ad_assets.engine.states import Doubt
from ad_assets.engine.thresholds import Thresholds
from ad_assets.engine.witnesses import Witness, disagreements
from ad_assets.lake.lake import Lake
from ad_assets.lake.ledger import Entry, Ledger, fingerprint
from ad_assets.lake.table import Check, Table


class StoredAccount(NamedTuple):
    """What a table has ever held of an account."""

    first_day: date
    has_rows: bool


class Evidence(msgspec.Struct):
    """All that bears on a day's state and lies outside its own ledger."""

    accounts: dict[str, StoredAccount]
    doubts: dict[date, dict[str, tuple[Doubt, ...]]]


def gather(lake: Lake, table: Table, witnesses: Sequence[Witness], limits: Thresholds) -> Evidence:
    """It is weighed again only when a file of the table or of a witness has changed."""

    def weigh(_: object) -> dict[date, Evidence]:
        return {CURRENT: weigh_ledgers(lake, table, lake.ledgers(table, damaged={}), witnesses, limits)}

    tags = [[file[:2] for file in lake.files(each).values()] for each in (table, *(w.table for w in witnesses))]
    tag = fingerprint(tags, limits.model_dump())
    return lake.derived(table, "evidence", Evidence, {CURRENT: tag}, weigh)[CURRENT]


def by_account(ledgers: dict[date, Ledger]) -> dict[str, dict[date, Entry]]:
    found: dict[str, dict[date, Entry]] = {}
    for day, ledger in ledgers.items():
        for account, entry in ledger.items():
            found.setdefault(account, {})[day] = entry
    return found


def weigh_ledgers(
    lake: Lake, table: Table, ledgers: dict[date, Ledger], witnesses: Sequence[Witness], limits: Thresholds
) -> Evidence:
    accounts = by_account(ledgers)
    evidence = Evidence(
        {name: StoredAccount(min(days), any(e.rows for e in days.values())) for name, days in accounts.items()}, {}
    )
    if table.money is None:
        return evidence

    def note(day: date, account: str, *doubts: Doubt) -> None:
        of_day = evidence.doubts.setdefault(day, {})
        of_day[account] = (*of_day.get(account, ()), *doubts)

    for (day, account), doubts in disagreements(lake, table, ledgers, witnesses, limits).items():
        note(day, account, *doubts)
    for account, entries in accounts.items():
        for day, entry in entries.items():
            if entry.flaw and not is_accepted(table, entry):
                note(day, account, Doubt(Check.CONTINUITY, "", entry.flaw))
        for neighbours in Neighbours.of_account(table, entries, limits):
            for day, doubt in neighbours.doubts().items():
                note(day, account, doubt)
    return evidence
