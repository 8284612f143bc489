"""What a Reporting API v1 report asks for: its shape, its rules and its rows."""

import json
import re
from collections.abc import Callable
from datetime import date, datetime
from importlib.resources import files
from typing import Annotated, Any, Literal

import msgspec

from ad_assets.sandbox import clock
from ad_assets.sandbox.amazon.performance import Performance
from ad_assets.sandbox.amazon.segments import DESCRIPTIONS, Segment
from ad_assets.sandbox.campaigns import CREATED, DSP, SB, SD, SP, ST
from ad_assets.sandbox.figures import Rollup, Row, days_between, to_rows
from ad_assets.sandbox.messages import Strict
from ad_assets.sandbox.world import Profile, World

ONE = msgspec.Meta(min_length=1, max_length=1)
_FIELDS: dict[str, dict[str, list[str]]] = json.loads(files(__package__).joinpath("v1_fields.json").read_text())
# Each has its years of history and its longest range in days. Hours are not simulated.
_TIME_DIMENSIONS = {"date.value": (2, 120), "dateRange.value": (6, 6 * 365)}
# By these names the catalogue says what a metric cannot be combined with. The key is the start of a field's id.
_GROUPS = {
    "ad.": "Ad",
    "adGroup.": "Ad group",
    "adGroupTarget.": "Target",
    "targeting": "Target",
    "advertisedProduct": "Advertised product",
    "convertedProduct": "Converted product",
    "matchedTarget": "Matched target",
    "placementClassification": "Placement classification",
    "portfolio": "Portfolio",
    "productRelevance": "Product relevance",
    "searchTerm": "Search term",
}
# Filters take the first spelling, and rows have the second.
_PRODUCT_NAMES = {
    SP: "Sponsored Products",
    SB: "Sponsored Brands",
    SD: "Sponsored Display",
    ST: "Sponsored TV",
    DSP: "Amazon DSP",
}
_V3_DIMENSIONS = {
    "budgetCurrency.value": "campaignBudgetCurrencyCode",
    "portfolio.portfolioId": "portfolioId",
    "portfolio.name": "portfolioName",
    "campaign.id": "campaignId",
    "campaign.name": "campaignName",
    "campaign.deliveryStatus": "campaignStatus",
    "campaign.bidStrategy": "campaignBiddingStrategy",
    "campaign.budgetAmount": "campaignBudgetAmount",
    "campaign.budgetType": "campaignBudgetType",
    "campaign.costType": "costType",
    "campaign.currencyCode": "campaignBudgetCurrencyCode",
    "adGroup.id": "adGroupId",
    "adGroup.name": "adGroupName",
    "adGroup.deliveryStatus": "adStatus",
    "ad.id": "adId",
    "ad.name": "adName",
    "adGroupTarget.id": "keywordId",
    "adGroupTarget.bid": "keywordBid",
    "adGroupTarget.status": "adKeywordStatus",
    "adGroupTarget.targetType": "targetingType",
    "targeting.value": "targeting",
    "targetingMatchType.value": "matchType",
    "searchTerm.value": "searchTerm",
    "matchedTarget.value": "matchedTargetAsin",
    "placementClassification.value": "placementClassification",
    "advertisedProduct.id": "advertisedAsin",
    "advertisedProduct.name": "adName",
    "advertisedProductSku.value": "advertisedSku",
    "convertedProduct.id": "purchasedAsin",
    "convertedProduct.name": "productName",
    "convertedProduct.category": "productCategory",
    "productRelevance.value": "attributionType",
}
_OWN_DIMENSIONS: dict[str, Callable[[Segment], Any]] = {
    "advertiserAccount.id": lambda segment: segment.profile.account_id,
    "advertiserAccount.entityId": lambda segment: None if segment.profile.type == "dsp" else segment.profile.entity_id,
    "advertiserAccount.timeZone": lambda segment: segment.profile.time_zone,
    "advertiserAccount.name": lambda segment: segment.profile.name,
    "adProduct.value": lambda segment: segment.campaign.product,
    "campaign.country": lambda segment: segment.profile.iso_country,
    "campaign.startDate": lambda segment: f"{CREATED}T00:00:00Z",
    "advertisedProductMarketplace.value": lambda segment: segment.profile.iso_country,
    "convertedProductMarketplace.value": lambda segment: segment.profile.iso_country,
}
_V3_METRICS = {
    "metric.impressions": "impressions",
    "metric.clicks": "clicks",
    "metric.totalCost": "cost",
    "metric.cpc": "costPerClick",
    "metric.ctr": "clickThroughRate",
    "metric.roas": "roas",
    "metric.viewableImpressions": "viewableImpressions",
    "metric.detailPageViews": "detailPageViews",
}
_CONVERSION_METRIC = re.compile(r"metric\.((purchases|sales|unitsSold|newToBrand(Purchases|Sales|UnitsSold))\w*)")


class Invalid(Exception):
    """A fault with the number that Amazon's guide gives it. A bad query is a 400, and the others come in a 207."""

    def __init__(self, number: int, message: str, code: str = "BAD_REQUEST") -> None:
        self.number, self.message, self.code = number, message, code


class _Comparison(Strict):
    field: str
    comparison_operator: Literal["EQUALS", "IN"]
    negated: bool = msgspec.field(name="not")
    values: Annotated[list[str], msgspec.Meta(min_length=1)]

    def passes(self, segment: Segment) -> bool:
        return (_describe(self.field, segment) in self.values) != self.negated


class _Conjunction(Strict):
    filters: Annotated[list["_Filter"], msgspec.Meta(min_length=1, max_length=10)]


class _Filter(Strict, omit_defaults=True):
    on: _Comparison | None = None
    all_of: _Conjunction | None = msgspec.field(name="and", default=None)

    def __post_init__(self) -> None:
        if (self.on is None) == (self.all_of is None):
            raise ValueError("A filter needs exactly one of `on` and `and`")

    def comparisons(self) -> list[_Comparison]:
        nested = [found for part in self.all_of.filters for found in part.comparisons()] if self.all_of else []
        return [self.on] if self.on else nested


class _Query(Strict, omit_defaults=True):
    fields: Annotated[list[str], msgspec.Meta(min_length=1, max_length=1000)]
    filter: _Filter | None = None

    def comparisons(self) -> list[_Comparison]:
        return self.filter.comparisons() if self.filter else []


class _Dates(Strict):
    start_date: date
    end_date: date


class _Period(Strict):
    date_period: _Dates


class Order(Strict, omit_defaults=True):
    """What one v1 report asks for: format, dates and query."""

    format: Literal["GZIP_JSON", "CSV", "PARTITIONED_GZIP_JSON", "PARTITIONED_CSV"]
    periods: Annotated[list[_Period], ONE]
    query: _Query
    currency_of_view: str | None = None


def check(order: Order, profiles: list[Profile], refused: set[str]) -> None:
    _check_fields(order.query.fields, refused)
    if "convertedCurrency.value" in order.query.fields and not order.currency_of_view:
        raise Invalid(400027, "convertedCurrency.value needs currencyOfView")
    for comparison in order.query.comparisons():
        if comparison.field not in _V3_DIMENSIONS | _OWN_DIMENSIONS or comparison.field == "advertiserAccount.id":
            raise Invalid(400020, f"Cannot filter on {comparison.field}")
        if comparison.comparison_operator == "EQUALS" and len(comparison.values) > 1:
            raise Invalid(400021, "EQUALS takes one value")
        if comparison.field == "adProduct.value" and not set(comparison.values) <= _PRODUCT_NAMES.keys():
            raise Invalid(400022, f"Unknown ad product in {comparison.values}")
    dates = order.periods[0].date_period
    todays = [clock.local_date(profile.time_zone) for profile in profiles]
    years, longest = min(_TIME_DIMENSIONS[name] for name in order.query.fields if name in _TIME_DIMENSIONS)
    if dates.start_date > dates.end_date:
        raise Invalid(400007, "startDate is after endDate")
    if dates.end_date > max(todays):
        raise Invalid(400009, "endDate is in the future")
    if dates.start_date < clock.years_before(min(todays), years):
        raise Invalid(400025, f"startDate is older than the {years * 12} months of history that are kept")
    if (dates.end_date - dates.start_date).days >= longest:
        raise Invalid(400100, f"The period is longer than {longest} days")


def _check_fields(fields: list[str], refused: set[str]) -> None:
    if unknown := [name for name in fields if name not in _FIELDS or name in {*refused, "hour.value"}]:
        raise Invalid(400005, f"Unknown fields: {', '.join(unknown)}")
    if len(set(fields)) < len(fields):
        raise Invalid(400011, "A field is given twice")
    dimensions = {name for name in fields if not name.startswith("metric.")}
    if len(dimensions) == len(fields):
        raise Invalid(400014, "The query has no metric")
    if not dimensions & _TIME_DIMENSIONS.keys():
        raise Invalid(400016, "The query has no time dimension")
    if not dimensions - {*_TIME_DIMENSIONS, "budgetCurrency.value", "convertedCurrency.value"}:
        raise Invalid(400015, "The query has no level-of-detail dimension")
    groups = {group for start, group in _GROUPS.items() for name in dimensions if name.startswith(start)}
    for name in fields:
        if missing := set(_FIELDS[name].get("requires", [])) - dimensions:
            raise Invalid(400006, f"{name} requires {', '.join(sorted(missing))}")
        if clashes := groups.intersection(_FIELDS[name].get("incompatible", [])):
            raise Invalid(400004, f"{name} is incompatible with {', '.join(sorted(clashes))}")


def rows(world: World, order: Order, profile: Profile, moment: datetime, with_legacy: bool) -> list[Row]:
    dates, fields, comparisons = order.periods[0].date_period, order.query.fields, order.query.comparisons()
    days = days_between(dates.start_date, dates.end_date)
    grain = [_V3_DIMENSIONS[name] for name in fields if name in _V3_DIMENSIONS]
    found: list[Row] = []
    kinds = [(product, False) for product in profile.products]
    for product, legacy in kinds + [(SB, True)] * (with_legacy and SB in profile.products):
        performance = Performance(world, profile, product, days, moment, legacy)
        rollup = performance.rollup(
            grain,
            daily="date.value" in fields,
            keep=lambda segment: all(comparison.passes(segment) for comparison in comparisons),
        )
        if len(rollup):
            found += to_rows({name: _column(name, dates, performance, rollup) for name in fields})
    return found


def _column(name: str, dates: _Dates, performance: Performance, rollup: Rollup[Segment]) -> list[Any]:
    if name == "date.value":
        return rollup.by_day(str)
    if name == "dateRange.value":
        return [f"{dates.start_date}/{dates.end_date}"] * len(rollup)
    if name == "adProduct.value":
        return rollup.by_segment(lambda segment: _PRODUCT_NAMES[segment.campaign.product])
    if name in _V3_METRICS:
        return performance.column(rollup, _V3_METRICS[name])
    if conversion := _CONVERSION_METRIC.fullmatch(name):
        return performance.column(rollup, conversion[1])
    return rollup.by_segment(lambda segment: _describe(name, segment))


def _describe(name: str, segment: Segment) -> Any:
    """Returns a dimension's value, which is text for all but the budget. Fields that are not simulated are null."""
    describe = _OWN_DIMENSIONS.get(name) or DESCRIPTIONS.get(_V3_DIMENSIONS.get(name, ""))
    value = describe(segment) if describe else None
    return value if value is None or name == "campaign.budgetAmount" else str(value)
