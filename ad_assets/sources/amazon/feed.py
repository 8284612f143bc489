"""How Amazon counts in the `ads.*` tables."""

from collections.abc import Iterator

from ad_assets.engine.feeds import AccountDetails, Feed, Kind, sql_text
from ad_assets.lake.lake import Lake
from ad_assets.lake.table import ColumnType, Table
from ad_assets.sources.amazon.api.profiles import stored_profiles
from ad_assets.sources.amazon.catalogue import report_types
from ad_assets.sources.amazon.entities.portfolios import PORTFOLIO_OF_CAMPAIGN, portfolios
from ad_assets.sources.amazon.entities.tables import SNAPSHOTS

_CAMPAIGNS = ("sp_campaigns", "sb_campaigns", "sb_legacy_campaigns", "sd_campaigns", "st_campaigns", "dsp_campaigns")
_BREAKDOWNS: dict[str, tuple[Kind, dict[str, str]]] = {
    "sp_advertised_products": ("products", {"asin": "advertised_asin", "sku": "advertised_sku"}),
    "sd_advertised_products": ("products", {"asin": "promoted_asin", "sku": "promoted_sku"}),
    "sp_targeting": ("targets", {"target_id": "keyword_id", "target": "coalesce(keyword, targeting, keyword_id)"}),
    "sb_targeting": (
        "targets",
        {
            "target_id": "coalesce(keyword_id, targeting_id)",
            "target": "coalesce(keyword_text, targeting_text, targeting_expression, keyword_id, targeting_id)",
        },
    ),
    "sd_targeting": (
        "targets",
        {"target_id": "targeting_id", "target": "coalesce(targeting_text, targeting_expression, targeting_id)"},
    ),
    "sp_search_terms": ("search_terms", {"target_id": "keyword_id", "target": "coalesce(keyword, targeting)"}),
    "sb_search_terms": ("search_terms", {"target_id": "keyword_id", "target": "keyword_text"}),
}
# Reporting v2's answer for legacy campaigns can hold the others too. The console's reports have names and no ids.
_NOT_IN_SB_CAMPAIGNS = """NOT EXISTS (
    SELECT 1 FROM amazon.sb_campaigns AS newer
    WHERE newer.date = sb_legacy_campaigns.date AND newer.profile_id = sb_legacy_campaigns.profile_id
        AND coalesce(
            newer.campaign_id = sb_legacy_campaigns.campaign_id, newer.campaign_name = sb_legacy_campaigns.campaign_name
        )
)"""
_ENTITY_NAMES = {
    "campaigns": "name",
    "ad_groups": "name",
    "ads": "coalesce(name, asin, sku)",
    "targets": "coalesce(keyword, asin, target_details)",
}
_NOT_A_SETTING = {"date", "profile_id", "taken_at", "updated_at", "delivery_status", "delivery_reasons", "extra"}


def amazon_feeds(lake: Lake) -> Iterator[Feed]:
    reports, frames = report_types(), [portfolios(lake)]

    def figures(name: str) -> dict[str, str]:
        return {"ad_product": sql_text(reports[name].product), "spend": "cost", "orders": "purchases"}

    for name in _CAMPAIGNS:
        is_legacy = name == "sb_legacy_campaigns"
        yield Feed(
            "spend",
            reports[name].table,
            figures(name) | {"portfolio": PORTFOLIO_OF_CAMPAIGN.format(report=name)},
            where=_NOT_IN_SB_CAMPAIGNS if is_legacy else "true",
            reads=[reports["sb_campaigns"].table] if is_legacy else [],
            frames=frames,
            holds="Amazon DSP" if name == "dsp_campaigns" else "Amazon sponsored ads",
        )
    for name, (kind, columns) in _BREAKDOWNS.items():
        yield Feed(kind, reports[name].table, figures(name) | columns)
    for name, entity in SNAPSHOTS.items():
        singular = name.removesuffix("s")
        columns = {"entity": sql_text(singular), "entity_id": f"{singular}_id", "name": _ENTITY_NAMES[name]}
        yield Feed("changes", entity.table, columns | _settings(entity.table))


def amazon_accounts(lake: Lake) -> Iterator[AccountDetails]:
    for each in stored_profiles(lake):
        yield AccountDetails(
            each.profile_id, each.account_name, each.country_code, each.currency or None, each.time_zone
        )


def _settings(snapshot: Table) -> dict[str, str]:
    """Returns the columns that people set, and their values as text.

    Amazon changes the others by itself, all day long.
    """
    columns = [column for column in snapshot.columns if column.name not in _NOT_A_SETTING]
    values = (f'"{each.name}"{"::DOUBLE" if each.kind is ColumnType.MONEY else ""}::text' for each in columns)
    return {"fields": str([column.name for column in columns]), "field_values": f"[{', '.join(values)}]"}
