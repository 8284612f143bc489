"""What every copy of the lake does, be it Postgres or a warehouse, and which of its days differ."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date
from threading import Event
from typing import ClassVar

from ad_assets.errors import Problem
from ad_assets.lake.findings import Finding
from ad_assets.lake.lake import Lake
from ad_assets.lake.table import Table, ViewSchema


class Replica(ABC):
    """A database that holds the lake's tables. It remembers the digests that it has, and takes what differs."""

    label: str
    takes_tables_early: ClassVar[bool] = False
    """A published table goes to it at once, and not with all others when the run ends."""

    def __init__(self, lake: Lake) -> None:
        self._lake = lake

    @abstractmethod
    def diagnose(self, tables: Sequence[Table] = ()) -> str:
        """Raises what a run for these tables would, and otherwise describes the database."""

    @abstractmethod
    def behind(self, tables: Sequence[Table], schemas: Sequence[ViewSchema] = ()) -> list[Table]:
        """Returns the tables that a run has to bring level. Every tick of a sensor asks this."""

    @abstractmethod
    def replicate(
        self,
        tables: Sequence[Table],
        schemas: Sequence[ViewSchema],
        recount: bool = False,
        cancelled: Event | None = None,
    ) -> list[Finding]:
        """Returns refusals and warnings. With `recount`, rows that someone deleted in the copy come back too."""

    @abstractmethod
    def take_over(self, clear: bool = False) -> None:
        """Makes the database this lake's. With `clear`, the rows that were copied so far go."""

    @abstractmethod
    def drop_absent_days(self, tables: Sequence[Table]) -> None:
        """Deletes the days that the lake no longer has."""

    @abstractmethod
    def stored_tables(self, source: str) -> list[str]: ...

    @abstractmethod
    def forget_tables(self, names: Collection[str]) -> list[str]:
        """Returns a line for each thing that goes."""

    @abstractmethod
    def forget(self, tables: Sequence[Table], accounts: Collection[str], prefixes: Collection[str] = ()) -> list[str]:
        """Removes these accounts, which the lake has lost already, and their schemas of these prefixes, if any."""

    def forget_client(self, client: str) -> list[str]:
        """Drops the client's own schema, if this kind of copy has one."""
        return []

    @abstractmethod
    def clear_traces(self) -> None:
        """Removes what the database still keeps of deleted rows, as far as it lets us."""

    def _differing_days(self, table: Table, copied: Mapping[date, str]) -> list[date]:
        """Returns the days whose digest is another in the lake, and then those that the lake no longer has."""
        summaries = self._lake.summaries(table)
        differing = [day for day, summary in summaries.items() if copied.get(day) != summary.digest]
        return differing + sorted(copied.keys() - self._lake.files(table).keys())


class NameTaken(Problem):
    """The error for a name that we need and something of the user's has."""

    def __init__(self, schema: str, names: Iterable[str], label: str = "Postgres") -> None:
        super().__init__(
            f"{label} holds {', '.join(f'{schema}.{name}' for name in names)} that ad_assets did not make, so it is "
            "left untouched and ours is not created. Rename it or move it to another schema, then run `ad-assets sync`."
        )
