from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from importlib.resources import files

import pyarrow as pa

from ad_assets.days import between, now, spans
from ad_assets.errors import Problem
from ad_assets.models import frames
from ad_assets.models.rates import Rates
from ad_assets.models.tables import (
    AMAZON_CAMPAIGNS,
    APPSFLYER_REPORT,
    COVERAGE,
    DAILY,
    FX_RATES,
    RESTATEMENTS,
    TABLES,
)
from ad_assets.sources.adx.tables import revenue_report
from ad_assets.sources.amazon.catalogue import report_types
from ad_assets.sources.appsflyer import tables as appsflyer_tables
from ad_assets.sources.appsflyer.settings import AppsFlyerSettings
from ad_assets.sources.source import Context, Source, Want
from ad_assets.sources.terms import Terms
from ad_assets.store.archive import Answer, Claim, Stream
from ad_assets.store.findings import Level
from ad_assets.store.ledger import Entry, Ledger, Rank, digests, fingerprint, version
from ad_assets.store.loader import Loader
from ad_assets.store.table import Table

_DAYS_IN_A_QUERY = 62
_NEEDED = pa.schema({"date": pa.date32(), "currency": pa.string()})


@dataclass
class ModelTerms(Terms):
    """A day is outdated when anything that went into it has changed."""

    shapes: dict[date, str] = field(default_factory=dict)
    read_at: datetime = field(default_factory=now)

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
        self._rates, self._currency = rates, currency
        self._ecb_problem = ""
        self._amazon_media_sources = (
            [name.lower() for name in appsflyer.amazon_media_sources] if appsflyer else []
        )
        self._owners = {table: source for source in vendors for table in source.tables if table.partitioned}
        switched_on = {table.name: table for table in self._owners}
        if appsflyer:
            switched_on[APPSFLYER_REPORT] = switched_on[f"appsflyer.{appsflyer.spend_report}"]
        self._feeds = {name: switched_on[name] for name in FX_RATES.inputs if name in switched_on}
        self._inputs = self._feeds | {table.name: table for table in TABLES}
        self._declared = {table.name: table for table in TABLES}
        self.tables = [
            replace(
                table, inputs=tuple(self._inputs[name].name for name in table.inputs if name in self._inputs)
            )
            for table in TABLES
        ]

    def schedules(self) -> dict[str, Sequence[Table]]:
        return {}

    def discover(self) -> None:
        """Without the bank, amounts stay null with a warning, and all else goes on."""
        if any(currency != self._currency for _, currency in self._needed(self.context.days())):
            try:
                self._rates.download()
            except Problem as problem:
                self._ecb_problem = str(problem)

    glance = discover

    def terms(self, table: Table) -> Iterator[Terms]:
        terms, days = ModelTerms(), self.context.days()
        inputs: dict[date, list[object]] = defaultdict(list)
        for day, part in self._what_goes_in(table, days):
            inputs[day].append(fingerprint(part))
        recipe = fingerprint(
            _sql(table), self._currency, self._amazon_media_sources, [t.name for t in self._feeds.values()]
        )
        terms.shapes = {day: fingerprint(recipe, inputs[day]) for day in days}
        yield terms

    def fetch(self, wants: Sequence[Want], loader: Loader) -> None:
        for want in wants:
            assert isinstance(want.terms, ModelTerms)
            loader.progress(f"{want.table.name}: computing {len(want.days)} days")
            newness = version(Rank.VENDOR, want.terms.read_at)
            for span in spans(want.days, _DAYS_IN_A_QUERY, gap=_DAYS_IN_A_QUERY):
                days = sorted(set(between(*span)).intersection(want.days))
                rows = self._compute(want.table, days)
                answer = Answer(
                    claims=[Claim("", [day], newness, want.terms.shapes[day]) for day in days],
                    fetched_at=now(),
                    origin=f"{want.table.short_name}.sql",
                    format="rows",
                    facts={"rows": rows},
                    accepted=True,
                )
                loader.load(want.table, answer)
                loader.publish()
                if want.table.name == FX_RATES.name:
                    self._warn_of_gaps(want.table, rows, loader)

    def replay(self, table: Table, days: list[date], loader: Loader) -> None:
        self.fetch([Want(table, terms, days) for terms in self.terms(table)], loader)

    def decode(self, table: Table, answer: Answer) -> Iterable[Stream]:
        return [[answer.facts["rows"]]]

    def review(self, loader: Loader) -> None:
        if self._ecb_problem:
            loader.report(Level.WARNING, self._ecb_problem)

    def diagnose(self) -> Iterable[tuple[str, Callable[[], str]]]:
        return self._rates.diagnose()

    def _ledgers(self, table: Table, days: Sequence[date]) -> Iterable[tuple[date, Ledger]]:
        return self.lake.ledgers(table, days, damaged={}).items()

    def _what_goes_in(self, table: Table, days: Sequence[date]) -> Iterator[tuple[date, object]]:
        if table.name == FX_RATES.name:
            for day, currency in self._needed(days):
                yield day, (currency, currency == self._currency or self._rates.fingerprints(day))
        elif table.name == COVERAGE.name:
            for covered, source in self._owners.items():
                rows: dict[date, list[tuple]] = defaultdict(list)
                for row in frames.coverage_rows(source, covered, days):
                    rows[row[0]].append(row)
                yield from ((day, sorted(of_day, key=lambda row: row[2])) for day, of_day in rows.items())
        elif table.name == RESTATEMENTS.name:
            for watched in self._restatable():
                changes = ((day, frames.restated(ledger)) for day, ledger in self._ledgers(watched, days))
                yield from ((day, (watched.name, changed)) for day, changed in changes if changed)
        else:
            for name in self._declared[table.name].inputs:
                for day, ledger in self._ledgers(self._inputs[name], days) if name in self._inputs else ():
                    yield day, (name, digests(ledger))

    def _needed(self, days: Sequence[date]) -> list[tuple[date, str]]:
        """The currencies that have money on each day."""
        ledgers = (found for table in self._feeds.values() for found in self._ledgers(table, days))
        return sorted(
            {
                (day, currency)
                for day, ledger in ledgers
                for entry in ledger.values()
                for currency in entry.totals
            }
        )

    def _restatable(self) -> list[Table]:
        return [*(table for table in self._owners if table.totals), DAILY]

    def _compute(self, table: Table, days: list[date]) -> pa.Table:
        from ad_assets.store.query import View, sql  # DuckDB is not needed to find that nothing is due

        # A source that is switched off is an empty table.
        views = {name: View(off, ()) for name, off in _feed_declarations().items()}
        views |= {name: View(source, days) for name, source in self._inputs.items()}
        amazon = [self._feeds[name] for name in AMAZON_CAMPAIGNS if name in self._feeds]
        parameters = {
            "currency": self._currency,
            "feeds": [feed.name for feed in self._feeds.values()],
            "amazon_media_sources": self._amazon_media_sources,
            "amazon_days": sorted(
                {day for feed in amazon for day in self.lake.files(feed)}.intersection(days)
            ),
        }
        return sql(self.lake, _sql(table), views, parameters, self._frames(table, days))

    def _frames(self, table: Table, days: list[date]) -> dict[str, pa.Table]:
        if table.name == FX_RATES.name:
            return {"needed": frames.frame(self._needed(days), _NEEDED), "quotations": self._rates.quotations}
        if table.name == COVERAGE.name:
            rows = (
                row
                for covered, source in self._owners.items()
                for row in frames.coverage_rows(source, covered, days)
            )
            return {"cells": frames.frame(rows, COVERAGE.schema)}
        if table.name == RESTATEMENTS.name:
            return {"history": frames.history(self.lake, self._restatable(), days)}
        return {"days": pa.table({"date": days})}

    def _warn_of_gaps(self, table: Table, rates: pa.Table, loader: Loader) -> None:
        gaps: dict[str, list[date]] = defaultdict(list)
        for row in rates.filter(rates["rate"].is_null()).to_pylist():
            gaps[row["base"]].append(row["date"])
        for currency, days in gaps.items():
            message = (
                f"No rate from {currency or 'an unnamed currency'} to {self._currency}, so those amounts and their "
                "totals are null. Add a CSV file with date,base,quote,rate to `fx_rates`."
            )
            loader.report(Level.WARNING, message, table, days=days)


def _sql(table: Table) -> str:
    return "\n".join(
        files(__package__).joinpath(f"{name}.sql").read_text("utf-8") for name in ("macros", table.short_name)
    )


def _feed_declarations() -> dict[str, Table]:
    amazon = {name: report_types()[name.partition(".")[2]].table for name in AMAZON_CAMPAIGNS}
    return {"adx.revenue": revenue_report().table, APPSFLYER_REPORT: appsflyer_tables.CHANNEL, **amazon}
