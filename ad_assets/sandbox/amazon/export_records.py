"""Entities as exports describe them. Where Amazon's pages disagree on a shape, both forms appear."""

from collections.abc import Callable, Iterator

from ad_assets.sandbox.amazon.segments import price
from ad_assets.sandbox.campaigns import CREATED, SB, SD, SP, ST, AdGroup, Campaign, Target
from ad_assets.sandbox.figures import Row
from ad_assets.sandbox.messages import without_nulls
from ad_assets.sandbox.world import Profile


def records(kind: str, profile: Profile) -> list[Row]:
    return [
        without_nulls(_common(campaign) | record)
        for index, campaign in enumerate(profile.campaigns)
        if campaign.product != ST
        for record in KINDS[kind](profile, campaign, index % 2 == 1)
    ]


def _common(campaign: Campaign) -> Row:
    running = campaign.state == "ENABLED"
    return {
        "adProduct": campaign.product,
        "state": campaign.state,
        "deliveryStatus": "DELIVERING" if running else "NOT_DELIVERING",
        "deliveryReasons": None if running else [f"CAMPAIGN_{campaign.state}"],
        "creationDateTime": f"{CREATED}T09:30:00Z",
        "lastUpdatedDateTime": f"{CREATED}T11:05:12.345Z",
    }


def _campaigns(profile: Profile, campaign: Campaign, other_form: bool) -> Iterator[Row]:
    optimization = {
        "bidStrategy": "SALES_BID_DOWN_ONLY" if other_form else "SALES_DOWN_ONLY",
        "placementBidAdjustments": [
            {"placement": "PLACEMENT_TOP" if other_form else "TOP_OF_SEARCH", "percentage": 25}
        ],
    }
    budget = {"currencyCode": profile.currency, "amount": price(profile, campaign.dollars)}
    yield {
        "campaignId": str(campaign.id),
        "portfolioId": campaign.portfolio and str(campaign.portfolio.id),
        "name": campaign.name,
        "startDate": CREATED,
        "endDate": "2024-06-30" if campaign.state == "ARCHIVED" else None,
        "brandEntityId": profile.entity_id if campaign.product == SB else None,
        "costType": None if campaign.product == SP else "CPC",
        "targetingSettings": {SP: "MANUAL", SD: "T00020"}.get(campaign.product),
        "tags": None if other_form else [{"key": "team", "value": "merchandise"}],
        "budgetCaps": {
            "recurrenceTimePeriod": "DAILY",
            "budgetType": "MONETARY",
            "budgetValue": {"monetaryBudget": budget},
        },
        "optimization": None if campaign.product == SD else [optimization] if other_form else optimization,
    }


def _ad_groups(profile: Profile, campaign: Campaign, other_form: bool) -> Iterator[Row]:
    bid = {"defaultBid": price(profile, 0.75), "currencyCode": profile.currency}
    goal = {"goalSetting" if other_form else "goalSettings": {"goalType": "CONVERSION", "goalKpi": "ROAS"}}
    for group in campaign.ad_groups:
        yield {
            "adGroupId": str(group.id),
            "campaignId": str(campaign.id),
            "name": group.name,
            "bid": None if campaign.product == SB else bid,
            "creativeType": "IMAGE" if campaign.product == SD else None,
            "optimization": goal if campaign.product == SD else None,
        }


def _ads(profile: Profile, campaign: Campaign, other_form: bool) -> Iterator[Row]:
    brand = campaign.product == SB
    for group in campaign.ad_groups:
        for ad in group.ads:
            products = [{"productIdType": "ASIN", "productId": ad.asin}]
            if profile.type == "seller" and not brand:
                products.insert(0 if other_form else 1, {"productIdType": "SKU", "productId": ad.sku})
            creative: Row = {"products": products}
            if brand:
                page = {"landingPageType": "STORE", "landingPageUrl": "https://store.example/pixel-harbor"}
                creative |= {
                    "headline": f"The {group.name}",
                    "brandName": "Pixel Harbor",
                    "landingPage": page,
                }
            yield {
                "adId": None if brand and campaign.state == "ARCHIVED" else str(ad.id),  # Legacy ads have none.
                "adGroupId": str(group.id),
                "campaignId": None if other_form else str(campaign.id),
                "name": ad.name if brand else None,
                "adType": "PRODUCT_COLLECTION" if brand else "PRODUCT_AD",
                "creative": creative,
            }


def _targets(profile: Profile, campaign: Campaign, other_form: bool) -> Iterator[Row]:
    placed: list[tuple[AdGroup | None, Target]] = [(None, target) for target in campaign.negative_targets]
    placed += [(group, target) for group in campaign.ad_groups for target in group.targets]
    for group, target in placed:
        bid = {"bid": price(profile, target.dollars), "currencyCode": profile.currency}
        yield {
            "targetId": str(target.id),
            "adGroupId": group and str(group.id),
            "campaignId": None if group and other_form else str(campaign.id),
            "targetLevel": None if other_form else "AD_GROUP" if group else "CAMPAIGN",
            "negative": target.negative,
            "targetType": target.type,
            "bid": None if target.negative else bid,
            "targetDetails": _target_details(target, other_form),
        }


def _target_details(target: Target, other_form: bool) -> Row:
    if target.type == "AUDIENCE":
        return {"audienceId": target.value}
    if target.type == "PRODUCT_CATEGORY":
        return {
            "productCategoryId": target.value,
            "productCategoryResolved": "Toys & Games",
            "productPriceLessThan": "49.99" if other_form else 49.99,
            "productRatingGreaterThan": "4" if other_form else 4,
            "productPrimeShippingEligible": True,
        }
    return {"matchType": target.match_type, "keyword" if target.type == "KEYWORD" else "asin": target.value}


KINDS: dict[str, Callable[[Profile, Campaign, bool], Iterator[Row]]] = {
    "campaigns": _campaigns,
    "ad_groups": _ad_groups,
    "ads": _ads,
    "targets": _targets,
}
