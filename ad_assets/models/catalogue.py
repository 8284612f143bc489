"""The `ads.*` tables, and what each is made from."""

from functools import partial

from ad_assets.engine.feeds import Kind
from ad_assets.lake.table import Table
from ad_assets.models import accounts, clients, completeness, conversion, history, tables
from ad_assets.models.closes import CLOSES
from ad_assets.models.recipe import Model

_SPEND = Model(tables.SPEND, feeds=("spend",), lookups=(conversion.rates, accounts.labels))
_REVENUE = Model(tables.REVENUE, feeds=("revenue",), lookups=(conversion.rates, accounts.labels))
_BY_APP: tuple[Kind, ...] = ("app_spend", "app_revenue")
UNDER_THE_TOTALS = (_SPEND, _REVENUE)
_WAITS = partial(completeness.waits, under=UNDER_THE_TOTALS)

MODELS = (
    Model(tables.FX_RATES, frames=(conversion.needed,), lookups=(conversion.quotations,)),
    _SPEND,
    _REVENUE,
    Model(tables.COVERAGE, frames=(completeness.statuses,)),
    Model(tables.DAILY, reads=(tables.SPEND, tables.REVENUE), frames=(_WAITS,), lookups=(conversion.rates,)),
    Model(
        tables.CLIENT_DAILY,
        reads=(tables.SPEND, tables.REVENUE),
        frames=(partial(_WAITS, by_client=True),),
        lookups=(clients.rates, clients.budgets),
        builds_on=tables.DAILY,
        applies=lambda inputs: bool(inputs.served),
    ),
    Model(tables.RESTATEMENTS, frames=(history.totals,)),
    Model(tables.ACCOUNTS, frames=(accounts.standings,)),
    Model(
        tables.PROFIT,
        feeds=_BY_APP,
        reads=(tables.SPEND, tables.REVENUE),
        lookups=(partial(_WAITS, more_kinds=_BY_APP), conversion.rates, accounts.apps),
    ),
    Model(
        tables.CHANGES,
        feeds=("changes",),
        frames=(history.snapshot_pairs,),
        lookups=(accounts.labels,),
        days_read=history.paired_days,
    ),
    Model(CLOSES, frames=(history.frozen,)),
)
BREAKDOWNS: dict[Kind, Table] = {
    "products": tables.PRODUCTS,
    "targets": tables.TARGETS,
    "search_terms": tables.SEARCH_TERMS,
}
"""These are the views, by the kind of feed that each reads."""
