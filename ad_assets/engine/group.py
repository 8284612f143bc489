"""What the planner, `status` and Dagster need of some tables that are brought up to date together."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

from ad_assets.credentials import Credentials
from ad_assets.days import between, today
from ad_assets.engine.checks.thresholds import Thresholds
from ad_assets.engine.events import WorkItem
from ad_assets.engine.policy import FetchPolicy
from ad_assets.errors import Problem
from ad_assets.lake.archive import Archive
from ad_assets.lake.forgotten import Forgotten, forgotten
from ad_assets.lake.lake import Lake
from ad_assets.lake.storage import Storage
from ad_assets.lake.table import Table, ViewSchema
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
    """This is the name as people write it."""
    tables: Sequence[Table]
    """The settings switch these tables on."""

    def __init__(self, context: Context) -> None:
        self.context, self.lake = context, context.lake
        self._discovered = False

    @property
    def forgotten(self) -> set[str]:
        """These are the accounts that `forget` has removed. They are not planned, and their rows are not stored."""
        return self.context.forgotten.get(self.name, set())

    @abstractmethod
    def policies(self, table: Table) -> Iterable[FetchPolicy]:
        """Returns one policy for each account. It asks no vendor, so that `status` works offline."""

    def policies_in_force(self, table: Table) -> Iterable[FetchPolicy]:
        """A table that is switched off has none, so its days survey as `ended`."""
        return self.policies(table) if table in self.tables else ()

    def days(self) -> list[date]:
        """Returns the days that are kept up to date."""
        return self.context.days()

    def witnesses(self, table: Table) -> Sequence[Table]:
        """Returns the other tables that hold the same money, the most trusted first."""
        return ()

    def may_lack(self, table: Table, network: str) -> bool:
        """Tells whether the vendor is known to leave this whole network out of the table."""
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
        """Does as much of `discover` as a sensor's tick can afford."""

    def is_under_way(self, day: date) -> bool:
        """Tells whether a computed day is incomplete only because it, or its delivery, is not over yet."""
        return False

    def troubles(self) -> Iterable[str]:
        """Returns what needs attention besides the days' states, each with its cure.

        `status` and the alerts tell it.
        """
        return ()

    def status_lines(self, due: Iterable[WorkItem]) -> Iterable[str]:
        """Returns what else `status` should say, such as how long the work that is due will take."""
        return ()

    def declared_tables(self) -> Sequence[Table]:
        """Returns all tables, also those that are switched off, since what is stored of them can still be read."""
        return self.tables

    def surveyed_tables(self) -> Sequence[Table]:
        """Returns the tables whose files the planner looks at."""
        return self.tables

    def schedules(self) -> dict[str, Sequence[Table]]:
        """Names each schedule, with the tables that it reads again. Without any, a sensor watches for new data."""
        return {self.name: self.tables}

    def view_schemas(self) -> Sequence[ViewSchema]:
        return ()

    def diagnose(self) -> Iterable[tuple[str, Callable[[], str]]]:
        """Returns what `doctor` is to try: a subject, and a call that says what it found or raises a `Problem`."""
        return ()


def look_for_changes(groups: Iterable[TableGroup]) -> list[str]:
    """Has each group look for new deliveries and edited files. Returns a line for each that cannot."""
    failures = []
    for group in groups:
        try:
            group.discover_recent()
        except Problem as problem:
            failures.append(f"{group.name}: {problem}")
    return failures
