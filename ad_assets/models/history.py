"""Frames of what the lake keeps of the past: the totals' history, the snapshots and the closes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from functools import partial

import pyarrow as pa

from ad_assets.engine.feeds import Frame
from ad_assets.lake.lake import Lake
from ad_assets.lake.ledger import digests
from ad_assets.lake.table import ColumnType, Table
from ad_assets.models import closes
from ad_assets.models.inputs import Inputs, table_of
from ad_assets.models.tables import DAILY

_HISTORY = pa.schema(
    {
        "table_name": pa.string(),
        "date": pa.date32(),
        "account_id": pa.string(),
        "step": pa.int64(),
        "changed_at": ColumnType.TIME.arrow,
        "origin": pa.string(),
        "partial": pa.bool_(),
        "currency": pa.string(),
        "metric": pa.string(),
        "value": pa.decimal128(38, 6),
    }
)
_PAIRS = pa.schema(
    {"date": pa.date32(), "previous_date": pa.date32(), "table_name": pa.string(), "account_id": pa.string()}
)


def totals(inputs: Inputs) -> Frame:
    """Returns each step in the history of each total that has been restated."""
    lake, tables = inputs.lake, [*(table for table in inputs.owners if table.totals), DAILY]

    def restated(table: Table, days: Sequence[date]) -> dict[date, str]:
        return {day: summary.restated for day, summary in lake.summaries(table, days).items() if summary.restated}

    def fingerprints(days: Sequence[date]) -> dict[date, list[object]]:
        found: dict[date, list[object]] = defaultdict(list)
        for table in tables:
            for day, mark in restated(table, days).items():
                found[day].append((table.name, mark))
        return found

    def steps(days: Sequence[date]) -> Iterator[tuple]:
        for table in tables:
            for day, by_account in lake.of_files(table, restated(table, days), lambda file: file.history).items():
                for account, changes in by_account.items():
                    for step, change in enumerate(changes if len(changes) > 1 else ()):
                        answer = (table.name, day, account, step, change.at, change.origin, change.partial)
                        amounts: list[tuple] = [
                            (code, *each) for code, sums in change.totals.items() for each in sums.items()
                        ]
                        yield from ((*answer, *amount) for amount in amounts or [(None, None, None)])

    return Frame("history", fingerprints, lambda days: table_of(steps(days), _HISTORY), tables)


def snapshot_pairs(inputs: Inputs) -> Frame:
    """Returns each account's snapshots that differ from its last one."""
    tables = [feed.table for feed in inputs.feeds("changes")]

    def fingerprints(days: Sequence[date]) -> dict[date, list[object]]:
        found: dict[date, list[object]] = defaultdict(list)
        for table in tables:
            for day, *rest in _pairs(inputs.lake, table, days):
                found[day].append(rest)
        return found

    def rows(days: Sequence[date]) -> pa.Table:
        return table_of((pair[:-1] for table in tables for pair in _pairs(inputs.lake, table, days)), _PAIRS)

    return Frame("pairs", fingerprints, rows, tables)


def paired_days(inputs: Inputs, table: Table, days: Sequence[date]) -> set[date]:
    return {each for day, previous, *_ in _pairs(inputs.lake, table, days) for each in (day, previous)}


def frozen(inputs: Inputs) -> Frame:
    return Frame("frozen", partial(closes.fingerprints, inputs.lake), partial(closes.rows, inputs.lake))


def _pairs(lake: Lake, table: Table, days: Sequence[date]) -> Iterator[tuple[date, date, str, str, str]]:
    """Yields each row of `_PAIRS` with the earlier snapshot's digest. An empty snapshot says nothing."""

    def read(unknown: list[date]) -> dict[date, dict[str, str]]:
        return {day: digests(ledger) for day, ledger in lake.ledgers(table, unknown, damaged={}).items()}

    tags, wanted = {day: file.tag for day, file in lake.files(table).items()}, set(days)
    last: dict[str, tuple[date, str]] = {}
    for day, by_account in lake.derived(table, "digests", dict[str, str], tags, read).items():
        for account, digest in by_account.items():
            if digest:
                previous, before = last.get(account, (day, digest))
                last[account] = day, digest
                if digest != before and day in wanted:
                    yield day, previous, table.name, account, before
