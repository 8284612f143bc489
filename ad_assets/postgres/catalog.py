"""What a database holds under our names, and whether we made it.

Only what bears our mark is ever changed. The mark is part of the definition: a table's constraint, or an alias in a
view. Any dump keeps those, while a comment can be lost, and a list of names would outlive a table that is replaced.
"""

from collections.abc import Iterable
from typing import NamedTuple

import psycopg
from psycopg.rows import args_row
from psycopg.sql import SQL, Identifier

from ad_assets.lake.replica import NameTaken
from ad_assets.lake.table import Table
from ad_assets.postgres.connection import transaction

MARK = "made_by_ad_assets"
LONGEST_NAME = 63
_RELATIONS = """
    SELECT wanted,
        coalesce(relkind = 'v', false),
        EXISTS (
            SELECT FROM pg_constraint
            WHERE conrelid = c.oid AND conname = (%(mark)s || ' ' || nspname || '.' || relname)::name
        ),
        coalesce(substring(pg_get_viewdef(c.oid) FROM %(mark)s || '[_0-9a-f]*'), ''),
        (
            SELECT coalesce(json_object_agg(attname, format_type(atttypid, atttypmod) ORDER BY attnum), '{}')
            FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
        ),
        array(
            SELECT attname::text FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
            WHERE indrelid = c.oid
        ),
        relreplident IN ('f', 'i') OR EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary),
        array(
            SELECT DISTINCT read_schema.nspname || '.' || read.relname FROM pg_rewrite r
            JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid AND refclassid = 'pg_class'::regclass
            JOIN pg_class read ON read.oid = refobjid AND read.oid <> c.oid
            JOIN pg_namespace read_schema ON read_schema.oid = read.relnamespace
            WHERE ev_class = c.oid
        )
    FROM pg_namespace n CROSS JOIN unnest(%(names)s::text[]) wanted
    LEFT JOIN pg_class c ON relnamespace = n.oid AND relname = wanted::name
    LEFT JOIN pg_type t ON typnamespace = n.oid AND typname = wanted::name
    WHERE nspname = %(schema)s AND coalesce(c.oid, t.oid) IS NOT NULL
"""


class Relation(NamedTuple):
    """Whatever has a name in a schema: a table, a view, or something else that is in the way."""

    name: str
    is_view: bool
    is_our_table: bool
    view_mark: str
    """A view of ours has this mark. It ends in a fingerprint of the definition."""
    columns: dict[str, str]
    """These are the columns' types, in the relation's order."""
    indexed: list[str]
    """These are the columns that lead an index."""
    has_replica_identity: bool
    reads: list[str]
    """These are the relations that a view reads now. It follows one that is renamed."""

    @property
    def is_our_view(self) -> bool:
        return self.is_view and bool(self.view_mark)


def name_of(table: Table) -> Identifier:
    return Identifier(table.source, table.short_name)


def relations(connection: psycopg.Connection, schema: str, names: Iterable[str]) -> dict[str, Relation]:
    """Returns the relations of those names that are in use."""
    with transaction(connection), connection.cursor(row_factory=args_row(Relation)) as cursor:
        cursor.execute(_RELATIONS, {"mark": MARK, "schema": schema, "names": list(names)})
        return {relation.name: relation for relation in cursor}


def our_relation(connection: psycopg.Connection, name: str) -> Relation | None:
    """Returns our table or view of the name `schema.table`, if there is one."""
    schema, _, short_name = name.partition(".")
    found = relations(connection, schema, [short_name]).get(short_name)
    return found if found and (found.is_our_table or found.is_our_view) else None


def our_table(connection: psycopg.Connection, schema: str, name: str) -> Relation | None:
    """Returns our table, or None while the name is free. It raises `NameTaken` if something else has the name."""
    found = relations(connection, schema, [name]).get(name)
    if found and not found.is_our_table:
        raise NameTaken(schema, [name])
    return found


def our_views(connection: psycopg.Connection, schema: str) -> list[Relation]:
    names = connection.execute("SELECT viewname FROM pg_views WHERE schemaname = %s ORDER BY 1", [schema]).fetchall()
    return [view for view in relations(connection, schema, [name for (name,) in names]).values() if view.is_our_view]


def create_schema(connection: psycopg.Connection, name: str) -> None:
    """IF NOT EXISTS would still need the right to create, which a role given ready schemas lacks."""
    if not connection.execute("SELECT FROM pg_namespace WHERE nspname = %s", [name]).rowcount:
        connection.execute(SQL("CREATE SCHEMA {}").format(Identifier(name)))
