"""Progress while work is under way, and what it came to."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

from ad_assets.cli.output import print_table, say
from ad_assets.days import CURRENT
from ad_assets.engine.states import IN_QUESTION, DayStatus, Standing, State
from ad_assets.engine.status.describe import causes
from ad_assets.engine.status.outcomes import Outcome
from ad_assets.lake.dayfile import DayFile
from ad_assets.lake.findings import Severity, summarize
from ad_assets.lake.ledger import Totals
from ad_assets.lake.table import Table
from ad_assets.models.inputs import MONEY, AccountKey
from ad_assets.models.tables import REVENUE, SPEND
from ad_assets.orchestration.step import Listener
from ad_assets.project import Project

_QUIET_SECONDS = 2
_CURRENCIES_SHOWN, _CAUSES_SHOWN = 3, 5


@dataclass
class _Line:
    """What a run has left in the lake for one account."""

    days: set[date] = field(default_factory=set)
    tables: set[str] = field(default_factory=set)
    rows: int = 0
    troubled: dict[State, set[date]] = field(default_factory=lambda: defaultdict(set))


class Summary(Listener):
    """Prints progress, and at the end a line for each account and what went wrong."""

    def __init__(self) -> None:
        super().__init__()
        self.outcomes: list[Outcome] = []
        self._spoke_at = 0.0

    def progress(self, text: str) -> None:
        if time.monotonic() - self._spoke_at > _QUIET_SECONDS:
            self._spoke_at = time.monotonic()
            say(text)

    def finished(self, days: Sequence[Outcome]) -> None:
        self.outcomes += days

    def print_accounts(self, project: Project, only: Collection[str] = ()) -> None:
        """Prints a line for each account, or for those in `only` if it names any."""
        names = {(s.name, each.account_id): each.account_name for s in project.sources for each in s.account_details()}
        lines: dict[tuple[str, str], _Line] = defaultdict(_Line)
        for table, status in self._statuses():
            if table.source == project.models.name or not (status.entry or status.state.needs_attention):
                continue
            if only and status.account not in (*only, ""):
                continue
            line = lines[table.source, status.account]
            if status.state.needs_attention:
                line.troubled[status.state].add(status.day)
            if status.entry:
                line.days |= {status.day} - {CURRENT}
                line.tables.add(table.name)
                line.rows += status.entry.rows
        totals = _totals(project, {key: line.days for key, line in lines.items()})
        rows = [
            (
                source,
                f"{account} {names.get((source, account)) or ''}".strip() or "all",
                len(line.days),
                len(line.tables),
                f"{line.rows:,}",
                "; ".join(_amounts(*each) for each in sorted(totals[source, account].items(), reverse=True)),
                ", ".join(f"{len(days)} {state}" for state, days in line.troubled.items()),
            )
            for (source, account), line in sorted(lines.items())
            if line.days or line.troubled or not any(s == source and a for s, a in lines)
        ]
        if rows:
            header = ("source", "account", "days", "tables", "rows", "total", Standing.NEEDS_YOU)
            print_table(header, rows, numeric=("days", "tables", "rows"))

    def print(self) -> int:
        """Prints the findings, and returns the exit status."""
        for states in ({State.LOST}, IN_QUESTION):
            why = list(causes([(table, status) for table, status in self._statuses() if status.state in states]))
            if len(why) > _CAUSES_SHOWN:
                why[_CAUSES_SHOWN:] = ["`ad-assets status` shows more."]
            for line in why:
                say(line, Standing.NEEDS_YOU, "bold yellow")
        failures = summarize(finding for finding in self.findings if finding.severity is Severity.FAILED)
        for line in summarize(finding for finding in self.findings if finding.severity is Severity.UNAVAILABLE):
            say(line, "not available", "cyan")
        for line in summarize(finding for finding in self.findings if finding.severity is Severity.POSTPONED):
            say(line, "postponed", "cyan")
        for line in summarize(finding for finding in self.findings if finding.severity is Severity.WARNING):
            say(line, "warning", "bold yellow")
        for line in failures:
            say(line, "error", "bold red")
        return 2 if self.misused else 1 if failures else 0

    def _statuses(self) -> Iterator[tuple[Table, DayStatus]]:
        return ((outcome.table, status) for outcome in self.outcomes for status in outcome.statuses)


def _totals(project: Project, days: Mapping[AccountKey, set[date]]) -> dict[AccountKey, dict[str, dict[str, Decimal]]]:
    """Returns what `ads.*` counts on these days, by kind and currency. The account "" stands for its whole source."""
    found: dict[AccountKey, dict[str, dict[str, Decimal]]] = defaultdict(
        lambda: defaultdict(lambda: defaultdict(Decimal))
    )
    all_days = set().union(*days.values())
    for kind, table in zip(MONEY, (SPEND, REVENUE), strict=True):
        keys, amount = ["source", "account_id", "original_currency"], f"original_{kind}"

        def sums(file: DayFile, keys: list[str] = keys, amount: str = amount) -> list[dict]:
            batches = file.batches(columns=[*keys, amount])
            return [row for rows in batches for row in rows.group_by(keys).aggregate([(amount, "sum")]).to_pylist()]

        for day, rows in project.lake.of_files(table, all_days, sums, damaged={}).items():
            for row in rows:
                for key in ((row["source"], row["account_id"]), (row["source"], "")):
                    if day in days.get(key, ()):
                        found[key][kind][row["original_currency"] or ""] += row[f"{amount}_sum"] or 0
    return found


def money(table: Table, totals: Totals) -> str:
    """Returns the table's first total in each currency."""
    return _amounts(table.totals[0], {c: sums[table.totals[0]] for c, sums in totals.items()}) if table.totals else ""


def _amounts(name: str, by_currency: Mapping[str, Decimal | int | None]) -> str:
    amounts = [f"{amount:,.2f} {code}" for code, amount in sorted(by_currency.items()) if amount is not None]
    more = f" and {len(amounts) - _CURRENCIES_SHOWN} more" if len(amounts) > _CURRENCIES_SHOWN else ""
    return f"{name} {', '.join(amounts[:_CURRENCIES_SHOWN])}{more}" if amounts else ""
