"""Tables and views in Postgres. Nothing is ever dropped, because users build views on it."""

import re
import unicodedata
from collections.abc import Sequence

import psycopg
from psycopg.sql import SQL, Identifier

from ad_assets.store.table import Table
from ad_assets.store.views import ViewSchema

_LONGEST_NAME = 63


def name_of(table: Table) -> Identifier:
    return Identifier(table.source, table.short_name)


def lock(connection: psycopg.Connection, subject: str) -> None:
    """Until the transaction ends."""
    connection.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [f"ad_assets {subject}"])


def create_bookkeeping(connection: psycopg.Connection) -> None:
    if connection.execute("SELECT to_regclass('ad_assets.schemas')").fetchone() != (None,):
        return
    with connection.transaction():
        lock(connection, "definitions")
        _create_schema(connection, "ad_assets")
        connection.execute("""
            CREATE TABLE IF NOT EXISTS ad_assets.days (
                table_name text, date date, digest text NOT NULL, accounts jsonb NOT NULL,
                PRIMARY KEY (table_name, date));
            CREATE TABLE IF NOT EXISTS ad_assets.schemas (
                owner text PRIMARY KEY, schema_name text NOT NULL UNIQUE)
        """)


def is_current(connection: psycopg.Connection, table: Table) -> bool:
    return table.by_name.keys() <= _columns(connection, name_of(table))


def create_table(connection: psycopg.Connection, table: Table) -> None:
    """Or adds the columns that it lacks. An up-to-date table is not locked, so readers hold nothing up."""
    name = name_of(table)
    if is_current(connection, table):
        return
    with connection.transaction():
        lock(connection, "definitions")
        present = _columns(connection, name)
        missing = [column for column in table.columns if column.name not in present]
        definitions = [
            SQL("{} {}").format(Identifier(column.name), SQL(column.kind.sql)) for column in missing
        ]
        if present:
            statements = [SQL("ALTER TABLE {} ADD COLUMN {}").format(name, each) for each in definitions]
        else:
            _create_schema(connection, table.source)
            statements = [
                SQL("CREATE TABLE {} ({}, loaded_at timestamptz NOT NULL DEFAULT now())").format(
                    name, SQL(", ").join(definitions)
                ),
                SQL("COMMENT ON TABLE {} IS {}").format(name, table.description),
                SQL("COMMENT ON COLUMN {}.loaded_at IS 'When the row was copied here.'").format(name),
                SQL("DELETE FROM ad_assets.days WHERE table_name = {}").format(table.name),
                *([SQL("CREATE INDEX ON {} (date)").format(name)] if table.partitioned else []),
            ]
        statements += [
            SQL("COMMENT ON COLUMN {}.{} IS {}").format(name, Identifier(column.name), column.description)
            for column in missing
        ]
        connection.execute(SQL(";").join(statements))


def create_views(connection: psycopg.Connection, schemas: Sequence[ViewSchema]) -> None:
    """Those that are missing, or lack a column of their table."""
    widths: dict[tuple[str, str], int] = {
        (schema, relation): width
        for schema, relation, width in connection.execute(
            "SELECT nspname, relname, relnatts FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace "
            "WHERE relkind IN ('r', 'v')"
        )
    }
    names: dict[str, str] = dict(
        connection.execute("SELECT owner, schema_name FROM ad_assets.schemas").fetchall()
    )
    for schema in schemas:
        owner = f"{schema.prefix} {schema.account}"
        name = names.get(owner) or _schema_name(schema)
        stale = {
            view: table
            for view, table in schema.views.items()
            if widths.get((name, view), 0) < widths.get((table.source, table.short_name), 0)
        }
        if not stale:
            continue
        with connection.transaction():
            lock(connection, "definitions")
            # The first name is kept, so that grants and dashboards outlive a renamed account.
            connection.execute(
                "INSERT INTO ad_assets.schemas VALUES (%s, %s) ON CONFLICT DO NOTHING", [owner, name]
            )
            _create_schema(connection, name)
            for view, table in stale.items():
                own = SQL("{} = {}").format(Identifier(str(table.account)), schema.account)
                # Without the barrier, a reader's own function could be shown other clients' rows.
                connection.execute(
                    SQL(
                        "CREATE OR REPLACE VIEW {} WITH (security_barrier) AS SELECT * FROM {} WHERE {}"
                    ).format(Identifier(name, view), name_of(table), own if schema.account else SQL("true"))
                )


def _schema_name(schema: ViewSchema) -> str:
    if not schema.account:
        return schema.prefix
    plain = unicodedata.normalize("NFKD", schema.label).encode("ascii", "ignore").decode().lower()
    room = _LONGEST_NAME - len(f"{schema.prefix}___{schema.account}")
    slug = "_".join(re.findall("[a-z0-9]+", plain))[:room].strip("_")
    return f"{schema.prefix}__{slug or 'account'}_{schema.account}"


def _columns(connection: psycopg.Connection, name: Identifier) -> set[str]:
    query = "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass(%s) AND attnum > 0 AND NOT attisdropped"
    return {column for (column,) in connection.execute(query, [name.as_string()])}


def _create_schema(connection: psycopg.Connection, name: str) -> None:
    """IF NOT EXISTS would still need the right to create, which a role given ready schemas lacks."""
    if not connection.execute("SELECT FROM pg_namespace WHERE nspname = %s", [name]).rowcount:
        connection.execute(SQL("CREATE SCHEMA {}").format(Identifier(name)))
