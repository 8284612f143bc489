"""Deletes from the copy what the lake no longer has."""

from collections.abc import Collection, Iterator

import psycopg
from psycopg.sql import SQL, Identifier

from ad_assets.lake.lake import Lake
from ad_assets.lake.table import Table
from ad_assets.postgres.catalog import MARK, name_of, our_relation, our_views
from ad_assets.postgres.connection import defining, transaction
from ad_assets.postgres.schemas import forget_schemas, schema_names, try_dropping

_BLANK = {
    "ad_assets.days": "VALUES ('', '0001-01-01', '', '{}')",
    "ad_assets.schemas": "VALUES ('', '')",
    "ad_assets.readers": "VALUES ('', '')",
}
_OUR_TABLES = """
    SELECT nspname || '.' || relname FROM pg_constraint
    JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace
    WHERE conname = (%s || ' ' || nspname || '.' || relname)::name ORDER BY 1
"""


def our_tables(connection: psycopg.Connection) -> list[str]:
    with transaction(connection):
        return [name for (name,) in connection.execute(_OUR_TABLES, [MARK])]


def delete_accounts(connection: psycopg.Connection, table: Table, accounts: list[str]) -> int:
    """It reaches days that the lake does not have, too."""
    column = Identifier(str(table.account or table.owner))
    theirs = SQL("DELETE FROM {} WHERE coalesce({}, {}) = ANY({})").format(
        name_of(table), column, table.short_name, accounts
    )
    with transaction(connection):
        connection.execute(
            "UPDATE ad_assets.days SET accounts = accounts - %(accounts)s::text[], digest = '' "
            "WHERE table_name = %(table)s AND accounts ?| %(accounts)s::text[]",
            {"table": table.name, "accounts": accounts},
        )
        return connection.execute(theirs).rowcount


def drop_absent_days(connection: psycopg.Connection, lake: Lake, table: Table) -> None:
    """Deletes the days that the lake no longer has.

    Days that are absent when a table is first seen may be another lake's, so those are only no longer tracked.
    """
    with transaction(connection):
        seen = "INSERT INTO ad_assets.mirrored VALUES (%s) ON CONFLICT DO NOTHING"
        is_first = connection.execute(seen, [table.name]).rowcount > 0
        known = connection.execute("SELECT date FROM ad_assets.days WHERE table_name = %s", [table.name]).fetchall()
        # The lake is listed second, so that a day which another run has just copied is not taken for absent.
        if not (absent := sorted({day for (day,) in known} - lake.files(table).keys())):
            return
        connection.execute("DELETE FROM ad_assets.days WHERE table_name = %s AND date = ANY(%s)", [table.name, absent])
        if not is_first and our_relation(connection, table.name):
            where = SQL("date = ANY({})").format(absent) if table.partitioned else SQL("true")
            connection.execute(SQL("DELETE FROM {} WHERE {}").format(name_of(table), where))


def drop_tables(connection: psycopg.Connection, names: Collection[str]) -> Iterator[str]:
    """Yields what goes, and what has to stay."""
    names = [name for name in our_tables(connection) if name in names]
    views = {schema: our_views(connection, schema) for schema in schema_names(connection).values()}
    for name in names:
        with transaction(connection):
            connection.execute(SQL("DELETE FROM {}").format(Identifier(*name.split("."))))
            connection.execute("DELETE FROM ad_assets.days WHERE table_name = %s", [name])
    left = {schema: [view for view in found if not set(view.reads) & set(names)] for schema, found in views.items()}
    emptied = {owner for owner, schema in schema_names(connection).items() if views[schema] and not left[schema]}
    yield from forget_schemas(connection, emptied.__contains__)
    with defining(connection):
        for schema, view in (
            (schema, view) for schema, found in views.items() for view in found if view not in left[schema]
        ):
            try_dropping(connection, SQL("DROP VIEW IF EXISTS {}").format(Identifier(schema, view.name)))
        dropped = {
            name: try_dropping(connection, SQL("DROP TABLE {}").format(Identifier(*name.split(".")))) for name in names
        }
    for name, is_dropped in dropped.items():
        yield f"the table {name}" if is_dropped else f"the rows of {name}, which stays since something rests on it"


def refresh_statistics(connection: psycopg.Connection) -> None:
    """ANALYZE leaves an empty table's statistics as they are, so it is shown one row of nulls."""
    for name in our_tables(connection):
        table = Identifier(*name.split("."))
        with transaction(connection):
            stats = "SELECT FROM pg_stats WHERE schemaname || '.' || tablename = %s"
            if not connection.execute(stats, [name]).rowcount:
                continue
            if connection.execute(SQL("SELECT FROM {} LIMIT 1").format(table)).rowcount:
                connection.execute(SQL("ANALYZE {}").format(table))
                continue
            blank = SQL("INSERT INTO {} {} RETURNING ctid::text").format(table, SQL(_BLANK.get(name, "DEFAULT VALUES")))
            (place,) = next(connection.execute(blank))
            connection.execute(SQL("ANALYZE {}").format(table))
            connection.execute(SQL("DELETE FROM {} WHERE ctid = {}::tid").format(table, place))
