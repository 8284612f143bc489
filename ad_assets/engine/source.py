"""What a source supplies. Everything else on the way to the lake is shared."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pyarrow as pa

from ad_assets.credentials import Credentials
from ad_assets.days import between, today
from ad_assets.engine.policy import FetchPolicy
from ad_assets.engine.publisher import Loader
from ad_assets.errors import BadUsage
from ad_assets.lake.archive import Archive, Manifest, Stream
from ad_assets.lake.lake import Lake
from ad_assets.lake.storage import Storage
from ad_assets.lake.table import Table
from ad_assets.lake.views import ViewSchema
from ad_assets.sections import S3Settings, Section


@dataclass
class Context:
    start_date: date
    lake: Lake
    credentials: Credentials
    storage: Callable[[str, S3Settings | None], Storage]
    """Opens a folder or an s3:// address that the settings name."""

    @property
    def archive(self) -> Archive:
        return Archive(self.lake.storage)

    def days(self) -> list[date]:
        return between(self.start_date, today())


@dataclass
class WorkItem:
    table: Table
    policy: FetchPolicy
    days: list[date]

    @property
    def account(self) -> str:
        return self.policy.account


@dataclass(frozen=True)
class ImportOptions:
    """What the user says of a file."""

    account: str | None = None
    currency: str | None = None
    time_zone: str | None = None
    day: str | None = None
    date_order: str | None = None
    decimal_mark: str | None = None


class Source(ABC):
    name: str
    tables: Sequence[Table]
    """Those that the settings switch on."""

    def __init__(self, context: Context) -> None:
        self.context, self.lake = context, context.lake
        self._discovered = False

    @abstractmethod
    def policies(self, table: Table) -> Iterable[FetchPolicy]:
        """What the vendor offers for each account. It asks no vendor, so that `status` works offline."""

    @abstractmethod
    def fetch(self, work: Sequence[WorkItem], loader: Loader) -> None:
        """Archives answers and hands them to the loader. One account's failure is reported, not raised."""

    @abstractmethod
    def decode(self, table: Table, answer: Manifest) -> Iterable[Stream]:
        """An archived answer's rows. Any type will do that converts to the declared one without loss."""

    def account_ids(self, tables: Iterable[Table]) -> set[str]:
        return {policy.account for table in tables for policy in self.policies(table)}

    def discover(self) -> None:  # noqa: B027
        """Learns from the vendor what `terms` should know, such as its accounts. It asks for no report."""

    def discover_once(self) -> None:
        if not self._discovered:
            self.discover()
            self._discovered = True

    def discover_recent(self) -> None:  # noqa: B027
        """As much of `discover` as a sensor's tick can afford."""

    def review(self, loader: Loader) -> None:  # noqa: B027
        """Checks that need the published days."""

    def replay(self, table: Table, days: list[date], loader: Loader) -> None:  # noqa: B027
        """Loads what `rebuild` cannot find in the lake's archive, without calling an API."""

    def read_file(self, table: Table, path: Path, name: str, options: ImportOptions) -> tuple[str, Iterable[pa.Table]]:
        """The account and the rows of a file that the user already has."""
        raise BadUsage(f"{table.name} takes no imported files.")

    def declared_tables(self) -> Sequence[Table]:
        """Also those that are switched off: what is stored of them can still be read."""
        return self.tables

    def surveyed_tables(self) -> Sequence[Table]:
        """Those whose files the planner looks at."""
        return self.tables

    def schedules(self) -> dict[str, Sequence[Table]]:
        """By name: tables that are read again on a schedule. Without any, a sensor watches for new data."""
        return {self.name: self.tables}

    def view_schemas(self) -> Sequence[ViewSchema]:
        return ()

    def diagnose(self) -> Iterable[tuple[str, Callable[[], str]]]:
        """For `doctor`: what to try, and a call that says what it found or raises a `Problem`."""
        return ()


class SourceSettings(Section, ABC):
    """A section of the settings that switches a source on."""

    @abstractmethod
    def source(self, context: Context) -> Source: ...
