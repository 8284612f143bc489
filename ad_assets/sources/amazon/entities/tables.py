"""Portfolios and snapshots: nested records, flattened into typed columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import pyarrow as pa

from ad_assets.lake.table import EXTRA, Column, ColumnType, Table
from ad_assets.sources.amazon.api.json_array import Records
from ad_assets.sources.amazon.api.records import as_text, objects
from ad_assets.sources.amazon.catalogue import PROFILE_ID


class _Field(NamedTuple):
    column: str
    path: str
    """The keys are joined by dots. `|` separates the spellings on which Amazon's own pages disagree."""
    kind: ColumnType = ColumnType.TEXT


@dataclass(frozen=True, eq=False)
class Entity:
    """A kind of thing that an advertiser sets up, such as a campaign, and the table that holds it."""

    name: str
    description: str
    fields: tuple[_Field, ...]
    export_path: str = ""
    """It is empty for portfolios, which are listed and have no history."""

    @property
    def media_type(self) -> str:
        return f"application/vnd.{self.export_path.lower()}export.v1+json"

    @cached_property
    def table(self) -> Table:
        columns = [
            # Amazon's legacy ads can lack an id.
            Column(
                f.column,
                f.kind,
                f"Amazon's `{f.path.partition('|')[0]}`.",
                f is self.fields[0] and f.column != "ad_id",
            )
            for f in self.fields
        ]
        taken = (
            Column("date", ColumnType.DATE, "The UTC day on which it was taken.", required=True),
            Column("taken_at", ColumnType.TIME, "When Amazon made the export.", provenance=True),
        )
        all_columns = (*(taken if self.export_path else ()), PROFILE_ID, *columns, EXTRA)
        return Table(
            f"amazon.{self.name}",
            self.description,
            all_columns,
            account="profile_id",
            is_snapshot=bool(self.export_path),
        )

    def rows(self, records: Records) -> Iterator[pa.Table]:
        paths = {f.column: [path.split(".") for path in f.path.split("|")] for f in self.fields}
        read = {path[0] for spellings in paths.values() for path in spellings}
        flat = [
            {column: value for column, spellings in paths.items() if (value := _find(record, spellings)) is not None}
            | {f"{key} " if key in self.table.by_name else key: record[key] for key in record.keys() - read}
            for record in map(_with_products_by_type, objects(records))
        ]
        if flat:
            yield as_text(flat, paths.__contains__)


def _find(record: dict[str, Any], spellings: list[list[str]]) -> Any:
    for path in spellings:
        value: Any = record
        for key in path:
            if isinstance(value, list):  # `optimization` is an object in some exports and a list in others.
                value = next((item for item in value if isinstance(item, dict) and key in item), None)
            if (value := value.get(key) if isinstance(value, dict) else None) is None:
                break
        else:
            return value
    return None


def _with_products_by_type(record: dict[str, Any]) -> dict[str, Any]:
    """An ad lists its ASINs and SKUs together. The first of each becomes a key of the record."""
    products = _find(record, [["creative", "products"]])
    for product in products if isinstance(products, list) else ():
        if isinstance(product, dict) and product.get("productIdType") in ("ASIN", "SKU"):
            record.setdefault(product["productIdType"], product.get("productId"))
    return record


_COMMON = (
    _Field("ad_product", "adProduct"),
    _Field("state", "state"),
    _Field("delivery_status", "deliveryStatus"),
    _Field("delivery_reasons", "deliveryReasons"),
    _Field("created_at", "creationDateTime", ColumnType.TIME),
    _Field("updated_at", "lastUpdatedDateTime", ColumnType.TIME),
)
_CAMPAIGN_ID, _AD_GROUP_ID = _Field("campaign_id", "campaignId"), _Field("ad_group_id", "adGroupId")
_NAME = _Field("name", "name")
_BUDGET = "budgetCaps.budgetValue.monetaryBudget"

PORTFOLIOS = Entity(
    "portfolios",
    "Each profile's portfolios as they stand.",
    (
        _Field("portfolio_id", "portfolioId"),
        _NAME,
        _Field("state", "state"),
        _Field("in_budget", "inBudget", ColumnType.FLAG),
        _Field("budget_amount", "budget.amount", ColumnType.MONEY),
        _Field("currency", "budget.currencyCode"),
        _Field("budget_policy", "budget.policy"),
        _Field("budget_start_date", "budget.startDate", ColumnType.DATE),
        _Field("budget_end_date", "budget.endDate", ColumnType.DATE),
        _Field("budget_sharing", "budgetControls.campaignUnspentBudgetSharing.featureState"),
        _Field("serving_status", "extendedData.servingStatus"),
        _Field("status_reasons", "extendedData.statusReasons"),
        _Field("created_at", "extendedData.creationDateTime", ColumnType.TIME),
        _Field("updated_at", "extendedData.lastUpdateDateTime", ColumnType.TIME),
    ),
)

SNAPSHOTS = {
    "campaigns": Entity(
        "campaigns_snapshot",
        "Campaigns of all three ad products as they stood, archived ones included.",
        (
            _CAMPAIGN_ID,
            _Field("portfolio_id", "portfolioId"),
            _NAME,
            *_COMMON,
            _Field("start_date", "startDate", ColumnType.DATE),
            _Field("end_date", "endDate", ColumnType.DATE),
            _Field("brand_entity_id", "brandEntityId"),
            _Field("cost_type", "costType"),
            _Field("targeting_settings", "targetingSettings"),
            _Field("budget_amount", f"{_BUDGET}.amount", ColumnType.MONEY),
            _Field("budget_rule_amount", f"{_BUDGET}.ruleAmount", ColumnType.MONEY),
            _Field("currency", f"{_BUDGET}.currencyCode"),
            _Field("budget_period", "budgetCaps.recurrenceTimePeriod"),
            _Field("budget_type", "budgetCaps.budgetType"),
            _Field("bid_strategy", "optimization.bidStrategy"),
            _Field("optimization", "optimization"),
            _Field("tags", "tags"),
        ),
        "campaigns",
    ),
    "ad_groups": Entity(
        "ad_groups_snapshot",
        "Ad groups as they stood, archived ones included.",
        (
            _AD_GROUP_ID,
            _CAMPAIGN_ID,
            _NAME,
            *_COMMON,
            _Field("creative_type", "creativeType"),
            _Field("default_bid", "bid.defaultBid", ColumnType.MONEY),
            _Field("currency", "bid.currencyCode"),
            _Field("goal_type", "optimization.goalSettings.goalType|optimization.goalSetting.goalType"),
            _Field("goal_kpi", "optimization.goalSettings.goalKpi|optimization.goalSetting.goalKpi"),
        ),
        "adGroups",
    ),
    "ads": Entity(
        "ads_snapshot",
        "Ads as they stood, archived ones included.",
        (
            _Field("ad_id", "adId"),
            _AD_GROUP_ID,
            _CAMPAIGN_ID,
            _NAME,
            *_COMMON,
            _Field("ad_version_id", "adVersionId"),
            _Field("ad_type", "adType"),
            _Field("asin", "ASIN"),
            _Field("sku", "SKU"),
            _Field("headline", "creative.headline"),
            _Field("brand_name", "creative.brandName"),
            _Field("landing_page_url", "creative.landingPage.landingPageUrl"),
            _Field("creative", "creative"),
        ),
        "ads",
    ),
    "targets": Entity(
        "targets_snapshot",
        "Keywords and other targets as they stood, negative and archived ones included.",
        (
            _Field("target_id", "targetId"),
            _AD_GROUP_ID,
            _CAMPAIGN_ID,
            *_COMMON,
            _Field("negative", "negative", ColumnType.FLAG),
            _Field("target_type", "targetType"),
            _Field("target_level", "targetLevel"),
            _Field("bid", "bid.bid", ColumnType.MONEY),
            _Field("currency", "bid.currencyCode"),
            _Field("match_type", "targetDetails.matchType"),
            _Field("keyword", "targetDetails.keyword"),
            _Field("asin", "targetDetails.asin"),
            _Field("product_category_id", "targetDetails.productCategoryId"),
            _Field("audience_id", "targetDetails.audienceId"),
            _Field("target_details", "targetDetails"),
        ),
        "targets",
    ),
}
