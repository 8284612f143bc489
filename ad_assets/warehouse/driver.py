"""What differs from one warehouse to the next: its types, its upload and its transaction."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import ClassVar

from ad_assets.credentials import Credentials
from ad_assets.lake.table import ColumnType
from ad_assets.warehouse.settings import WarehouseSettings

BOOKKEEPING = "ad_assets"
"""This schema holds our own tables, and the scratch tables of uploads."""
MARK = "made_by_ad_assets"
"""Only a table or view that has this as its comment or label is ever changed. A copy of one does not inherit it."""
Columns = Mapping[str, ColumnType]


class Driver(ABC):
    """A connection to one warehouse. Its SQL is standard, wherever a subclass does not say otherwise."""

    types: ClassVar[Mapping[ColumnType, str]] = {kind: kind.sql for kind in ColumnType}
    errors: ClassVar[tuple[type[Exception], ...]]
    """The client raises these."""

    def __init__(self, settings: WarehouseSettings, credentials: Credentials) -> None:
        self.settings, self.credentials = settings, credentials

    @abstractmethod
    def connected(self) -> AbstractContextManager[None]: ...

    @abstractmethod
    def cure(self, error: Exception) -> str:
        """Says what to do about one of the client's errors."""

    @abstractmethod
    def execute(self, statement: str) -> list[tuple]: ...

    @abstractmethod
    def load(self, name: str, columns: Columns, path: Path) -> None:
        """Makes a scratch table of this name in `BOOKKEEPING` from a Parquet file."""

    def transact(self, statements: Sequence[str]) -> None:
        """All of them take effect, or none."""
        self.execute("BEGIN")
        try:
            for statement in statements:
                self.execute(statement)
        except self.errors:
            self.execute("ROLLBACK")
            raise
        self.execute("COMMIT")

    @abstractmethod
    def relations(self, schema: str) -> dict[str, bool]:
        """Returns the names of the schema's tables and views in lower case, and whether each bears our `MARK`."""

    def rows(self, name: str, columns: Columns) -> list[tuple]:
        """Returns all of one of our own tables."""
        return self.execute(f"SELECT {self.names(columns)} FROM {self.table(BOOKKEEPING, name)}")

    def create_schema(self, schema: str) -> None:
        self.execute(f"CREATE SCHEMA IF NOT EXISTS {self.table(schema)}")

    @abstractmethod
    def create_table(self, schema: str, name: str, columns: Columns, required: Sequence[str] = ()) -> None:
        """Creates it with our `MARK`, unless it exists."""

    @abstractmethod
    def create_view(self, schema: str, name: str, query: str) -> None:
        """Creates or replaces it, with our `MARK`. The query is valid in DuckDB and Postgres."""

    def add_columns(self, schema: str, name: str, columns: Columns) -> None:
        for column, kind in columns.items():
            declared = self.declared({column: kind})
            self.execute(f"ALTER TABLE {self.table(schema, name)} ADD COLUMN IF NOT EXISTS {declared}")

    def drop_scratch(self, name: str) -> None:
        self.execute(f"DROP TABLE IF EXISTS {self.scratch(name)}")

    def scratch(self, name: str) -> str:
        return self.table(BOOKKEEPING, name)

    def compact(self) -> None:  # noqa: B027
        """Leaves no byte of deleted rows, where that is ours to see to. No statement may follow it."""

    def spelled(self, name: str) -> str:
        """Returns the spelling under which a user's query finds the name without quotes."""
        return name

    def quoted(self, name: str) -> str:
        return '"' + self.spelled(name).replace('"', '""') + '"'

    def text(self, value: str) -> str:
        return "'" + value.replace("'", "''") + "'"

    def table(self, *parts: str) -> str:
        return ".".join(map(self.quoted, parts))

    def names(self, columns: Columns) -> str:
        return ", ".join(map(self.quoted, columns))

    def declared(self, columns: Columns, required: Sequence[str] = ()) -> str:
        return ", ".join(
            f"{self.quoted(name)} {self.types[kind]}{' NOT NULL' if name in required else ''}"
            for name, kind in columns.items()
        )
