"""The `ads.*` tables as the planner, `status`, `doctor` and Dagster see them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property, partial

import pyarrow as pa

from ad_assets.days import CURRENT, DAY, today
from ad_assets.engine.feeds import Feed
from ad_assets.engine.group import Context, TableGroup
from ad_assets.engine.policy import FetchPolicy
from ad_assets.engine.source import Source
from ad_assets.engine.states import Standing, State
from ad_assets.errors import Problem
from ad_assets.lake.ledger import Entry
from ad_assets.lake.table import CLIENT_COLUMN, Table, ViewSchema
from ad_assets.models import accounts, closes, conversion, diagnosis
from ad_assets.models.catalogue import BREAKDOWNS, MODELS, UNDER_THE_TOTALS
from ad_assets.models.clients import PACING
from ad_assets.models.completeness import Arrivals, arrivals
from ad_assets.models.copies import unmatched_copies
from ad_assets.models.inputs import MONEY, AccountKey, Inputs
from ad_assets.models.queries import breakdown
from ad_assets.models.rates import Rates
from ad_assets.models.recipe import BLANK, Recipe
from ad_assets.models.retired import OpenSource, RetiredSource, retired_sources
from ad_assets.models.settings import ModelSettings
from ad_assets.models.tables import DAILY

_MODELS = {model.table.name: model for model in MODELS}
_ALWAYS_WRITTEN = 31 * DAY


@dataclass
class ModelPolicy(FetchPolicy):
    """The fetch policy of a model. A day is due when anything that went into it has changed."""

    when_outdated = State.DUE
    input_hashes: dict[date, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._recent = today() - _ALWAYS_WRITTEN

    def ripe(self, day: date) -> bool:
        """An old day without rows gets no file unasked, so that a long history costs what its rows cost."""
        return self.input_hashes.get(day, BLANK) != BLANK or day >= self._recent or day == CURRENT

    def on_offer(self, day: date) -> str:
        return self.input_hashes[day]

    def outdated(self, day: date, entry: Entry) -> bool:
        return entry.input_hash != self.input_hashes.get(day, entry.input_hash)


class Models(TableGroup):
    """The tables that are computed from all sources' feeds."""

    name, label = "ads", "ads.*"

    def __init__(
        self, context: Context, sources: Sequence[Source], settings: ModelSettings, open_source: OpenSource
    ) -> None:
        super().__init__(context)
        self.sources, self._open_source = sources, open_source
        rates = Rates(context, settings.fx_rates, settings.ecb_url)
        self._live = live = Inputs(self.lake, sources, settings, rates, context.thresholds, settings.currency)
        self.bank_problem = ""
        """This is why the bank's rates could not be fetched."""
        # The lineage names only what is switched on, and is known without a look at the lake.
        on = {table.name for source in sources for table in source.tables} | _MODELS.keys()
        self.tables = [
            *(replace(model.table, inputs=_named(Recipe(model, live).made_from, on)) for model in MODELS),
            *(
                breakdown(table, kind, [feed for feed in live.feeds(kind) if feed.table.name in on])
                for kind, table in BREAKDOWNS.items()
            ),
            PACING,
        ]

    @cached_property
    def inputs(self) -> Inputs:
        """These include the sources that have left the settings."""
        return replace(self._live, sources=[*self.sources, *self.retired])

    @cached_property
    def retired(self) -> list[RetiredSource]:
        return retired_sources(self.lake, self.sources, self._open_source)

    @property
    def feeds(self) -> list[Feed]:
        """These are the feeds that are switched on, or have stored days."""
        return [feed for feed in self.inputs.feeds() if self.inputs.in_use(feed.table)]

    @property
    def labels(self) -> dict[str, str]:
        return {source.name: source.label for source in self.inputs.sources}

    def recipe(self, table: Table) -> Recipe:
        return Recipe(_MODELS[table.name], self.inputs)

    def compute(
        self,
        table: Table,
        days: Sequence[date],
        accounts: Collection[AccountKey] | None = None,
        currency: str | None = None,
    ) -> pa.Table:
        """Returns the rows that `ads.daily`, `ads.profit` or `ads.fx_rates` would have for these accounts and this
        currency.
        """
        inputs = replace(self.inputs, accounts=accounts, currency=currency or self.inputs.currency)
        return Recipe(_MODELS[table.name], inputs).compute(days).cast(table.schema)

    def arrivals(self, days: Sequence[date], accounts: Collection[AccountKey] | None) -> dict[date, Arrivals]:
        """Returns what `ads.daily` would wait for with these accounts, feed by feed."""
        feeds = self.inputs.feeds(*MONEY)
        with self.lake.reading_once([feed.table for feed in feeds]):
            return arrivals(self.inputs, feeds, UNDER_THE_TOTALS, days, [accounts])[0]

    def is_under_way(self, day: date) -> bool:
        if day < today() - DAY:
            return False
        waits = self.arrivals([day], None)[day].waits
        return bool(waits) and all(wait.state.standing is Standing.WAITING for wait in waits)

    def days(self) -> list[date]:
        """Returns all stored days, also those before `start_date`, since they must keep to the one currency."""
        tables = [DAILY, *(feed.table for feed in self.inputs.feeds(*MONEY))]
        return sorted({*self.context.days(), *(day for table in tables for day in self.lake.files(table))})

    def drop_abandoned_days(self) -> None:
        """Removes the days before `start_date` that no source and no close has any more."""
        kept = {day for table in self.inputs.owners for day in self.lake.files(table)}
        kept.update(closes.published(self.lake, list(self.lake.files(closes.CLOSES))))
        for table in (table for table in self.tables if table.partitioned):
            for day in self.lake.files(table).keys() - kept:
                if day < self.context.start_date:
                    self.lake.storage.delete(self.lake.key(table, day))

    def policies(self, table: Table) -> Iterator[ModelPolicy]:
        if not table.sql:
            days = self.days() if table.partitioned else [CURRENT]
            yield ModelPolicy(input_hashes=self.recipe(table).input_hashes(days))

    def schedules(self) -> dict[str, Sequence[Table]]:
        return {}

    def surveyed_tables(self) -> Sequence[Table]:
        return [*self.tables, *self.inputs.owners]

    def discover(self) -> None:
        """Without the bank, amounts stay null with a warning, and all else goes on."""
        settings = self._live.settings
        wanted = {settings.currency, *(client.currency for client in settings.clients.values() if client.currency)}
        if (found := {code for _, code in self.inputs.currencies()}) and len(found | wanted) > 1:
            try:
                self.inputs.rates.download()
            except Problem as problem:
                self.bank_problem = str(problem)

    discover_recent = discover

    def troubles(self) -> list[str]:
        return [*conversion.stored_gaps(self.inputs), *unmatched_copies(self.inputs), *self._troubles_of_retired()]

    def _troubles_of_retired(self) -> list[str]:
        return [trouble for source in self.retired for trouble in source.troubles()]

    def _diagnose_retired(self) -> str:
        if troubles := self._troubles_of_retired():
            raise Problem(" ".join(troubles))
        return f"the stored days of {', '.join(each.label for each in self.retired)} still count"

    def missing_rates(self, currencies: Iterable[str] = ()) -> list[str]:
        """Words the rates that today lacks, for these currencies and the known accounts'.

        It asks the bank, and stores nothing.
        """
        inputs = replace(self.inputs, rates=self.inputs.rates.live())
        codes = {*currencies, *(each.currency for each in accounts.details(inputs).values())}
        codes |= {code for _, code in inputs.currencies(self.context.days()[-31:])}
        if not (foreign := sorted(code for code in codes if code and code != inputs.currency)):
            return []
        rates = conversion.route(inputs, [(today(), code) for code in foreign]).to_pylist()
        return conversion.explain_gaps(((r["date"], r["base"]) for r in rates if r["rate"] is None), inputs.currency)

    def view_schemas(self) -> Sequence[ViewSchema]:
        views = {table.short_name: table for table in self.tables if CLIENT_COLUMN in table.by_name}
        clients = self.inputs.served
        readers = tuple((client.postgres_role, name) for name, client in clients.items() if client.postgres_role)
        return [ViewSchema("client", views, clients=tuple(clients), readers=readers)]

    def diagnose(self) -> Iterator[tuple[str, Callable[[], str]]]:
        settings = self._live.settings
        yield from self._live.rates.diagnose()
        yield "Currencies", partial(diagnosis.check_rates, self.missing_rates)
        if self.retired:
            yield "Removed sections", self._diagnose_retired
        if settings.clients:
            yield "Clients", lambda: diagnosis.check_clients(self.inputs)
        if settings.apps:
            yield "Apps", lambda: diagnosis.check_apps(self.inputs)


def _named(tables: Sequence[Table], among: Collection[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(table.name for table in tables if table.name in among))
