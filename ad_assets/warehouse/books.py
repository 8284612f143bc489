"""What a warehouse holds of ours: whose copy it is, and each table's definition and days."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date

from ad_assets.errors import Problem
from ad_assets.lake.ledger import fingerprint
from ad_assets.lake.replica import NameTaken
from ad_assets.lake.table import ColumnType, Table
from ad_assets.warehouse.driver import BOOKKEEPING, Driver
from ad_assets.warehouse.settings import LABELS

LOADED_AT = "loaded_at"
_TEXT = ColumnType.TEXT
_TABLES = {
    "lake": {"id": _TEXT, "location": _TEXT},
    "definitions": {"table_name": _TEXT, "definition": _TEXT},
    "days": {"table_name": _TEXT, "day": _TEXT, "digest": _TEXT},
}


def definition(table: Table) -> str:
    """A table's lists its columns' types, so that no catalogue has to be asked for them."""
    return fingerprint(table.sql) if table.sql else json.dumps({each.name: each.kind.name for each in table.columns})


class Books:
    """Our own tables in a warehouse, as they were read. Each change goes to both."""

    def __init__(self, driver: Driver, lake_id: str) -> None:
        self._driver, self._lake_id = driver, lake_id
        self._relations: dict[str, dict[str, bool]] = {}
        own = self.relations(BOOKKEEPING)
        rows = {name: driver.rows(name, columns) if name in own else [] for name, columns in _TABLES.items()}
        self._owners: dict[str, str] = dict(rows["lake"])
        self.definitions: dict[str, str] = dict(rows["definitions"])
        self.days: dict[str, dict[date, str]] = defaultdict(dict)
        for name, day, digest in rows["days"]:
            self.days[name][date.fromisoformat(day)] = digest

    def relations(self, schema: str) -> dict[str, bool]:
        if schema not in self._relations:
            self._relations[schema] = self._driver.relations(schema)
        return self._relations[schema]

    def has(self, name: str) -> bool:
        """Tells whether we have made a table or view of this name, and it is still there."""
        schema, _, short_name = name.partition(".")
        return name in self.definitions and self.relations(schema).get(short_name, False)

    def check_name(self, table: Table) -> None:
        if not self.relations(table.source).get(table.short_name, True):
            raise NameTaken(table.source, [table.short_name], LABELS[self._driver.settings.kind])

    def check_owner(self) -> None:
        for location in (place for owner, place in self._owners.items() if owner != self._lake_id):
            settings = self._driver.settings
            raise Problem(
                f"{settings.database} in {LABELS[settings.kind]} is the copy of another lake, which was at {location}, "
                "and was left as it is. Give this lake a database of its own, or run `ad-assets take-over-warehouse`."
            )

    def open(self, location: str, take_over: bool = False) -> None:
        """Creates our own tables. The first lake to write owns them, unless another takes them over."""
        driver, lake = self._driver, self._own("lake")
        if not take_over:
            self.check_owner()
        if missing := _TABLES.keys() - self.relations(BOOKKEEPING):
            driver.create_schema(BOOKKEEPING)
        for name in missing:
            driver.create_table(BOOKKEEPING, name, _TABLES[name], required=["id"])
        if take_over or not self._owners:
            others = [f"DELETE FROM {lake} WHERE true"] if take_over else []
            driver.transact([*others, *self._insert("lake", [(self._lake_id, location)])])
            self._owners = dict(driver.rows("lake", _TABLES["lake"]))
            self.check_owner()

    def lock(self) -> str:
        """Returns the first statement of every transaction. It fails if another lake has taken over."""
        column = self._driver.quoted("id")
        own = f"CASE WHEN {column} = {self._driver.text(self._lake_id)} THEN {column} END"
        return f"UPDATE {self._own('lake')} SET {column} = {own} WHERE true"

    def note_definitions(self, definitions: Mapping[str, str | None], without_days: Iterable[str] = ()) -> None:
        """None stands for a table that is gone."""
        without_days = list(without_days)
        statements = [
            self.lock(),
            *self._delete("definitions", "table_name", definitions),
            *self._insert("definitions", [(name, text) for name, text in definitions.items() if text is not None]),
            *self._delete("days", "table_name", without_days),
        ]
        self._driver.transact(statements)
        self.definitions = {
            name: text for name, text in {**self.definitions, **definitions}.items() if text is not None
        }
        for name in without_days:
            self.days.pop(name, None)

    def noting_days(self, digests: Mapping[tuple[str, date], str | None]) -> list[str]:
        """Returns the statements that note these digests. None stands for a day that is gone."""
        quoted = self._driver.quoted
        keys = ", ".join(self._driver.text(f"{name} {day}") for name, day in digests)
        return [
            f"DELETE FROM {self._own('days')} WHERE {quoted('table_name')} || ' ' || {quoted('day')} IN ({keys})",
            *self._insert(
                "days", [(name, str(day), each) for (name, day), each in digests.items() if each is not None]
            ),
        ]

    def noted_days(self, digests: Mapping[tuple[str, date], str | None]) -> None:
        for (name, day), digest in digests.items():
            if digest is None:
                self.days[name].pop(day, None)
            else:
                self.days[name][day] = digest

    def _insert(self, name: str, rows: list[tuple[str, ...]]) -> list[str]:
        values = ", ".join(f"({', '.join(map(self._driver.text, row))})" for row in rows)
        return [f"INSERT INTO {self._own(name)} ({self._driver.names(_TABLES[name])}) VALUES {values}"] if rows else []

    def _delete(self, name: str, column: str, values: Iterable[str]) -> list[str]:
        listed = ", ".join(map(self._driver.text, values))
        return [f"DELETE FROM {self._own(name)} WHERE {self._driver.quoted(column)} IN ({listed})"] if listed else []

    def _own(self, name: str) -> str:
        return self._driver.table(BOOKKEEPING, name)
