"""The models on the path that all data takes: planned, published and rebuilt as a vendor's tables are."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from pathlib import Path

import pyarrow as pa

from ad_assets.days import between, now, spans
from ad_assets.engine.events import Answer, Event, Progress, Publish
from ad_assets.engine.group import Context
from ad_assets.engine.policy import FetchPolicy
from ad_assets.engine.source import Source, WorkItem
from ad_assets.engine.states import State
from ad_assets.errors import Problem
from ad_assets.lake.archive import Manifest, Scope, Stream
from ad_assets.lake.findings import Finding, Severity
from ad_assets.lake.ledger import Entry, Rank, version
from ad_assets.lake.table import Table
from ad_assets.models.rates import Rates
from ad_assets.models.recipes import Recipes
from ad_assets.models.tables import FX_RATES, TABLES
from ad_assets.sources.appsflyer.settings import AppsFlyerSettings

_DAYS_IN_A_QUERY = 62
_DECLARED = {table.name: table for table in TABLES}


@dataclass
class ModelPolicy(FetchPolicy):
    """A day is outdated when anything that went into it has changed."""

    when_outdated = State.DUE
    read_at: datetime = field(default_factory=now)
    input_hashes: dict[date, str] = field(default_factory=dict)

    def on_offer(self, day: date) -> str:
        return self.input_hashes[day]

    def outdated(self, day: date, entry: Entry) -> bool:
        return entry.input_hash != self.input_hashes.get(day, entry.input_hash)


class Models(Source):
    name, label = "ads", "ads.*"

    def __init__(
        self,
        context: Context,
        vendors: Sequence[Source],
        rates: Rates,
        currency: str,
        appsflyer: AppsFlyerSettings | None,
    ) -> None:
        super().__init__(context)
        self.recipes = Recipes(self.lake, vendors, rates, currency, appsflyer)
        self._rates, self._ecb_problem = rates, ""
        self.tables = [
            replace(table, inputs=tuple(source.name for source in self.recipes.inputs(table))) for table in TABLES
        ]

    def schedules(self) -> dict[str, Sequence[Table]]:
        return {}

    def surveyed_tables(self) -> Sequence[Table]:
        return [*self.tables, *self.recipes.sources]

    def discover(self) -> None:
        """Without the bank, amounts stay null with a warning, and all else goes on."""
        if any(code != self.recipes.currency for _, code in self.recipes.currencies(self.context.days())):
            try:
                self._rates.download()
            except Problem as problem:
                self._ecb_problem = str(problem)

    discover_recent = discover

    def policies(self, table: Table) -> Iterator[ModelPolicy]:
        # The time comes first, so that of two racing runs the one that read the inputs later wins.
        yield ModelPolicy(
            read_at=now(), input_hashes=self.recipes.input_hashes(_DECLARED[table.name], self.context.days())
        )

    def fetch(self, work: Sequence[WorkItem], scratch: Path) -> Iterator[Event]:
        if self._ecb_problem:
            yield Finding.of(Severity.WARNING, self._ecb_problem)
        for item in work:
            assert isinstance(item.policy, ModelPolicy)
            yield Progress(f"{item.table.name}: computing {len(item.days)} days")
            unreadable = self.recipes.unreadable(_DECLARED[item.table.name], item.days)
            for day, damage in unreadable.items():
                yield Finding.of(Severity.FAILED, damage, item.table, days=[day])
            days = set(item.days) - unreadable.keys()
            for span in spans(days, _DAYS_IN_A_QUERY, gap=_DAYS_IN_A_QUERY):
                yield from self._computed(item.table, item.policy, sorted(days.intersection(between(*span))))

    def replay(self, table: Table, days: list[date]) -> Iterator[Event]:
        return self.fetch([WorkItem(table, policy, days) for policy in self.policies(table)], self.lake.scratch)

    def decode(self, table: Table, manifest: Manifest, payloads: Iterable[pa.NativeFile]) -> Iterable[Stream]:
        return ()

    def diagnose(self) -> Iterable[tuple[str, Callable[[], str]]]:
        return self._rates.diagnose()

    def _computed(self, table: Table, policy: ModelPolicy, days: list[date]) -> Iterator[Event]:
        rows, newness = self.recipes.compute(_DECLARED[table.name], days), version(Rank.VENDOR, policy.read_at)
        answer = Manifest(
            scopes=[Scope("", [day], newness, policy.input_hashes[day]) for day in days],
            fetched_at=now(),
            origin=f"{table.short_name}.sql",
            accepted=True,
        )
        yield Answer(table, answer, rows=[[rows]])
        yield Publish()
        if table.name == FX_RATES.name:
            yield from self._warn_of_gaps(table, rows)

    def _warn_of_gaps(self, table: Table, rates: pa.Table) -> Iterator[Finding]:
        gaps: dict[str, list[date]] = defaultdict(list)
        for row in rates.filter(rates["rate"].is_null()).to_pylist():
            gaps[row["base"]].append(row["date"])
        for currency, days in gaps.items():
            message = (
                f"No rate from {currency or 'an unnamed currency'} to {self.recipes.currency}, so those "
                "amounts and their totals are null. Add a CSV file with date,base,quote,rate to `fx_rates`."
            )
            yield Finding.of(Severity.WARNING, message, table, days=days)
