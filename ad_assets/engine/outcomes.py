"""How each day stands after a run."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum

from ad_assets.engine.planner import GAPS, DayStatus, survey
from ad_assets.engine.source import Source
from ad_assets.lake.findings import Finding, Severity
from ad_assets.lake.ledger import Ledger
from ad_assets.lake.table import Check, Table


class Verdict(StrEnum):
    STORED = "stored"
    FAILED = "failed"
    INCOMPLETE = "incomplete"
    """Some account is still missing, as after a run for one profile."""
    UNAVAILABLE = "unavailable"


@dataclass
class Outcome:
    table: Table
    day: date
    cells: list[DayStatus] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    @property
    def ledger(self) -> Ledger:
        return {cell.account: cell.entry for cell in self.cells if cell.entry}

    @property
    def verdict(self) -> Verdict:
        if any(finding.severity is Severity.FAILED for finding in self.findings):
            return Verdict.FAILED
        if not any(cell.entry for cell in self.cells):
            return Verdict.UNAVAILABLE
        return Verdict.INCOMPLETE if any(cell.state in GAPS for cell in self.cells) else Verdict.STORED

    def complaints(self, check: Check) -> list[str]:
        """Why the check fails, if it does."""
        found = [finding.message for finding in self.findings if finding.check is check]
        for account, entry in self.ledger.items() if check is Check.CONTINUITY else ():
            found += [entry.warning] if entry.warning else []
            if entry.held:
                found.append(
                    f"Held: a newer answer has no rows{f' for account {account}' if account else ''}, so the stored "
                    "ones stay. If there really was nothing, run `ad-assets sync --accept-empty`."
                )
        return list(dict.fromkeys(found))


def outcomes(source: Source, table: Table, days: Iterable[date], findings: Sequence[Finding] = ()) -> list[Outcome]:
    by_day = {day: Outcome(table, day) for day in sorted(days)}
    for cell in survey(source, table, list(by_day)) if by_day else ():
        by_day[cell.day].cells.append(cell)
    for finding in findings:
        for day in by_day.keys() & finding.days if finding.table == table.name else ():
            by_day[day].findings.append(finding)
    return list(by_day.values())
