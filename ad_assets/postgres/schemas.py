"""The schemas of views that show one account or one client its own rows."""

import re
import unicodedata
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import psycopg
from psycopg.errors import DependentObjectsStillExist, InsufficientPrivilege
from psycopg.sql import SQL, Composed, Identifier

from ad_assets.errors import Problem
from ad_assets.lake.replica import NameTaken
from ad_assets.lake.table import CLIENT_COLUMN, Table, ViewSchema
from ad_assets.postgres.catalog import LONGEST_NAME, Relation, name_of, our_relation, our_views, relations
from ad_assets.postgres.connection import defining, transaction
from ad_assets.postgres.tables import ROUNDED, ROW_HASH
from ad_assets.postgres.views import NO_ROWS, ViewDefinition, define_views

CLIENT = "client:"  # This keeps a client's name apart from an account's id.
_OF_THE_READER = """client IN (
    SELECT client FROM ad_assets.readers JOIN pg_roles ON rolname = role_name WHERE pg_has_role(oid, 'USAGE')
)"""


class _Schema(NamedTuple):
    owner: str
    """This is its key in the bookkeeping: the prefix, and the account or client."""
    first_name: str
    views: dict[str, Table]
    column: str | None
    """This column must hold `value`. None stands for each table's account column. Without a value, the reader's
    role decides.
    """
    value: str


def create_schemas(connection: psycopg.Connection, declared: Sequence[ViewSchema], named: bool) -> set[str]:
    """Defines the views that are missing or outdated, and empties those of former clients. Returns warnings.

    Unless they may be `named`, the schemas of single clients and accounts go.
    """
    if not declared:
        return set()
    _list_readers(connection, declared)
    schemas = [schema for each in declared for schema in _expand(each) if named or not schema.value]
    had_names = set() if named else {name for owner, name in schema_names(connection).items() if _is_named(owner)}
    if had_names:
        deque(forget_schemas(connection, _is_named), maxlen=0)
    left = connection.execute("SELECT nspname FROM pg_namespace WHERE nspname = ANY(%s)", [list(had_names)])
    warnings = {
        f"The schema {name} now shows no rows, but stays since something of yours needs it. Drop it by hand."
        for (name,) in left
    }
    names = _register(connection, schemas)
    families = tuple(f"{each.prefix} {CLIENT}" for each in declared if each.clients is not None)
    for owner in sorted(names.keys() - {schema.owner for schema in schemas}):
        if owner.startswith(families):
            _empty(connection, names[owner])
    # A table that is not ours gets no view, which would show the user's own rows to a client.
    tables = {table for schema in schemas for table in schema.views.values()}
    columns = {table: _own_columns(table, found) for table in tables if (found := our_relation(connection, table.name))}
    return warnings | {
        warning for schema in schemas for warning in _create_views(connection, names[schema.owner], schema, columns)
    }


def are_schemas_behind(connection: psycopg.Connection, declared: Sequence[ViewSchema], named: bool) -> bool:
    """Tells whether a role sees rows that it no longer should, or the other way round, or a name is still on show."""
    if not any(each.clients is not None for each in declared):
        return False
    with transaction(connection):
        listed = set(connection.execute("TABLE ad_assets.readers"))
    has_names = any(map(_is_named, schema_names(connection)))
    return listed != {reader for each in declared for reader in each.readers} or (has_names and not named)


def forget_schemas(connection: psycopg.Connection, is_gone: Callable[[str], bool]) -> Iterator[str]:
    """Drops our views for these owners, and each schema in which nothing else lies. Yields what goes and what stays."""
    for owner, name in sorted(schema_names(connection).items()):
        if not is_gone(owner):
            continue
        yield f"the schema {name}"
        _empty(connection, name)
        with defining(connection):
            for view in our_views(connection, name):
                try_dropping(connection, SQL("DROP VIEW {}").format(Identifier(name, view.name)))
            dropped = try_dropping(connection, SQL("DROP SCHEMA IF EXISTS {}").format(Identifier(name)))
            connection.execute("DELETE FROM ad_assets.schemas WHERE owner = %s", [owner])
        if not dropped:
            yield f"but {name} itself stays, without our rows, since something of yours lies in it or rests on it"


def _is_named(owner: str) -> bool:
    return bool(owner.partition(" ")[2])


def _list_readers(connection: psycopg.Connection, declared: Sequence[ViewSchema]) -> None:
    if are_schemas_behind(connection, declared, named=True):
        with transaction(connection, "readers"):
            connection.execute("DELETE FROM ad_assets.readers")
            readers = [reader for each in declared for reader in each.readers]
            connection.cursor().executemany("INSERT INTO ad_assets.readers VALUES (%s, %s)", readers)


def _own_columns(table: Table, found: Relation) -> dict[str, str]:
    """A column that the user has added is not for a client to see."""
    own = {*table.by_name, *(name + ROUNDED for name in table.by_name), "loaded_at", ROW_HASH}
    return {name: of_type for name, of_type in found.columns.items() if name in own}


def _expand(schema: ViewSchema) -> Iterator[_Schema]:
    if schema.clients is None:
        yield _Schema(f"{schema.prefix} {schema.account}", _name(schema), schema.views, None, schema.account)
    if schema.readers:
        yield _Schema(f"{schema.prefix} ", schema.prefix, schema.views, CLIENT_COLUMN, "")
    for client in schema.clients or ():
        name = f"{schema.prefix}__{client}"
        if len(name.encode()) > LONGEST_NAME:  # Postgres would cut it, and two clients could share a schema.
            raise Problem(f"The schema name {name} is over Postgres's {LONGEST_NAME} bytes. Shorten the client's key.")
        yield _Schema(f"{schema.prefix} {CLIENT}{client}", name, schema.views, CLIENT_COLUMN, client)


def _name(schema: ViewSchema) -> str:
    if not schema.account:
        return schema.prefix
    plain = unicodedata.normalize("NFKD", schema.label).casefold().encode("ascii", "ignore").decode()
    room = LONGEST_NAME - len(f"{schema.prefix}___{schema.account}")
    slug = "_".join(re.findall("[a-z0-9]+", plain))[:room].strip("_")
    return f"{schema.prefix}__{slug or 'account'}_{schema.account}"


def _register(connection: psycopg.Connection, schemas: Sequence[_Schema]) -> dict[str, str]:
    """Returns all schemas' names, by owner. A name is never changed, so that grants outlive a renamed account."""
    with transaction(connection):
        connection.execute(
            "INSERT INTO ad_assets.schemas SELECT * FROM unnest(%s::text[], %s::text[]) "
            "ORDER BY 1 ON CONFLICT DO NOTHING",
            [[schema.owner for schema in schemas], [schema.first_name for schema in schemas]],
        )
    return schema_names(connection)


def schema_names(connection: psycopg.Connection) -> dict[str, str]:
    with transaction(connection):
        return dict(connection.execute("TABLE ad_assets.schemas").fetchall())


def _create_views(
    connection: psycopg.Connection, name: str, schema: _Schema, columns: dict[Table, dict[str, str]]
) -> Iterator[str]:
    found = relations(connection, name, schema.views)
    if taken := sorted(view for view, relation in found.items() if not relation.is_our_view):
        yield str(NameTaken(name, taken))
    wanted = {
        view: _definition(schema, table, columns[table])
        for view, table in schema.views.items()
        if table in columns and view not in taken
    }
    if stale := {view: each for view, each in wanted.items() if not each.describes(found.get(view))}:
        try:
            with defining(connection):
                define_views(connection, name, stale)
        except InsufficientPrivilege as error:  # The schema may be another loader's.
            yield (
                f"Postgres allows no views in {name}: {error.diag.message_primary}. "
                "Grant the role of [postgres] url all rights on that schema, or rename it."
            )


def _definition(schema: _Schema, table: Table, columns: dict[str, str]) -> ViewDefinition:
    own = SQL("{} = {}").format(Identifier(schema.column or str(table.account)), schema.value)
    query = SQL("TABLE {}").format(name_of(table))
    if schema.column and not schema.value:
        return ViewDefinition(
            query.as_string(), columns, (table.name, "ad_assets.readers", "pg_catalog.pg_roles"), _OF_THE_READER
        )
    return ViewDefinition(query.as_string(), columns, (table.name,), own.as_string() if schema.value else "")


def _empty(connection: psycopg.Connection, schema: str) -> None:
    if showing := [view.name for view in our_views(connection, schema) if not NO_ROWS.describes(view)]:
        with defining(connection):
            define_views(connection, schema, dict.fromkeys(showing, NO_ROWS))


def try_dropping(connection: psycopg.Connection, statement: Composed) -> bool:
    try:
        with connection.transaction():
            connection.execute(statement)
    except (DependentObjectsStillExist, InsufficientPrivilege):
        return False
    return True
