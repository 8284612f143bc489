"""What goes into each `ads.*` table, and the running of its SQL."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from functools import cache
from importlib.resources import files

import pyarrow as pa

from ad_assets.engine.source import Source
from ad_assets.engine.survey import Survey
from ad_assets.lake.dayfile import Damaged
from ad_assets.lake.lake import Lake
from ad_assets.lake.ledger import fingerprint
from ad_assets.lake.table import Table
from ad_assets.models import frames
from ad_assets.models.rates import Rates
from ad_assets.models.tables import (
    AMAZON_CAMPAIGNS,
    APPSFLYER_REPORT,
    COVERAGE,
    DAILY,
    FX_RATES,
    RESTATEMENTS,
    REVENUE,
    SPEND,
    TABLES,
)
from ad_assets.sources.adx.tables import revenue_report
from ad_assets.sources.amazon.catalogue import report_types
from ad_assets.sources.appsflyer import tables as appsflyer_tables
from ad_assets.sources.appsflyer.settings import AppsFlyerSettings

_NEEDED = pa.schema({"date": pa.date32(), "currency": pa.string()})
_DAYS = pa.schema({"date": pa.date32(), "spend_made": pa.bool_(), "revenue_made": pa.bool_(), "up_to_date": pa.bool_()})


class Recipes:
    """Its `table` arguments are the declarations in `TABLES`."""

    def __init__(
        self,
        lake: Lake,
        vendors: Sequence[Source],
        rates: Rates,
        currency: str,
        appsflyer: AppsFlyerSettings | None,
    ) -> None:
        self._lake, self._rates, self.currency = lake, rates, currency
        self._owners = {table: source for source in vendors for table in source.tables if table.partitioned}
        self._amazon_media_sources = []
        switched_on = {table.name: table for table in self._owners}
        if appsflyer:
            self._amazon_media_sources = [name.lower() for name in appsflyer.amazon_media_sources]
            switched_on[APPSFLYER_REPORT] = switched_on[f"appsflyer.{appsflyer.spend_report}"]
        self._feeds = {name: switched_on[name] for name in FX_RATES.inputs if name in switched_on}
        self._readable = self._feeds | {table.name: table for table in TABLES}
        self.feeds = [table.name for table in self._feeds.values()]
        """The source tables whose money is counted."""
        self.sources = list(self._owners)

    def inputs(self, table: Table) -> list[Table]:
        return [self._readable[name] for name in table.inputs if name in self._readable]

    def currencies(self, days: Sequence[date]) -> list[tuple[date, str]]:
        """Those that have money on each day."""
        return sorted(
            {
                (day, currency)
                for table in self._feeds.values()
                for day, summary in self._lake.summaries(table, days).items()
                for currency in summary.currencies
            }
        )

    def input_hashes(self, table: Table, days: Sequence[date]) -> dict[date, str]:
        """A fingerprint of all that goes into each day. It reads ledgers, and no rows."""
        parts: dict[date, list[object]] = defaultdict(list)
        with self._lake.listed(self._looked_at(table)):
            for day, part in self._what_goes_in(table, days):
                parts[day].append(part)
        recipe = fingerprint(_sql(table), self.currency, self._amazon_media_sources, self.feeds)
        return {day: fingerprint(recipe, parts[day]) for day in days}

    def unreadable(self, table: Table, days: Sequence[date]) -> dict[date, Damaged]:
        """Days for which a file that the SQL would read is damaged."""
        damaged: dict[date, Damaged] = {}
        for source in self.inputs(table) if table in (SPEND, REVENUE, DAILY) else ():
            self._lake.ledgers(source, days, damaged)
        return damaged

    def compute(self, table: Table, days: Sequence[date], account: str | None = None) -> pa.Table:
        """An account narrows `ads.daily` to its own figures."""
        from ad_assets.lake.query import View, sql  # DuckDB is not needed to find that nothing is due

        # A source that is switched off is an empty table.
        views = {name: View(off, ()) for name, off in _feed_declarations().items()}
        views |= {name: View(source, days) for name, source in self._readable.items()}
        amazon = [self._feeds[name] for name in AMAZON_CAMPAIGNS if name in self._feeds and table is SPEND]
        parameters = {
            "currency": self.currency,
            "feeds": self.feeds,
            "account": account,
            "amazon_media_sources": self._amazon_media_sources,
            "amazon_days": sorted({day for feed in amazon for day in self._lake.files(feed)} & set(days)),
        }
        with self._lake.listed(self._looked_at(table)):
            in_memory = self._frames(table, days)
        return sql(self._lake, _sql(table), views, parameters, in_memory)

    def _looked_at(self, table: Table) -> list[Table]:
        return [*self.sources, DAILY] if table in (COVERAGE, RESTATEMENTS) else self.inputs(table)

    def _what_goes_in(self, table: Table, days: Sequence[date]) -> Iterator[tuple[date, object]]:
        if table is FX_RATES:
            for day, currency in self.currencies(days):
                yield day, (currency, currency == self.currency or self._rates.fingerprints(day))
        elif table is COVERAGE:
            for covered, owner in self._owners.items():
                for day, outline in Survey(owner, covered).summaries(days).items():
                    yield day, (covered.name, outline.fingerprint)
        elif table is RESTATEMENTS:
            for watched in self._restatable():
                for day, summary in self._lake.summaries(watched, days).items():
                    if summary.restated:
                        yield day, (watched.name, summary.restated)
        else:
            for source in self.inputs(table):
                for day, summary in self._lake.summaries(source, days).items():
                    yield day, (source.name, summary.digest)
        if table is DAILY:
            yield from ((row[0], row) for row in self._progress(days))

    def _frames(self, table: Table, days: Sequence[date]) -> dict[str, pa.Table]:
        if table is FX_RATES:
            needed = frames.frame(self.currencies(days), _NEEDED)
            return {"needed": needed, "quotations": self._rates.quotations}
        if table is COVERAGE:
            return {"cells": frames.frame(self._cells(days), COVERAGE.schema)}
        if table is RESTATEMENTS:
            return {"history": frames.history(self._lake, self._restatable(), days)}
        return {"days": frames.frame(self._progress(days), _DAYS)} if table is DAILY else {}

    def _progress(self, days: Sequence[date]) -> Iterator[tuple[date, bool, bool, bool]]:
        """How far the tables under `ads.daily` have got: one may have failed, or not been selected."""
        made = {table: self._lake.ledgers(table, days, damaged={}) for table in (FX_RATES, SPEND, REVENUE)}
        behind = {
            day
            for table, ledgers in made.items()
            for day, input_hash in self.input_hashes(table, days).items()
            if day not in ledgers or ledgers[day][""].input_hash != input_hash
        }
        return ((day, day in made[SPEND], day in made[REVENUE], day not in behind) for day in days)

    def _cells(self, days: Sequence[date]) -> Iterator[tuple]:
        for table, source in self._owners.items():
            yield from frames.coverage_rows(source, table, days)

    def _restatable(self) -> list[Table]:
        return [*(table for table in self._owners if table.totals), DAILY]


@cache
def _sql(table: Table) -> str:
    return macros() + files(__package__).joinpath(f"{table.short_name}.sql").read_text("utf-8")


def macros() -> str:
    return files(__package__).joinpath("macros.sql").read_text("utf-8")


def _feed_declarations() -> dict[str, Table]:
    amazon = {name: report_types()[name.partition(".")[2]].table for name in AMAZON_CAMPAIGNS}
    return {"adx.revenue": revenue_report().table, APPSFLYER_REPORT: appsflyer_tables.CHANNEL, **amazon}
