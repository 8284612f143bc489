"""What the planner, `status` and Dagster need of some tables that are brought up to date together."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

from ad_assets.credentials import Credentials
from ad_assets.days import between, today
from ad_assets.engine.checks.thresholds import Thresholds
from ad_assets.engine.policy import FetchPolicy
from ad_assets.lake.archive import Archive
from ad_assets.lake.forgotten import Forgotten, forgotten
from ad_assets.lake.lake import Lake
from ad_assets.lake.storage import Storage
from ad_assets.lake.table import Table
from ad_assets.lake.views import ViewSchema
from ad_assets.sections import S3Settings


@dataclass
class Context:
    """What the project gives every source."""

    start_date: date
    lake: Lake
    credentials: Credentials
    storage: Callable[[str, S3Settings | None], Storage]
    """Opens a folder or an s3:// address that the settings name."""
    thresholds: Thresholds = field(default_factory=Thresholds)
    by_app: bool = False
    """The settings map apps, so money is wanted by app and country too."""

    @cached_property
    def forgotten(self) -> Forgotten:
        """It is read once, so that all of a run goes by the same list."""
        return forgotten(self.lake.storage)

    @property
    def archive(self) -> Archive:
        return Archive(self.lake.storage)

    def days(self) -> list[date]:
        return between(self.start_date, today())


class TableGroup(ABC):
    """A source's tables, or the models: one step, one job and one asset group in Dagster."""

    name: str
    label: str
    """As people write it."""
    tables: Sequence[Table]
    """Those that the settings switch on."""

    def __init__(self, context: Context) -> None:
        self.context, self.lake = context, context.lake
        self._discovered = False

    @property
    def forgotten(self) -> set[str]:
        """The accounts that `forget` has removed. They are not planned, and their rows are not stored."""
        return self.context.forgotten.get(self.name, set())

    @abstractmethod
    def policies(self, table: Table) -> Iterable[FetchPolicy]:
        """One for each account. It asks no vendor, so that `status` works offline."""

    def policies_in_force(self, table: Table) -> Iterable[FetchPolicy]:
        """A table that is switched off has none, so its days survey as `ended`."""
        return self.policies(table) if table in self.tables else ()

    def days(self) -> list[date]:
        """Those that are kept up to date."""
        return self.context.days()

    def witnesses(self, table: Table) -> Sequence[Table]:
        """The other tables that hold the same money, the most trusted first."""
        return ()

    def may_lack(self, table: Table, network: str) -> bool:
        """Whether the vendor is known to leave this whole network out of the table."""
        return False

    def account_ids(self, tables: Iterable[Table]) -> set[str]:
        return {policy.account for table in tables for policy in self.policies(table) if not policy.placeholder}

    def discover(self) -> None:  # noqa: B027
        """Learns from the vendor what `policies` should know, such as its accounts. It asks for no report."""

    def discover_once(self) -> None:
        if not self._discovered:
            self.discover()
            self._discovered = True

    def discover_recent(self) -> None:  # noqa: B027
        """As much of `discover` as a sensor's tick can afford."""

    def troubles(self) -> Iterable[str]:
        """What needs attention besides its days' states, each with its cure. `status` and the alerts tell it."""
        return ()

    def status_lines(self) -> Iterable[str]:
        """What else `status` should say, such as how far behind a queue is."""
        return ()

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
