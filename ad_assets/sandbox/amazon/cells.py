"""The finest thing that Amazon reports on, and the v3 columns that describe it."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

from ad_assets.sandbox import ecb
from ad_assets.sandbox.campaigns import SP, Ad, AdGroup, Campaign, Target, asin
from ad_assets.sandbox.size import nth
from ad_assets.sandbox.world import Profile

_PLACEMENTS = ("Top of Search on-Amazon", "Detail Page on-Amazon", "Other on-Amazon", "Off Amazon")


class Cell(NamedTuple):
    """One way in which shoppers met an ad, and what they then bought."""

    profile: Profile
    campaign: Campaign
    group: AdGroup
    ad: Ad
    target: Target
    variant: int  # tells apart the search terms of a target
    halo: bool  # they bought another product than the advertised one
    by_view: bool  # they bought after seeing the ad, with no click


def cells_of(profile: Profile, product: str, search_terms: int, legacy: bool) -> list[Cell]:
    cells: list[Cell] = []
    for campaign in profile.campaigns:
        if (campaign.product, campaign.legacy, campaign.state) != (product, legacy, "ENABLED"):
            continue
        for group in campaign.ad_groups:
            targets = [target for target in group.targets if not target.negative]
            for (index, target), variant in itertools.product(enumerate(targets), range(search_terms)):
                ad = group.ads[index % len(group.ads)]
                halo, by_view = len(cells) % 3 == 0, product != SP and len(cells) % 5 == 4
                cells.append(Cell(profile, campaign, group, ad, target, variant, halo, by_view))
    return cells


def price(profile: Profile, dollars: float | None) -> float | None:
    """A bid or budget in the profile's currency."""
    if dollars is None:
        return None
    return round(dollars * ecb.per_dollar(profile.currency), decimal_places(profile))


def decimal_places(profile: Profile) -> int:
    return 0 if profile.currency == "JPY" else 2


def _match_type(cell: Cell) -> str | None:
    return cell.target.match_type if cell.target.type == "KEYWORD" else "TARGETING_EXPRESSION"


def _search_term(cell: Cell) -> str:
    return f"{cell.target.value.lower()} {nth(('', 'für kinder', 'gift'), cell.variant)}".strip()


def _purchased_asin(cell: Cell) -> str:
    return asin(cell.ad.asin, "halo") if cell.halo else cell.ad.asin


_DESCRIPTIONS: dict[str, Callable[[Cell], Any]] = {
    "marketplaceId": lambda cell: cell.profile.country,
    "portfolioId": lambda cell: cell.campaign.portfolio and cell.campaign.portfolio.id,
    "portfolioName": lambda cell: cell.campaign.portfolio and cell.campaign.portfolio.name,
    "campaignId": lambda cell: cell.campaign.id,
    "campaignName": lambda cell: cell.campaign.name,
    "campaignStatus adStatus adKeywordStatus adCreativeStatus": lambda cell: cell.campaign.state,
    "campaignBudgetAmount": lambda cell: price(cell.profile, cell.campaign.dollars),
    "campaignBudgetCurrencyCode": lambda cell: cell.profile.currency,
    "campaignBudgetType": lambda cell: "DAILY_BUDGET",
    "campaignBiddingStrategy": lambda cell: "optimizeForSales",
    "campaignApplicableBudgetRuleId": lambda cell: f"rule-{cell.campaign.id:x}",
    "campaignApplicableBudgetRuleName": lambda cell: "Weekend boost",
    "campaignRuleBasedBudgetAmount": lambda cell: None,
    "costType campaignPriceTypeCode": lambda cell: "CPC",
    "bidOptimization": lambda cell: "CONVERSIONS",
    "adGroupId": lambda cell: cell.group.id,
    "adGroupName": lambda cell: cell.group.name,
    "adId": lambda cell: cell.ad.id,
    "adName productName": lambda cell: cell.ad.name,
    "advertisedAsin promotedAsin": lambda cell: cell.ad.asin,
    "advertisedSku promotedSku": lambda cell: cell.ad.sku if cell.profile.type == "seller" else None,
    "keywordId targetingId": lambda cell: cell.target.id,
    "keyword keywordText targeting targetingText targetingExpression": lambda cell: cell.target.text,
    "keywordType matchType targetingType": _match_type,
    "keywordBid": lambda cell: price(cell.profile, cell.target.dollars),
    "searchTerm": _search_term,
    "placementClassification": lambda cell: _PLACEMENTS[(cell.target.id + cell.variant) % 4],
    "matchedTargetAsin": lambda cell: asin("matched", cell.variant),
    "purchasedAsin asinBrandHalo": _purchased_asin,
    "attributionType": lambda cell: "Brand Halo" if cell.halo else "Promoted",
    "productCategory": lambda cell: "Toys & Games",
    "segmentName": lambda cell: nth(("Purchased the brand", "Added to cart"), cell.variant),
    "segmentClassCode": lambda cell: "BEHAVIOR_DYNAMIC",
    "creativeExtensionId": lambda cell: cell.ad.id // 2,
    "creativeExtensionType": lambda cell: "AUTOMATIC",
    "promptText": lambda cell: f"Is the {cell.group.name} a good gift?",
    "videoType": lambda cell: "PRODUCT_VIDEO",
}
DESCRIPTIONS = {name: value for names, value in _DESCRIPTIONS.items() for name in names.split()}
