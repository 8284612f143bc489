"""The kinds of v3 report, by the name of the table that each fills."""

from functools import cached_property
from importlib.resources import files

import msgspec

_GROUP = ("campaignId", "adGroupId")
# These describing columns tell rows apart, for each value of groupBy.
_GRAINS = {
    "campaign": ("campaignId",),
    "adGroup": _GROUP,
    "campaignPlacement": ("campaignId", "placementClassification"),
    "targeting": (*_GROUP, "keywordId"),
    "searchTerm": (*_GROUP, "keywordId", "searchTerm"),
    "advertiser": (*_GROUP, "adId"),
    "ads": (*_GROUP, "adId"),
    "asin": (*_GROUP, "advertisedAsin", "purchasedAsin"),
    "purchasedAsin": (*_GROUP, "purchasedAsin"),
    "matchedTarget": ("matchedTargetAsin",),
    "campaign_bid_boost_segment": ("campaignId", "segmentName"),
    "promptAdExtension": (*_GROUP, "creativeExtensionId"),
    "videoAdExtension": (*_GROUP, "creativeExtensionId"),
}


class ReportType(msgspec.Struct, dict=True):
    """A kind of v3 report, with its limits and columns."""

    type_id: str
    product: str
    group_by: list[str]
    max_days: int
    retention_days: int
    filters: dict[str, list[str]]
    column_names: str = msgspec.field(name="columns")

    @cached_property
    def columns(self) -> list[str]:
        return self.column_names.split()

    @cached_property
    def grain(self) -> list[str]:
        by_keyword = ["keywordId"] if self.type_id == "spPurchasedProduct" else []
        return [name for group in self.group_by for name in _GRAINS[group]] + by_keyword


CATALOGUE = msgspec.json.decode(files(__package__).joinpath("v3_reports.json").read_bytes(), type=dict[str, ReportType])


def find_table(product: str, type_id: str, group_by: list[str]) -> str | None:
    if (type_id, group_by) == ("spCampaigns", ["campaignPlacement"]):
        group_by = ["campaign", "campaignPlacement"]
    for table, kind in CATALOGUE.items():
        if (kind.product, kind.type_id, sorted(kind.group_by)) == (product, type_id, sorted(group_by)):
            return table
    return None
