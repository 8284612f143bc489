"""Tables in Postgres. A sync never drops a table or column, because users build views on them."""

from collections.abc import Iterator, Mapping, Sequence

import psycopg
from psycopg.errors import FeatureNotSupported
from psycopg.sql import SQL, Composable, Composed, Identifier

from ad_assets.lake.table import Column, ColumnType, Table
from ad_assets.postgres.catalog import MARK, Relation, create_schema, name_of, our_table
from ad_assets.postgres.connection import defining, transaction

ROUNDED = "_rounded"
"""This ends the name of a column that was a count when a view was built on it, and has been widened since."""
ROW_HASH = "row_hash"
_BOOKKEEPING = {
    "mirrored": "table_name text PRIMARY KEY",
    "days": "table_name text, date date, digest text NOT NULL, accounts jsonb NOT NULL, PRIMARY KEY (table_name, date)",
    "schemas": "owner text PRIMARY KEY, schema_name text NOT NULL UNIQUE",
    "readers": "role_name text PRIMARY KEY, client text NOT NULL",
    "lake": "single boolean PRIMARY KEY DEFAULT true CHECK (single), id text NOT NULL, location text NOT NULL",
}


def create_bookkeeping(connection: psycopg.Connection) -> None:
    for name, columns in _BOOKKEEPING.items():
        if our_table(connection, "ad_assets", name):
            continue
        with defining(connection):
            if not our_table(connection, "ad_assets", name):
                create_schema(connection, "ad_assets")
                connection.execute(_definition("ad_assets", name, [SQL(columns)]))


def is_current(connection: psycopg.Connection, table: Table) -> bool:
    found = our_table(connection, table.source, table.short_name)
    return found is not None and not any(_changes(table, found)) and not _widened(table, found)


def create_table(connection: psycopg.Connection, table: Table) -> set[str]:
    """Creates the table or brings it up to date, and returns warnings. A current table is not locked."""
    if is_current(connection, table):
        return set()
    with defining(connection):
        found = our_table(connection, table.source, table.short_name) or _create(connection, table)
        for statement in _changes(table, found):
            connection.execute(statement)
        return {warning for column in _widened(table, found) for warning in _widen(connection, table, column)}


def try_writing(connection: psycopg.Connection, table: Table) -> None:
    """Raises what a run would, and changes nothing."""
    with transaction(connection), connection.transaction(force_rollback=True):
        if not our_table(connection, table.source, table.short_name):
            create_table(connection, table)
        elif is_current(connection, table):
            connection.execute(SQL("DELETE FROM {0} WHERE false").format(name_of(table)))
            connection.execute(SQL("INSERT INTO {0} (loaded_at) SELECT now() WHERE false").format(name_of(table)))
        else:  # This needs the owner, as the upgrade will, but locks no reader out.
            connection.execute(SQL("COMMENT ON TABLE {} IS NULL").format(name_of(table)))


def is_widened(present_type: str | None, declared_type: str) -> bool:
    return present_type == ColumnType.COUNT.sql and declared_type in (ColumnType.RATIO.sql, ColumnType.MONEY.sql)


def rounded_columns(table: Table, present: Mapping[str, str]) -> list[str]:
    """Returns the declared columns that have a rounded twin to fill."""
    return [name for name in table.by_name if name + ROUNDED in present.keys() - table.by_name.keys()]


def _create(connection: psycopg.Connection, table: Table) -> Relation:
    name = name_of(table)
    create_schema(connection, table.source)
    columns = [*map(_column, table.columns), SQL("loaded_at timestamptz NOT NULL DEFAULT now()")]
    for statement in (
        _definition(table.source, table.short_name, columns),
        SQL("COMMENT ON TABLE {} IS {}").format(name, table.description),
        SQL("COMMENT ON COLUMN {}.loaded_at IS 'When the row was copied here.'").format(name),
        *(comment(table, column) for column in table.columns),
        SQL("DELETE FROM ad_assets.days WHERE table_name = {}").format(table.name),
        *([SQL("CREATE INDEX ON {} (date)").format(name)] if table.partitioned else []),
    ):
        connection.execute(statement)
    created = our_table(connection, table.source, table.short_name)
    assert created
    return created


def _changes(table: Table, found: Relation) -> Iterator[Composed]:
    name = name_of(table)
    # The index comes first, since it can take minutes, and readers are locked out only from the first ALTER on.
    if table.account in found.columns.keys() - found.indexed:
        yield SQL("CREATE INDEX ON {} ({})").format(name, Identifier(str(table.account)))
    for column in table.columns:
        if column.name not in found.columns:
            yield SQL("ALTER TABLE {} ADD COLUMN {}").format(name, _column(column))
            yield comment(table, column)
    if ROW_HASH not in found.columns:
        yield SQL("ALTER TABLE {} ADD COLUMN {} bigint").format(name, Identifier(ROW_HASH))
        yield SQL("COMMENT ON COLUMN {}.{} IS 'Tells which rows have changed.'").format(name, Identifier(ROW_HASH))
    if not found.has_replica_identity:  # Without one, a table in a publication refuses every DELETE.
        yield SQL("ALTER TABLE {} REPLICA IDENTITY FULL").format(name)


def _widened(table: Table, found: Relation) -> list[Column]:
    return [column for column in table.columns if is_widened(found.columns.get(column.name), column.kind.sql)]


def _widen(connection: psycopg.Connection, table: Table, column: Column) -> Iterator[str]:
    """Postgres changes no type under a view. There the view keeps the old column, and a new one takes its name."""
    name, new, old = name_of(table), Identifier(column.name), Identifier(column.name + ROUNDED)
    try:
        with connection.transaction():
            connection.execute(SQL("ALTER TABLE {} ALTER COLUMN {} TYPE {}").format(name, new, SQL(column.kind.sql)))
    except FeatureNotSupported:
        connection.execute(SQL("ALTER TABLE {} RENAME COLUMN {} TO {}").format(name, new, old))
        connection.execute(SQL("ALTER TABLE {} ADD COLUMN {}").format(name, _column(column)))
        connection.execute(SQL("UPDATE {0} SET {1} = {2} WHERE {2} IS NOT NULL").format(name, new, old))
        yield (
            f"{table.name}.{column.name} can now hold fractions. Your views on it in Postgres go on showing whole "
            f"numbers, from {column.name}{ROUNDED}, until you create them anew."
        )
    connection.execute(comment(table, column))


def comment(table: Table, column: Column) -> Composed:
    return SQL("COMMENT ON COLUMN {}.{} IS {}").format(name_of(table), Identifier(column.name), column.description)


def _column(column: Column) -> Composed:
    return SQL("{} {}").format(Identifier(column.name), SQL(column.kind.sql))


def _definition(schema: str, name: str, columns: Sequence[Composable]) -> Composed:
    """The mark holds the table's name, so that a copy made with LIKE is the user's."""
    return SQL("CREATE TABLE {} ({}, CONSTRAINT {} CHECK (true))").format(
        Identifier(schema, name), SQL(", ").join(columns), Identifier(f"{MARK} {schema}.{name}")
    )
