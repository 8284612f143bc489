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
    if anew:  # This comes first, so that a kill cannot leave an empty table whose days are still listed.
        books.note_definitions({}, without_days=[table.name for table in anew])
    for schema in {table.source for table in stale if not books.relations(table.source)}:
        driver.create_schema(schema)
    for table in stale:
        if table.sql:
            columns = ", ".join(f'"{each.name}"::{each.kind.sql} AS "{each.name}"' for each in table.columns)
            driver.create_view(table.source, table.short_name, f"SELECT {columns} FROM ({table.sql}\n) AS whole")
        elif table in anew:
            if table.short_name in books.relations(table.source):
                driver.execute(f"DROP TABLE IF EXISTS {driver.table(table.source, table.short_name)}")
            driver.create_table(table.source, table.short_name, {**columns_of(table), LOADED_AT: ColumnType.TIME})
        else:
            known = json.loads(books.definitions[table.name])
            new = {name: kind for name, kind in columns_of(table).items() if name not in known}
            driver.add_columns(table.source, table.short_name, new)
        books.relations(table.source)[table.short_name] = True
    books.note_definitions({table.name: definition(table) for table in stale})


def _is_retyped(books: Books, table: Table) -> bool:
    """No warehouse changes every type in place, so such a table is made and copied again."""
    known = json.loads(books.definitions[table.name])
    return any(known.get(column.name, column.kind.name) != column.kind.name for column in table.columns)
