"""Replaces days in a warehouse: a file of each table's rows is uploaded, and one transaction swaps them all in."""

import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ad_assets.days import today
from ad_assets.lake.conform import stamp
from ad_assets.lake.lake import Lake, retry_on_change
from ad_assets.lake.ledger import LedgerSummary
from ad_assets.lake.scratch import writing_in
from ad_assets.lake.table import ColumnType, Table
from ad_assets.warehouse.books import LOADED_AT, Books
from ad_assets.warehouse.driver import Driver
from ad_assets.warehouse.tables import columns_of

SCRATCH = "scratch_"
"""This begins the name of each table that an upload makes. The day on which it was made follows."""


def replace_days(driver: Driver, books: Books, lake: Lake, folder: Path, work: Sequence[tuple[Table, date]]) -> None:
    """A day that the lake no longer has is deleted."""
    days: dict[Table, list[date]] = defaultdict(list)
    for table, day in work:
        days[table].append(day)
    statements, digests = [books.lock()], dict[tuple[str, date], str | None]()
    with ExitStack() as cleanup:
        for table, its_days in days.items():
            name, scratch = (
                driver.table(table.source, table.short_name),
                f"{SCRATCH}{today():%Y%m%d}_{uuid.uuid4().hex}",
            )
            path, columns = folder / f"{scratch}.parquet", columns_of(table)
            cleanup.callback(path.unlink, missing_ok=True)
            with writing_in(folder):
                count, found = _export(lake, table, its_days, path)
            digests |= {(table.name, day): found.get(day) for day in its_days}
            # Only literal dates let BigQuery drop whole partitions without reading them.
            dates = ", ".join(f"DATE '{day}'" for day in its_days)
            where = f"{driver.quoted('date')} IN ({dates})" if table.partitioned else "true"
            statements.append(f"DELETE FROM {name} WHERE {where}")
            if count:
                cleanup.callback(_drop, driver, scratch)
                driver.load(scratch, columns, path)
                statements.append(
                    f"INSERT INTO {name} ({driver.names(columns)}, {driver.quoted(LOADED_AT)}) "
                    f"SELECT {driver.names(columns)}, CAST(CURRENT_TIMESTAMP AS {driver.types[ColumnType.TIME]}) "
                    f"FROM {driver.scratch(scratch)} AS uploaded"
                )
        driver.transact([*statements, *books.noting_days(digests)])
    books.noted_days(digests)


@retry_on_change
def _export(lake: Lake, table: Table, days: Sequence[date], path: Path) -> tuple[int, Mapping[date, str]]:
    """Returns how many rows were written, and the digests of the very files that they came from."""
    count, digests = 0, {}
    fields = (table.schema.field(name) if name == "date" else table.file_schema.field(name) for name in table.by_name)
    schema = pa.schema(fields)
    with pq.ParquetWriter(
        path, schema, write_statistics=False, store_schema=False, store_decimal_as_integer=True
    ) as out:
        for day in days:
            if file := lake.open(table, day):
                digests[day] = LedgerSummary.of(file.ledger).digest
                for rows in file.batches():
                    rows = stamp(rows, {"date": day}) if table.partitioned else rows
                    # A column that was declared after the file was written is null.
                    columns = [
                        rows[f.name] if f.name in rows.column_names else pa.nulls(len(rows), f.type) for f in schema
                    ]
                    out.write_table(pa.table(columns, names=schema.names).cast(schema))
                    count += rows.num_rows
    return count, digests


def _drop(driver: Driver, scratch: str) -> None:
    with suppress(*driver.errors):  # What stays behind is dropped by a later run.
        driver.drop_scratch(scratch)
