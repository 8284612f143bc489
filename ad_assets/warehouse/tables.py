"""Creates the tables and views in a warehouse, and brings them up to date. Each step can be run again."""

import json
from collections.abc import Sequence

from ad_assets.lake.table import ColumnType, Table, in_order
from ad_assets.warehouse.books import LOADED_AT, Books, definition
from ad_assets.warehouse.driver import Columns, Driver


def columns_of(table: Table) -> Columns:
    return {column.name: column.kind for column in table.columns}


def define(driver: Driver, books: Books, tables: Sequence[Table]) -> None:
    """A view waits until all that it reads is there. The tables' names must be free, or ours."""
    stale, coming = [], {table.name for table in tables if not table.sql}
    for table in in_order(tables):
        is_current = books.has(table.name) and books.definitions[table.name] == definition(table)
        if not is_current and (not table.sql or all(name in coming or books.has(name) for name in table.inputs)):
            stale.append(table)
    if not stale:
        return
    anew = [table for table in stale if not table.sql and (not books.has(table.name) or _is_retyped(books, table))]
    # A name is noted as ours before it is used, so that a killed run does not leave a table that seems the user's.
    books.note_definitions(
        {table.name: books.definitions.get(table.name, "{}") for table in stale}, (table.name for table in anew)
    )
    for schema in {table.source for table in stale if not books.relations(table.source)}:
        driver.create_schema(schema)
    for table in stale:
        name = driver.table(table.source, table.short_name)
        if table.sql:
            columns = ", ".join(f'"{each.name}"::{each.kind.sql} AS "{each.name}"' for each in table.columns)
            query = driver.view(f"SELECT {columns} FROM ({table.sql}\n) AS whole")
            driver.execute(f"CREATE OR REPLACE VIEW {name} {driver.view_options} AS {query}")
        elif table in anew:
            if books.has(table.name):
                driver.execute(f"DROP TABLE IF EXISTS {name}")
            driver.create_table(table.source, table.short_name, {**columns_of(table), LOADED_AT: ColumnType.TIME})
        else:
            known = json.loads(books.definitions[table.name])
            for column in (column for column in table.columns if column.name not in known):
                declared = driver.declared({column.name: column.kind})
                driver.execute(f"ALTER TABLE {name} ADD COLUMN IF NOT EXISTS {declared}")
        books.relations(table.source).add(table.short_name)
    books.note_definitions({table.name: definition(table) for table in stale})


def _is_retyped(books: Books, table: Table) -> bool:
    """No warehouse changes every type in place, so such a table is made and copied again."""
    known = json.loads(books.definitions[table.name])
    return any(known.get(column.name, column.kind.name) != column.kind.name for column in table.columns)
