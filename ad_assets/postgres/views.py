"""Views in Postgres. They are replaced in place, so that grants and users' own views on them last."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import psycopg
from psycopg.sql import SQL, Composable, Identifier

from ad_assets.lake.ledger import fingerprint
from ad_assets.lake.replica import NameTaken
from ad_assets.lake.table import Table
from ad_assets.postgres.catalog import (
    LONGEST_NAME,
    MARK,
    Relation,
    create_schema,
    name_of,
    our_relation,
    relations,
)
from ad_assets.postgres.connection import defining
from ad_assets.postgres.tables import ROUNDED, comment, is_widened


@dataclass(frozen=True)
class ViewDefinition:
    """What a view should be."""

    query: str
    columns: dict[str, str]
    """These are the columns' types."""
    inputs: tuple[str, ...] = ()
    condition: str = ""
    """It keeps others' rows from the view's readers."""

    @classmethod
    def of(cls, table: Table) -> "ViewDefinition":
        return cls(table.sql, {column.name: column.kind.sql for column in table.columns}, table.inputs)

    @cached_property
    def mark(self) -> str:
        return f"{MARK}_{fingerprint(self.query, self.columns, self.condition)}"

    def describes(self, view: Relation | None) -> bool:
        inputs = {f"{schema}.{name[:LONGEST_NAME]}" for schema, _, name in (i.partition(".") for i in self.inputs)}
        return view is not None and view.view_mark == self.mark and inputs.issuperset(view.reads)


NO_ROWS = ViewDefinition("SELECT", {}, condition="false")


def is_view_behind(connection: psycopg.Connection, table: Table) -> bool:
    """Tells whether the view is missing or outdated. While an input is missing, a run could do nothing for it."""
    return not ViewDefinition.of(table).describes(_existing(connection, table)) and not _missing_inputs(
        connection, table
    )


def create_view(connection: psycopg.Connection, table: Table) -> set[str]:
    """Defines a table that is declared as a view, and returns warnings."""
    definition = ViewDefinition.of(table)
    if definition.describes(_existing(connection, table)):
        return set()
    if missing := _missing_inputs(connection, table):
        return {f"{table.name} is not made in Postgres without {', '.join(missing)}. Run `ad-assets sync`."}
    with defining(connection):
        define_views(connection, table.source, {table.short_name: definition})
        connection.execute(SQL("COMMENT ON VIEW {} IS {}").format(name_of(table), table.description))
        for column in table.columns:
            connection.execute(comment(table, column))
    return set()


def define_views(connection: psycopg.Connection, schema: str, definitions: dict[str, ViewDefinition]) -> None:
    """Defines views under names that are free or ours. Call it within `defining`."""
    create_schema(connection, schema)
    found = relations(connection, schema, definitions)
    for name, definition in definitions.items():
        view, present = Identifier(schema, name), {}
        for column, of_type in found[name].columns.items() if name in found else ():
            if is_widened(of_type, definition.columns.get(column, "")):
                old, column = column, column + ROUNDED
                connection.execute(SQL("ALTER VIEW {} RENAME {} TO {}").format(view, *map(Identifier, (old, column))))
            present[column] = of_type
        # Without the barrier, a reader's own function could be shown other clients' rows.
        statement = "CREATE OR REPLACE VIEW {} WITH (security_barrier = {}) AS SELECT {} FROM ({}\n) {} WHERE {}"
        connection.execute(
            SQL(statement).format(
                view,
                bool(definition.condition),
                SQL(", ").join(_select_list(present, definition)),
                SQL(definition.query),
                Identifier(definition.mark),
                SQL(definition.condition or "true"),
            )
        )


def _select_list(present: dict[str, str], definition: ViewDefinition) -> Iterator[Composable]:
    """Postgres lets a view gain columns at its end, but never lose or move one. So a former column stays, as null."""
    for name, of_type in (present | {n: t for n, t in definition.columns.items() if n not in present}).items():
        given = [Identifier(each) for each in (name, name.removesuffix(ROUNDED)) if each in definition.columns]
        yield SQL("{}::{} AS {}").format(given[0] if given else None, SQL(of_type), Identifier(name))


def _existing(connection: psycopg.Connection, table: Table) -> Relation | None:
    found = relations(connection, table.source, [table.short_name]).get(table.short_name)
    if found and not found.is_our_view:
        raise NameTaken(table.source, [table.short_name])
    return found


def _missing_inputs(connection: psycopg.Connection, table: Table) -> list[str]:
    """A table of the user's counts as missing: its rows must not pass for ours."""
    return [name for name in table.inputs if not our_relation(connection, name)]
