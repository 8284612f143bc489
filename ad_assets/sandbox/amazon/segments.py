"""The finest thing that Amazon reports on, and the v3 columns that describe it."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

from ad_assets.sandbox import ecb
from ad_assets.sandbox.campaigns import SP, Ad, AdGroup, Campaign, Target, asin
from ad_assets.sandbox.size import nth
from ad_assets.sandbox.world import Profile

_PLACEMENTS = ("Top of Search on-Amazon", "Detail Page on-Amazon", "Other on-Amazon", "Off Amazon")


class Segment(NamedTuple):
    """One way in which shoppers met an ad, and what they then bought."""

    profile: Profile
    campaign: Campaign
    group: AdGroup
    ad: Ad
    target: Target
    variant: int  # This tells apart the search terms of a target.
    halo: bool  # They bought another product than the advertised one.
    by_view: bool  # They bought after seeing the ad, with no click.


def segments_of(profile: Profile, product: str, search_terms: int, legacy: bool) -> list[Segment]:
    segments: list[Segment] = []
    for campaign in profile.campaigns:
        if (campaign.product, campaign.legacy, campaign.state) != (product, legacy, "ENABLED"):
            continue
        for group in campaign.ad_groups:
            targets = [target for target in group.targets if not target.negative]
            for (index, target), variant in itertools.product(enumerate(targets), range(search_terms)):
                ad = group.ads[index % len(group.ads)]
                halo, by_view = len(segments) % 3 == 0, product != SP and len(segments) % 5 == 4
                segments.append(Segment(profile, campaign, group, ad, target, variant, halo, by_view))
    return segments


def price(profile: Profile, dollars: float | None) -> float | None:
    """Returns a bid or budget in the profile's currency."""
    if dollars is None:
        return None
    return round(dollars * ecb.per_dollar(profile.currency), decimal_places(profile))


def decimal_places(profile: Profile) -> int:
    return 0 if profile.currency == "JPY" else 2


def _match_type(segment: Segment) -> str | None:
    return segment.target.match_type if segment.target.type == "KEYWORD" else "TARGETING_EXPRESSION"


def _search_term(segment: Segment) -> str:
    return f"{segment.target.value.lower()} {nth(('', 'für kinder', 'gift'), segment.variant)}".strip()


def _purchased_asin(segment: Segment) -> str:
    return asin(segment.ad.asin, "halo") if segment.halo else segment.ad.asin


_DESCRIPTIONS: dict[str, Callable[[Segment], Any]] = {
    "marketplaceId": lambda segment: segment.profile.country,
    "portfolioId": lambda segment: segment.campaign.portfolio and segment.campaign.portfolio.id,
    "portfolioName": lambda segment: segment.campaign.portfolio and segment.campaign.portfolio.name,
    "campaignId": lambda segment: segment.campaign.id,
    "campaignName": lambda segment: segment.campaign.name,
    "campaignStatus adStatus adKeywordStatus adCreativeStatus": lambda segment: segment.campaign.state,
    "campaignBudgetAmount": lambda segment: price(segment.profile, segment.campaign.dollars),
    "campaignBudgetCurrencyCode": lambda segment: segment.profile.currency,
    "campaignBudgetType": lambda segment: "DAILY_BUDGET",
    "campaignBiddingStrategy": lambda segment: "optimizeForSales",
    "campaignApplicableBudgetRuleId": lambda segment: f"rule-{segment.campaign.id:x}",
    "campaignApplicableBudgetRuleName": lambda segment: "Weekend boost",
    "campaignRuleBasedBudgetAmount": lambda segment: None,
    "costType campaignPriceTypeCode": lambda segment: "CPC",
    "bidOptimization": lambda segment: "CONVERSIONS",
    "adGroupId": lambda segment: segment.group.id,
    "adGroupName": lambda segment: segment.group.name,
    "adId": lambda segment: segment.ad.id,
    "adName productName": lambda segment: segment.ad.name,
    "advertisedAsin promotedAsin": lambda segment: segment.ad.asin,
    "advertisedSku promotedSku": lambda segment: segment.ad.sku if segment.profile.type == "seller" else None,
    "keywordId targetingId": lambda segment: segment.target.id,
    "keyword keywordText targeting targetingText targetingExpression": lambda segment: segment.target.text,
    "keywordType matchType targetingType": _match_type,
    "keywordBid": lambda segment: price(segment.profile, segment.target.dollars),
    "searchTerm": _search_term,
    "placementClassification": lambda segment: _PLACEMENTS[(segment.target.id + segment.variant) % 4],
    "matchedTargetAsin": lambda segment: asin("matched", segment.variant),
    "purchasedAsin asinBrandHalo": _purchased_asin,
    "attributionType": lambda segment: "Brand Halo" if segment.halo else "Promoted",
    "productCategory": lambda segment: "Toys & Games",
    "segmentName": lambda segment: nth(("Purchased the brand", "Added to cart"), segment.variant),
    "segmentClassCode": lambda segment: "BEHAVIOR_DYNAMIC",
    "creativeExtensionId": lambda segment: segment.ad.id // 2,
    "creativeExtensionType": lambda segment: "AUTOMATIC",
    "promptText": lambda segment: f"Is the {segment.group.name} a good gift?",
    "videoType": lambda segment: "PRODUCT_VIDEO",
}
DESCRIPTIONS = {name: value for names, value in _DESCRIPTIONS.items() for name in names.split()}
