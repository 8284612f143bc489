"""The models on the path that all data takes: planned, published and rebuilt as a vendor's tables are."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime

import pyarrow as pa

from ad_assets.days import between, now, spans
from ad_assets.errors import Problem
from ad_assets.models.rates import Rates
from ad_assets.models.recipes import Recipes
from ad_assets.models.tables import FX_RATES, TABLES
from ad_assets.sources.appsflyer.settings import AppsFlyerSettings
from ad_assets.sources.source import Context, Source, Want
from ad_assets.sources.terms import Terms
from ad_assets.store.archive import Answer, Claim, Stream
from ad_assets.store.findings import Level
from ad_assets.store.ledger import Entry, Rank, version
from ad_assets.store.loader import Loader
from ad_assets.store.table import Table

_DAYS_IN_A_QUERY = 62
_DECLARED = {table.name: table for table in TABLES}


@dataclass
class ModelTerms(Terms):
    """A day is outdated when anything that went into it has changed."""

    read_at: datetime = field(default_factory=now)
    shapes: dict[date, str] = field(default_factory=dict)

    def on_offer(self, day: date) -> str:
        return self.shapes[day]

    def outdated(self, day: date, entry: Entry) -> bool:
        return entry.shape != self.shapes.get(day, entry.shape)


class Models(Source):
    name = "ads"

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

    glance = discover

    def terms(self, table: Table) -> Iterator[ModelTerms]:
        # The time comes first, so that of two racing runs the one that read the inputs later wins.
        yield ModelTerms(read_at=now(), shapes=self.recipes.shapes(_DECLARED[table.name], self.context.days()))

    def fetch(self, wants: Sequence[Want], loader: Loader) -> None:
        for want in wants:
            assert isinstance(want.terms, ModelTerms)
            loader.progress(f"{want.table.name}: computing {len(want.days)} days")
            unreadable = self.recipes.unreadable(_DECLARED[want.table.name], want.days)
            for day, damage in unreadable.items():
                loader.report(Level.FAILED, damage, want.table, days=[day])
            days = set(want.days) - unreadable.keys()
            for span in spans(days, _DAYS_IN_A_QUERY, gap=_DAYS_IN_A_QUERY):
                self._publish(want.table, want.terms, sorted(days.intersection(between(*span))), loader)

    def replay(self, table: Table, days: list[date], loader: Loader) -> None:
        self.fetch([Want(table, terms, days) for terms in self.terms(table)], loader)

    def decode(self, table: Table, answer: Answer) -> Iterable[Stream]:
        return [[answer.facts["rows"]]]

    def review(self, loader: Loader) -> None:
        if self._ecb_problem:
            loader.report(Level.WARNING, self._ecb_problem)

    def diagnose(self) -> Iterable[tuple[str, Callable[[], str]]]:
        return self._rates.diagnose()

    def _publish(self, table: Table, terms: ModelTerms, days: list[date], loader: Loader) -> None:
        rows, newness = self.recipes.compute(_DECLARED[table.name], days), version(Rank.VENDOR, terms.read_at)
        answer = Answer(
            claims=[Claim("", [day], newness, terms.shapes[day]) for day in days],
            fetched_at=now(),
            origin=f"{table.short_name}.sql",
            format="rows",
            facts={"rows": rows},
            accepted=True,
        )
        loader.load(table, answer)
        loader.publish()
        if table.name == FX_RATES.name:
            self._warn_of_gaps(table, rows, loader)

    def _warn_of_gaps(self, table: Table, rates: pa.Table, loader: Loader) -> None:
        gaps: dict[str, list[date]] = defaultdict(list)
        for row in rates.filter(rates["rate"].is_null()).to_pylist():
            gaps[row["base"]].append(row["date"])
        for currency, days in gaps.items():
            message = (
                f"No rate from {currency or 'an unnamed currency'} to {self.recipes.currency}, so those "
                "amounts and their totals are null. Add a CSV file with date,base,quote,rate to `fx_rates`."
            )
            loader.report(Level.WARNING, message, table, days=days)
