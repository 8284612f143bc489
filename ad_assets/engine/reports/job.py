"""A report that a vendor takes time to make, and the ticket by which a later run resumes it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
from pydantic import Field

from ad_assets.days import DAY, between, now, spans
from ad_assets.engine.events import Answer, WorkItem
from ad_assets.engine.reports.calls import patiently
from ad_assets.engine.source import SourceSettings
from ad_assets.lake.findings import Finding
from ad_assets.lake.lake import Lake
from ad_assets.lake.ledger import fingerprint
from ad_assets.threads import side_by_side

Result = TypeVar("Result")
_TICKET_LIFE = DAY


class ApiSettings(SourceSettings):
    """The settings that all sources with a report API share."""

    poll_seconds: float = Field(5, gt=0, description="The first wait, from which all back-off grows.")
    report_timeout_seconds: float = Field(4 * 3600, gt=0, description="When to give up on a report.")
    request_timeout_seconds: float = Field(60, gt=0, description="When to give up on a silent connection.")

    def patiently(self, call: Callable[[], Result]) -> Result:
        return patiently(call, self.poll_seconds, self.report_timeout_seconds)


class Lane(NamedTuple):
    """Jobs that count against the same limits of the vendor."""

    name: str
    in_flight: int
    in_order: bool = False
    """No job overtakes another, not even one that is refused or has to be tried again."""


class Ticket(msgspec.Struct):
    """The vendor's id for a report under way, and what was asked for."""

    series: str
    first: date
    last: date
    id: str
    submitted_at: datetime
    request: dict[str, Any]

    @property
    def key(self) -> str:
        return fingerprint(self.series, self.first, self.last)


class Job(ABC, Generic[Result]):
    """One report: how to submit, poll and download it."""

    lane: Lane
    attempts = 3

    def __init__(self, work: Sequence[WorkItem], series: str, span: tuple[date, date]) -> None:
        """Jobs of one series differ only in their span. The work may be of several tables."""
        self.table, self.series, self.span = work[0].table, series, span
        self.tables = {item.table for item in work}
        self.work = [within for item in work if (within := item.within(*span)).days]
        """This work is lost if the job fails."""
        self.request: dict[str, Any] = {}
        """This is what was sent, which `submit` may adapt. A ticket keeps it."""
        self.warnings: list[str] = []
        self.findings: list[Finding] = []
        """Like the warnings, they are reported when the job ends."""

    @property
    def accounts(self) -> list[str]:
        return list(dict.fromkeys(item.account for item in self.work))

    @abstractmethod
    def submit(self) -> str | None:
        """Returns the vendor's id for the report, or None if nothing turns out to be left to ask for."""

    @abstractmethod
    def poll(self, report_id: str) -> Result | None:
        """Returns the finished report, or None while the vendor is at work."""

    @abstractmethod
    def collect(self, result: Result, ticket: Ticket, scratch: Path) -> Answer | list[Answer]:
        """Downloads the report: one answer for each table."""

    def cancel(self, report_id: str) -> None:
        """Cancels the report, where the vendor has a call for it."""


class Tickets:
    """One small file for each report under way, deleted when its rows are published."""

    def __init__(self, lake: Lake, source: str) -> None:
        self._storage, self._folder = lake.storage, f"state/jobs/{source}/"
        found = side_by_side(self._read, [listed.key for listed in self._storage.list(self._folder)])
        self._by_series: dict[str, list[Ticket]] = {}
        for ticket in filter(None, found.values()):
            self._by_series.setdefault(ticket.series, []).append(ticket)

    def spans(self, series: str, work: Sequence[WorkItem], longest: int) -> list[tuple[date, date]]:
        """Returns ranges that cover the days. Those that an earlier run has already asked for come first."""
        left, resumed = {day for item in work for day in item.days}, []
        for ticket in self._fresh(series, work):
            if covered := left.intersection(between(ticket.first, ticket.last)):
                resumed.append((ticket.first, ticket.last))
                left -= covered
        found = resumed + spans(left, longest, gap=31)
        for first, last in sorted({(min(edge), max(edge)) for item in work for edge in item.edges}):
            is_wanted = any(first in item.days and last in item.days for item in work)
            if is_wanted and not any(start <= first and last <= end for start, end in found):
                found.append((first, last))
        return found

    def of(self, job: Job) -> Ticket | None:
        return next((t for t in self._fresh(job.series, job.work) if (t.first, t.last) == job.span), None)

    def key(self, ticket: Ticket) -> str:
        return f"{self._folder}{ticket.key}.json"

    def keep(self, ticket: Ticket) -> None:
        self._storage.put(self.key(ticket), msgspec.json.encode(ticket))

    def drop(self, ticket: Ticket) -> None:
        self._storage.delete(self.key(ticket))

    def _fresh(self, series: str, work: Sequence[WorkItem]) -> list[Ticket]:
        """Returns the tickets worth resuming. A report from before the day's close would be due again at once."""
        tickets = self._by_series.get(series, [])
        return [ticket for ticket in tickets if all(ticket.submitted_at >= item.policy.last_close for item in work)]

    def _read(self, key: str) -> Ticket | None:
        opened = self._storage.open(key)
        try:
            ticket = opened and msgspec.json.decode(opened.file.read(), type=Ticket)
        except msgspec.DecodeError:
            ticket = None
        if ticket and now() - ticket.submitted_at < _TICKET_LIFE:
            return ticket
        self._storage.delete(key)
        return None
