"""What one run of one source, or of the models, has found and done so far."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from threading import Event

from ad_assets.engine.group import TableGroup
from ad_assets.engine.status.outcomes import Outcome, outcomes
from ad_assets.lake.findings import Finding, Severity
from ad_assets.lake.ledger import Published
from ad_assets.lake.replica import Replica
from ad_assets.lake.table import Table


class Observer:
    """Hears how a run is going. This one does nothing about it."""

    def progress(self, text: str) -> None:
        pass

    def published(self, table: Table, days: dict[date, Published]) -> None:
        """Hears of each day's ledger before and after, as soon as the lake has them."""

    def finished_early(self, days: Sequence[Outcome], cancelled: Event) -> None:
        """A table is whole in the lake and its copies while others are awaited. This is called on another thread."""


class Trial(Observer):
    """Keeps what a dry run would publish, by day and account."""

    def __init__(self) -> None:
        self.days: dict[tuple[date, str], Published] = {}

    def published(self, table: Table, days: dict[date, Published]) -> None:
        self.days |= {(day, account): each for day, each in days.items() for account in each.offers}


@dataclass
class Run:
    """One run of a source or of the models, and what it has found."""

    group: TableGroup
    scratch: Path
    replicas: Sequence[Replica] = ()
    observer: Observer = field(default_factory=Observer)
    dry_run: bool = False
    """All is decoded, checked and decided, and nothing is written."""
    findings: list[Finding] = field(default_factory=list)
    touched: dict[Table, set[date]] = field(default_factory=lambda: defaultdict(set))
    """These are the days that were tried, or for which an answer passed, whether or not it won."""
    changed: dict[Table, set[date]] = field(default_factory=lambda: defaultdict(set))
    """On these days the rows are new, or other than before."""
    answered: dict[Table, set[str]] = field(default_factory=lambda: defaultdict(set))
    """These are the accounts for which an answer passed."""

    def report(
        self,
        severity: Severity,
        message: object,
        table: Table | None = None,
        account: str = "",
        days: Iterable[date] = (),
    ) -> None:
        self.findings.append(Finding.of(severity, message, table, account, days))

    def note_published(self, table: Table, days: dict[date, Published]) -> None:
        if days:
            self.touched[table].update(days)
            self.changed[table].update(day for day, each in days.items() if each.has_other_rows)
            self.observer.published(table, days)

    def outcomes(self, table: Table, days: Collection[date] | None = None) -> list[Outcome]:
        """Returns the outcomes of these days, or of those that were touched."""
        return outcomes(self.group, table, self.touched[table] if days is None else days, self.findings)
