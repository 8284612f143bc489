"""What the models are made from: the sources, the settings and the rates."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

import pyarrow as pa

from ad_assets.engine.checks.thresholds import Thresholds
from ad_assets.engine.feeds import Feed, Kind
from ad_assets.engine.source import Source
from ad_assets.engine.status.survey import Survey, survey_of
from ad_assets.lake.lake import Lake
from ad_assets.lake.table import Table
from ad_assets.models.rates import Rates
from ad_assets.models.retired import RetiredSource
from ad_assets.models.settings import ClientSettings, ModelSettings

MONEY: tuple[Kind, ...] = ("spend", "revenue")
AccountKey = tuple[str, str]
"""This is a source's name, and an account's id there."""


@dataclass
class Inputs:
    """All that the models may look at. Only the methods that take days or tables read the lake."""

    lake: Lake
    sources: Sequence[Source | RetiredSource]
    """The retired ones come last."""
    settings: ModelSettings
    rates: Rates
    limits: Thresholds
    currency: str
    accounts: Collection[AccountKey] | None = None
    """They narrow `ads.daily` and `ads.profit`, for a client's page."""

    @cached_property
    def owners(self) -> dict[Table, Source | RetiredSource]:
        """This maps each table that has days to its source.

        It is sorted by name, so the sources' order does not matter.
        """
        owned = ((table, source) for source in self.sources for table in source.declared_tables() if table.partitioned)
        return dict(sorted(owned, key=lambda item: item[0].name))

    @property
    def as_stored(self) -> "Inputs":
        """These are the inputs for all accounts, and in the reporting currency."""
        return replace(self, currency=self.settings.currency, accounts=None)

    def feeds(self, *kinds: Kind) -> list[Feed]:
        """Returns the feeds of these kinds, or all."""
        return [feed for feed in self._feeds if not kinds or feed.kind in kinds]

    def in_use(self, table: Table) -> bool:
        """Tells whether the table is switched on, or has stored days."""
        return table in self.owners[table].tables or bool(self.lake.files(table))

    def surveys(self, tables: Iterable[Table]) -> list[Survey]:
        """Surveys those of the tables that are in use."""
        return [survey_of(self.owners[table], table) for table in dict.fromkeys(tables) if self.in_use(table)]

    def currencies(self, days: Sequence[date] | None = None) -> list[tuple[date, str]]:
        """Returns each day with each currency that has money on it."""
        summaries = (self.lake.summaries(feed.table, days) for feed in self.feeds(*MONEY))
        return sorted({(day, code) for found in summaries for day in found for code in found[day].currencies})

    @cached_property
    def clients(self) -> dict[AccountKey, str]:
        """This maps each account that has a client to it."""
        return {key: name for name, client in self.settings.clients.items() for key in client.ids}

    @cached_property
    def served(self) -> dict[str, ClientSettings]:
        """These are the clients in the settings, without those whose accounts were all forgotten."""
        gone = {(source.name, account) for source in self.sources for account in source.forgotten}
        return {
            name: each for name, each in self.settings.clients.items() if not each.ids or not gone.issuperset(each.ids)
        }

    @cached_property
    def routed(self) -> dict[str, pa.Table]:
        """These rates were worked out for one model, and the next needs the same. The key is their fingerprint."""
        return {}

    @cached_property
    def _feeds(self) -> list[Feed]:
        return sorted((feed for source in self.sources for feed in source.feeds()), key=lambda feed: feed.table.name)


def table_of(rows: Iterable[tuple], schema: pa.Schema) -> pa.Table:
    columns = list(zip(*rows, strict=True))
    return pa.table(columns, schema=schema) if columns else schema.empty_table()
