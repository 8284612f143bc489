"""Decides which accounts share a v1 report, and what becomes of work that a report does not do."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import cast

from ad_assets.engine.events import WorkItem
from ad_assets.errors import Problem
from ad_assets.lake.findings import Finding, Severity
from ad_assets.lake.lake import Lake
from ad_assets.sources.amazon.api.client import Login, Refused
from ad_assets.sources.amazon.catalogue import report_of
from ad_assets.sources.amazon.policies import LearntLimits, ReportPolicy
from ad_assets.sources.amazon.reports.v1.budget import LONGEST_REPORT_DAYS, Batch, Priority, batches


@dataclass
class V1Planner:
    """One login's planner. It adds the work that is left to the next round to `overtaken` and `too_large`."""

    lake: Lake
    learnt: LearntLimits
    login: Login
    next_close: datetime
    """From then on, the money of another day is waiting."""
    overtaken: list[WorkItem]
    too_large: list[WorkItem]

    def batches(self, work: Sequence[WorkItem], account_of: Callable[[str], str]) -> Iterator[Batch]:
        """An account that was refused, or was in a report that was too large, gets reports of its own."""
        groups: dict[tuple[str, int], list[WorkItem]] = defaultdict(list)
        for item in work:
            days = self.learnt.get(_size_key(item)) or self.learnt.get(f"refused by v1 {item.account}")
            groups[(account_of(item.account), days) if days else ("", LONGEST_REPORT_DAYS)].append(item)
        for (_, days), items in groups.items():
            yield from batches(self.lake, items, account_of, days)

    def gives_way(self, batch: Batch) -> bool:
        if overtaken := batch.priority is not Priority.MONEY and self.login.now() >= self.next_close:
            self.overtaken += batch.work
        return overtaken

    def refused(self, item: WorkItem, problem: Problem) -> Finding:
        self.learnt.learn(f"refused by v1 {item.account}", LONGEST_REPORT_DAYS)
        return without_v1(self.learnt, item, problem)

    def splits(self, batch: Batch) -> bool:
        """Splits a batch that is too large, first by account and then by halving the days.

        One account's day cannot be split.
        """
        days = (batch.span[1] - batch.span[0]).days + 1
        if len(batch.accounts) == 1 and days == 1:
            return False
        for item in batch.work:
            self.learnt.learn(_size_key(item), LONGEST_REPORT_DAYS if len(batch.accounts) > 1 else (days + 1) // 2)
        self.too_large += batch.work
        return True


def without_v1(learnt: LearntLimits, item: WorkItem, problem: Problem) -> Finding:
    """While v3 lives, a profile without v1 merely has less history."""
    only_history = cast(ReportPolicy, item.policy).v3_retention_days is not None
    if not (only_history and (type(problem) is Problem or isinstance(problem, Refused))):
        return item.failed(f"Profile {item.account}: {problem}")
    learnt.learn(f"no v1 {item.account}", 1)
    said = f"Days that v3 no longer keeps are not fetched for profile {item.account}. {problem}"
    return Finding.of(Severity.WARNING, said, item.table)


def _size_key(item: WorkItem) -> str:
    return f"longest v1 report {report_of(item.table).family} {item.account}"
