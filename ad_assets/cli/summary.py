"""Progress while work is under way, and what it came to."""

import time
from collections import Counter
from collections.abc import Sequence

from ad_assets.cli.output import print_table, say
from ad_assets.days import now
from ad_assets.engine.outcomes import Outcome, Verdict
from ad_assets.lake.findings import Finding, Severity, summarize
from ad_assets.lake.ledger import Totals, sum_totals
from ad_assets.lake.table import Check, Table
from ad_assets.orchestration.step import Listener

_QUIET_SECONDS = 2
_CURRENCIES_SHOWN = 3


class Summary(Listener):
    def __init__(self) -> None:
        super().__init__()
        self.rows: list[tuple] = []
        self._breaks: list[Finding] = []
        self._spoke_at = 0.0

    def progress(self, text: str) -> None:
        if time.monotonic() - self._spoke_at > _QUIET_SECONDS:
            self._spoke_at = time.monotonic()
            say(text)

    def finished(self, days: Sequence[Outcome]) -> None:
        if not days:
            return
        table, verdicts = days[0].table, Counter(outcome.verdict for outcome in days)
        ledger = {f"{outcome.day} {account}": entry for outcome in days for account, entry in outcome.ledger.items()}
        stored, rows = verdicts.pop(Verdict.STORED, 0), sum(entry.rows for entry in ledger.values())
        others = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items())
        self.rows.append((table.name, stored, f"{rows:,}", money(table, sum_totals(ledger)), others))
        self._breaks += [
            Finding(Severity.WARNING, complaint, now(), table.name, days=[outcome.day])
            for outcome in days
            for check in (Check.CONTINUITY, Check.MATCHES_SUMMARY)
            for complaint in outcome.complaints(check)
        ]

    def print(self) -> int:
        """Returns the exit status."""
        if self.rows:
            print_table(("table", "days", "rows", "total", "other days"), self.rows, numeric=("days", "rows"))
        failures = summarize(finding for finding in self.findings if finding.severity is Severity.FAILED)
        for line in summarize(finding for finding in self.findings if finding.severity is Severity.UNAVAILABLE):
            say(line, "not available", "cyan")
        for line in summarize(finding for finding in self.findings if finding.severity is Severity.POSTPONED):
            say(line, "postponed", "cyan")
        for line in summarize([*(f for f in self.findings if f.severity is Severity.WARNING), *self._breaks]):
            say(line, "warning", "bold yellow")
        for line in failures:
            say(line, "error", "bold red")
        return 2 if self.misused else 1 if failures else 0


def money(table: Table, totals: Totals) -> str:
    """The table's first total in each currency. The models' would hide a missing rate, and are left out."""
    if not table.totals or table.inputs:
        return ""
    amounts = [
        f"{sums[table.totals[0]]:,.2f} {code}"
        for code, sums in sorted(totals.items())
        if sums[table.totals[0]] is not None
    ]
    more = len(amounts) - _CURRENCIES_SHOWN
    return (
        f"{table.totals[0]} " * bool(amounts)
        + ", ".join(amounts[:_CURRENCIES_SHOWN])
        + (f" and {more} more" if more > 0 else "")
    )
