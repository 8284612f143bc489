"""Tables and views in Postgres. Nothing is ever dropped, because users build views on it.

Only what bears our mark is ever changed. The mark is part of the definition: a table's constraint, or an alias in a
view. Any dump keeps those, while a comment can be lost, and a list of names would outlive a table that is replaced.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import psycopg
from psycopg.errors import InsufficientPrivilege
from psycopg.sql import SQL, Composable, Composed, Identifier

from ad_assets.errors import Problem
from ad_assets.lake.table import Table
from ad_assets.lake.views import ViewSchema

_LONGEST_NAME = 63
LONGEST_WAIT_FOR_READERS = "30s"
_MARK = "made_by_ad_assets"
_MARKED_TABLE = SQL(
    "EXISTS (SELECT FROM pg_constraint "
    "WHERE conrelid = c.oid AND conname = ({} || ' ' || nspname || '.' || relname)::name)"
).format(_MARK)
_MARKED_VIEW = SQL("relkind = 'v' AND strpos(pg_get_viewdef(c.oid), {}) > 0").format(_MARK)
_BOOKKEEPING = {
    "days": "table_name text, date date, digest text NOT NULL, accounts jsonb NOT NULL, PRIMARY KEY (table_name, date)",
    "schemas": "owner text PRIMARY KEY, schema_name text NOT NULL UNIQUE",
}


class NameTaken(Problem):
    def __init__(self, schema: str, names: Iterable[str]) -> None:
        super().__init__(
            f"Postgres holds {', '.join(f'{schema}.{name}' for name in names)} that ad_assets did not make, so it is "
            "left untouched and ours is not created. Rename it or move it to another schema, then run `ad-assets sync`."
        )


def name_of(table: Table) -> Identifier:
    return Identifier(table.source, table.short_name)


def lock(connection: psycopg.Connection, subject: str) -> None:
    """Until the transaction ends."""
    connection.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [f"ad_assets {subject}"])


def create_bookkeeping(connection: psycopg.Connection) -> None:
    for name, columns in _BOOKKEEPING.items():
        if _own_columns(connection, "ad_assets", name):
            continue
        with _defining(connection):
            if not _own_columns(connection, "ad_assets", name):
                _create_schema(connection, "ad_assets")
                connection.execute(_table_definition("ad_assets", name, [SQL(columns)]))


def is_current(connection: psycopg.Connection, table: Table) -> bool:
    return table.by_name.keys() <= _own_columns(connection, table.source, table.short_name)


def create_table(connection: psycopg.Connection, table: Table) -> None:
    """Or adds the columns that it lacks. An up-to-date table is not locked, so readers hold nothing up."""
    name = name_of(table)
    if is_current(connection, table):
        return
    with _defining(connection):
        present = _own_columns(connection, table.source, table.short_name)
        missing = [column for column in table.columns if column.name not in present]
        definitions = [SQL("{} {}").format(Identifier(column.name), SQL(column.kind.sql)) for column in missing]
        if present:
            statements = [SQL("ALTER TABLE {} ADD COLUMN {}").format(name, each) for each in definitions]
        else:
            _create_schema(connection, table.source)
            statements = [
                _table_definition(
                    table.source, table.short_name, [*definitions, SQL("loaded_at timestamptz NOT NULL DEFAULT now()")]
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
    """Those that are missing, lack a column of their table or followed it when it was renamed. Returns warnings."""
    if not schemas:
        return set()
    # A table that is not ours gets no view, which would show the user's own rows to a client.
    ours = {
        table: _holders(connection, table.source, [table.short_name], _MARKED_TABLE).get(table.short_name) or set()
        for table in {table for schema in schemas for table in schema.views.values()}
    }
    readers = {table: _views_on(connection, table) for table in ours}
    warnings = set()
    for schema, name in zip(schemas, _schema_names(connection, schemas), strict=True):
        found = _holders(connection, name, schema.views, _MARKED_VIEW)
        if taken := sorted(view for view, columns in found.items() if columns is None):
            warnings.add(str(NameTaken(name, taken)))
        stale = {
            view: table
            for view, table in schema.views.items()
            if view not in taken
            and ours[table]
            and ((name, view) not in readers[table] or len(found.get(view) or ()) < len(ours[table]))
        }
        if not stale:
            continue
        try:
            _define_views(connection, name, stale, schema.account)
        except InsufficientPrivilege as error:  # the schema may be another loader's
            warnings.add(
                f"Postgres allows no views in {name}: {error.diag.message_primary}. "
                "Grant the role of [postgres] url all rights on that schema, or rename it."
            )
    return warnings


def _views_on(connection: psycopg.Connection, table: Table) -> set[tuple[str, str]]:
    query = """
        SELECT DISTINCT nspname, relname FROM pg_depend JOIN pg_rewrite r ON r.oid = objid
        JOIN pg_class c ON c.oid = ev_class JOIN pg_namespace n ON n.oid = relnamespace
        WHERE classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass AND refobjid = to_regclass(%s)
    """
    return set(connection.execute(query, [name_of(table).as_string()]))


def _define_views(connection: psycopg.Connection, schema: str, views: dict[str, Table], account: str) -> None:
    with _defining(connection):
        _create_schema(connection, schema)
        for view, table in views.items():
            own = SQL("{} = {}").format(Identifier(str(table.account)), account) if account else SQL("true")
            # Without the barrier, a reader's own function could be shown other clients' rows.
            connection.execute(
                SQL("CREATE OR REPLACE VIEW {} WITH (security_barrier) AS SELECT * FROM {} {} WHERE {}").format(
                    Identifier(schema, view), name_of(table), Identifier(_MARK), own
                )
            )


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
    with connection.transaction():  # a bare statement would get the server's isolation level, and fail in a race
        connection.execute(
            "INSERT INTO ad_assets.schemas SELECT * FROM unnest(%s::text[], %s::text[]) "
            "ORDER BY 1 ON CONFLICT DO NOTHING",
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


def _table_definition(schema: str, name: str, columns: Sequence[Composable]) -> Composed:
    """The mark holds the table's name, so that a copy made with LIKE is the user's."""
    return SQL("CREATE TABLE {} ({}, CONSTRAINT {} CHECK (true))").format(
        Identifier(schema, name), SQL(", ").join(columns), Identifier(f"{_MARK} {schema}.{name}")
    )


def _own_columns(connection: psycopg.Connection, schema: str, name: str) -> set[str]:
    """Of our table: none while the name is free. Raises `NameTaken` if something else has the name."""
    columns = _holders(connection, schema, [name], _MARKED_TABLE).get(name, set())
    if columns is None:
        raise NameTaken(schema, [name])
    return columns


def _holders(
    connection: psycopg.Connection, schema: str, names: Iterable[str], marked: Composed
) -> dict[str, set[str] | None]:
    """For each name that is in use, by a relation or a type: its columns if it is ours, else None."""
    query = SQL("""
        SELECT wanted, CASE WHEN {} THEN
            array(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) END
        FROM pg_namespace n CROSS JOIN unnest(%s::text[]) wanted
        LEFT JOIN pg_class c ON relnamespace = n.oid AND relname = wanted::name
        LEFT JOIN pg_type t ON typnamespace = n.oid AND typname = wanted::name
        WHERE nspname = %s AND coalesce(c.oid, t.oid) IS NOT NULL
    """).format(marked)
    found = connection.execute(query, [list(names), schema])
    return {name: None if columns is None else set(columns) for name, columns in found}


def _create_schema(connection: psycopg.Connection, name: str) -> None:
    """IF NOT EXISTS would still need the right to create, which a role given ready schemas lacks."""
    if not connection.execute("SELECT FROM pg_namespace WHERE nspname = %s", [name]).rowcount:
        connection.execute(SQL("CREATE SCHEMA {}").format(Identifier(name)))
