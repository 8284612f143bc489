"""What the lake knows about itself, as tables for the models' SQL."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date

import pyarrow as pa

from ad_assets.engine.source import Source
from ad_assets.engine.survey import Survey
from ad_assets.lake.lake import Lake
from ad_assets.lake.table import ColumnType, Table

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


def frame(rows: Iterable[tuple], schema: pa.Schema) -> pa.Table:
    columns = list(zip(*rows, strict=True))
    return pa.table(columns, schema=schema) if columns else schema.empty_table()


def coverage_rows(source: Source, table: Table, days: Sequence[date]) -> Iterator[tuple]:
    """In the order of the columns of `ads.coverage`."""
    for cell in Survey(source, table).statuses(days):
        stored = (cell.entry.rows, cell.entry.changed_at, cell.entry.first_stored_at) if cell.entry else (None,) * 3
        yield cell.day, table.name, cell.account, cell.state.value, *stored, cell.settled


def history(lake: Lake, tables: Iterable[Table], days: Sequence[date]) -> pa.Table:
    rows = []
    for table in tables:
        restated = [day for day, summary in lake.summaries(table, days).items() if summary.restated]
        for day, by_account in lake.of_files(table, restated, lambda file: file.history).items():
            for account, changes in by_account.items():
                for step, change in enumerate(changes if len(changes) > 1 else ()):
                    totals: list[tuple] = [(c, *amount) for c, sums in change.totals.items() for amount in sums.items()]
                    answer = (table.name, day, account, step, change.at, change.origin, change.partial)
                    rows += [(*answer, *total) for total in totals or [(None, None, None)]]
    return frame(rows, _HISTORY)
