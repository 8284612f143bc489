"""How each day stands after a run."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum

from ad_assets.engine.group import TableGroup
from ad_assets.engine.states import DayStatus
from ad_assets.engine.status.describe import complaint
from ad_assets.engine.status.survey import survey_of
from ad_assets.lake.findings import Finding, Severity
from ad_assets.lake.ledger import Ledger
from ad_assets.lake.table import Check, Table


class Verdict(StrEnum):
    """What a run has made of a table's day, over all its accounts."""

    STORED = "stored"
    FAILED = "failed"
    INCOMPLETE = "incomplete"
    """Some account is still missing, as after a run for one profile."""
    UNAVAILABLE = "unavailable"


@dataclass
class Outcome:
    """A table's day after a run: the accounts' statuses, and what the run found."""

    table: Table
    day: date
    statuses: list[DayStatus] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    compared: int = 0
    """This is how many accounts had another report to be tied out against."""

    @property
    def ledger(self) -> Ledger:
        return {status.account: status.entry for status in self.statuses if status.entry}

    @property
    def awaited(self) -> list[DayStatus]:
        """These accounts have no rows to show, though the day is not whole without them."""
        lacking = self.verdict in (Verdict.UNAVAILABLE, Verdict.INCOMPLETE)
        return [status for status in self.statuses if lacking and not status.entry and not status.state.complete]

    @property
    def verdict(self) -> Verdict:
        if any(finding.severity is Severity.FAILED for finding in self.findings):
            return Verdict.FAILED
        if not any(status.entry for status in self.statuses):
            return Verdict.UNAVAILABLE
        return Verdict.INCOMPLETE if any(status.is_gap for status in self.statuses) else Verdict.STORED

    def complaints(self, check: Check) -> list[str]:
        """Returns the reasons for which the check fails, if it does."""
        found = [finding.message for finding in self.findings if finding.check is check]
        found += filter(None, (complaint(self.table, status, check) for status in self.statuses))
        return list(dict.fromkeys(found))


def outcomes(group: TableGroup, table: Table, days: Iterable[date], findings: Sequence[Finding] = ()) -> list[Outcome]:
    if not (days := sorted(days)):
        return []
    survey = survey_of(group, table)
    by_day = {day: Outcome(table, day, compared=survey.compared.get(day, 0)) for day in days}
    for status in survey.statuses(days):
        by_day[status.day].statuses.append(status)
    for finding in findings:
        for day in by_day.keys() & finding.days if finding.table == table.name else ():
            by_day[day].findings.append(finding)
    return list(by_day.values())
