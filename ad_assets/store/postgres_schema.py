"""Tables and views in Postgres. Nothing is ever dropped, because users build views on it."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import psycopg
from psycopg.sql import SQL, Identifier

from ad_assets.store.table import Table
from ad_assets.store.views import ViewSchema

_LONGEST_NAME = 63
LONGEST_WAIT_FOR_READERS = "30s"


def name_of(table: Table) -> Identifier:
    return Identifier(table.source, table.short_name)


def lock(connection: psycopg.Connection, subject: str) -> None:
    """Until the transaction ends."""
    connection.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [f"ad_assets {subject}"])


def create_bookkeeping(connection: psycopg.Connection) -> None:
    if connection.execute("SELECT to_regclass('ad_assets.schemas')").fetchone() != (None,):
        return
    with _defining(connection):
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
    with _defining(connection):
        present = _columns(connection, name)
        missing = [column for column in table.columns if column.name not in present]
        definitions = [SQL("{} {}").format(Identifier(column.name), SQL(column.kind.sql)) for column in missing]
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
        for statement in statements:
            connection.execute(statement)


def create_views(connection: psycopg.Connection, schemas: Sequence[ViewSchema]) -> set[str]:
    """Those that are missing, or lack a column of their table. Returns warnings."""
    if not schemas:
        return set()
    relations = connection.execute(
        "SELECT nspname, relname, relkind = 'v', count(*) FROM pg_class c "
        "JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_attribute ON attrelid = c.oid "
        "WHERE relkind IN ('r', 'p', 'f', 'm', 'v') AND attnum > 0 AND NOT attisdropped GROUP BY 1, 2, 3"
    ).fetchall()
    widths = {(schema, relation): width for schema, relation, _, width in relations}
    tables = {(schema, relation) for schema, relation, is_view, _ in relations if not is_view}
    warnings = set()
    for schema, name in zip(schemas, _schema_names(connection, schemas), strict=True):
        if taken := [view for view in schema.views if (name, view) in tables]:
            warnings.add(
                f"Postgres already has tables named {', '.join(taken)} in {name}, and they are left alone. "
                "Rename them to get the views of these names."
            )
        stale = {
            view: table
            for view, table in schema.views.items()
            if view not in taken and widths.get((name, view), 0) < widths.get((table.source, table.short_name), 0)
        }
        if not stale:
            continue
        with _defining(connection):
            _create_schema(connection, name)
            for view, table in stale.items():
                own = SQL("{} = {}").format(Identifier(str(table.account)), schema.account)
                # Without the barrier, a reader's own function could be shown other clients' rows.
                connection.execute(
                    SQL("CREATE OR REPLACE VIEW {} WITH (security_barrier) AS SELECT * FROM {} WHERE {}").format(
                        Identifier(name, view), name_of(table), own if schema.account else SQL("true")
                    )
                )
    return warnings


@contextmanager
def _defining(connection: psycopg.Connection) -> Iterator[None]:
    """One run at a time. New readers queue behind a change that waits for an old one, so it gives up soon."""
    with connection.transaction():
        lock(connection, "definitions")
        connection.execute("SELECT set_config('lock_timeout', %s, true)", [LONGEST_WAIT_FOR_READERS])
        yield


def _schema_names(connection: psycopg.Connection, schemas: Sequence[ViewSchema]) -> list[str]:
    """The first name is kept, so that grants and dashboards outlive a renamed account."""
    owners = [f"{schema.prefix} {schema.account}" for schema in schemas]
    connection.execute(
        "INSERT INTO ad_assets.schemas SELECT * FROM unnest(%s::text[], %s::text[]) ORDER BY 1 ON CONFLICT DO NOTHING",
        [owners, list(map(_schema_name, schemas))],
    )
    names: dict[str, str] = dict(connection.execute("TABLE ad_assets.schemas").fetchall())
    return [names[owner] for owner in owners]


def _schema_name(schema: ViewSchema) -> str:
    if not schema.account:
        return schema.prefix
    plain = unicodedata.normalize("NFKD", schema.label).casefold().encode("ascii", "ignore").decode()
    room = _LONGEST_NAME - len(f"{schema.prefix}___{schema.account}")
    slug = "_".join(re.findall("[a-z0-9]+", plain))[:room].strip("_")
    return f"{schema.prefix}__{slug or 'account'}_{schema.account}"


def _columns(connection: psycopg.Connection, name: Identifier) -> set[str]:
    query = "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass(%s) AND NOT attisdropped"
    return {column for (column,) in connection.execute(query, [name.as_string()])}


def _create_schema(connection: psycopg.Connection, name: str) -> None:
    """IF NOT EXISTS would still need the right to create, which a role given ready schemas lacks."""
    if not connection.execute("SELECT FROM pg_namespace WHERE nspname = %s", [name]).rowcount:
        connection.execute(SQL("CREATE SCHEMA {}").format(Identifier(name)))
