"""Decides which accounts share a v1 report, and what becomes of work that a report does not do."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import cast

from ad_assets.engine.source import WorkItem
from ad_assets.errors import Problem
from ad_assets.lake.findings import Finding, Severity
from ad_assets.sources.amazon.catalogue import report_of
from ad_assets.sources.amazon.client import Login, Refused
from ad_assets.sources.amazon.policies import ReportPolicy
from ad_assets.sources.amazon.timetable import Timetable
from ad_assets.sources.amazon.v1_budget import LONGEST_REPORT_DAYS, Batch, Priority, batches


class V1Planner:
    """One login's planner. It adds the work that is left to the next round to `overtaken` and `too_large`."""

    def __init__(
        self, timetable: Timetable, login: Login, overtaken: list[WorkItem], too_large: list[WorkItem]
    ) -> None:
        self._timetable, self._learnt, self._login = timetable, timetable.learnt, login
        self._overtaken, self._too_large = overtaken, too_large
        self._next_close = timetable.next_close(login.reference)

    def batches(self, work: Sequence[WorkItem], account_of: Callable[[str], str]) -> Iterator[Batch]:
        """An account that was refused, or was in a report that was too large, gets reports of its own."""
        groups: dict[tuple[str, int], list[WorkItem]] = defaultdict(list)
        for item in work:
            days = self._learnt.get(_size_key(item)) or self._learnt.get(f"refused by v1 {item.account}")
            groups[(account_of(item.account), days) if days else ("", LONGEST_REPORT_DAYS)].append(item)
        for (_, days), items in groups.items():
            yield from batches(self._timetable.lake, items, account_of, days)

    def gives_way(self, batch: Batch) -> bool:
        if overtaken := batch.priority is not Priority.MONEY and self._login.now() >= self._next_close:
            self._overtaken += batch.work
        return overtaken

    def refused(self, item: WorkItem, problem: Problem) -> Finding:
        self._learnt.learn(f"refused by v1 {item.account}", LONGEST_REPORT_DAYS)
        return without_v1(self._timetable, item, problem)

    def splits(self, batch: Batch) -> bool:
        """First by account, and then by halving the days."""
        days = (batch.span[1] - batch.span[0]).days + 1
        if len(batch.accounts) == 1 and days == 1:
            return False
        for item in batch.work:
            self._learnt.learn(_size_key(item), LONGEST_REPORT_DAYS if len(batch.accounts) > 1 else (days + 1) // 2)
        self._too_large += batch.work
        return True


def without_v1(timetable: Timetable, item: WorkItem, problem: Problem) -> Finding:
    """While v3 lives, a profile without v1 merely has less history."""
    only_history = cast(ReportPolicy, item.policy).v3_retention_days is not None
    if not (only_history and (type(problem) is Problem or isinstance(problem, Refused))):
        return item.failed(f"Profile {item.account}: {problem}")
    timetable.learnt.learn(f"no v1 {item.account}", 1)
    said = f"Days that v3 no longer keeps are not fetched for profile {item.account}. {problem}"
    return Finding.of(Severity.WARNING, said, item.table)


def _size_key(item: WorkItem) -> str:
    return f"longest v1 report {report_of(item.table).family} {item.account}"
