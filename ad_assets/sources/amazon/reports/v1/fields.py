"""Reporting v1 has fields instead of report types. These are the ones that fill each v3 column."""

from functools import cache

from ad_assets.sources.amazon.catalogue import ReportType

PRODUCT, TIME_ZONE = "adProduct.value", "advertiserAccount.timeZone"
ACCOUNT, ENTITY, CURRENCY = "advertiserAccount.id", "advertiserAccount.entityId", "budgetCurrency.value"

_DIMENSIONS = {
    "date.value": "date",
    CURRENCY: "campaignBudgetCurrencyCode",
    "portfolio.portfolioId": "portfolioId",
    "campaign.id": "campaignId",
    "campaign.name": "campaignName",
    "campaign.deliveryStatus": "campaignStatus",
    "campaign.bidStrategy": "campaignBiddingStrategy",
    "campaign.budgetAmount": "campaignBudgetAmount",
    "campaign.budgetType": "campaignBudgetType",
    "campaign.ruleAmount": "campaignRuleBasedBudgetAmount",
    "campaign.costType": "costType",
    "adGroup.id": "adGroupId",
    "adGroup.name": "adGroupName",
    "adGroup.deliveryStatus": "adStatus",
    "ad.id": "adId",
    "adGroupTarget.id": "keywordId targetingId",
    "adGroupTarget.bid": "keywordBid",
    "adGroupTarget.status": "adKeywordStatus",
    "adGroupTarget.targetType": "targetingType",
    "targeting.value": "keyword targeting keywordText targetingText",
    "targetingMatchType.value": "matchType keywordType",
    "searchTerm.value": "searchTerm",
    "matchedTarget.value": "matchedTargetAsin",
    "placementClassification.value": "placementClassification",
    "advertisedProduct.id": "advertisedAsin promotedAsin",
    "advertisedProductSku.value": "advertisedSku promotedSku",
    "convertedProduct.id": "purchasedAsin asinBrandHalo",
    "convertedProduct.name": "productName",
    "convertedProduct.category": "productCategory",
    "productRelevance.value": "attributionType",
}

# Rates are left out: no source says whether both APIs give them on the same scale.
# `{}` is the one window that v1 has for the profile.
_CONVERSIONS = {
    "sales": "sales sales{}d",
    "salesFromClicks": "salesClicks salesClicks14d",
    "salesPromoted": "salesPromoted attributedSalesSameSku{}d",
    "salesFromClicksPromoted": "salesPromotedClicks",
    "salesHalo": "salesOtherSku{}d salesBrandHalo",
    "purchases": "purchases purchases{}d orders14d",
    "purchasesFromClicks": "purchasesClicks ordersClicks14d",
    "purchasesPromoted": "purchasesPromoted purchasesSameSku{}d",
    "purchasesFromClicksPromoted": "purchasesPromotedClicks",
    "purchasesHalo": "purchasesOtherSku{}d conversionsBrandHalo",
    "unitsSold": "unitsSold unitsSold14d",
    "unitsSoldFromClicks": "unitsSoldClicks unitsSoldClicks{}d",
    "unitsSoldPromoted": "unitsSoldSameSku{}d",
    "unitsSoldHalo": "unitsSoldOtherSku{}d unitsSoldBrandHalo",
    "newToBrandSales": "newToBrandSales newToBrandSales14d",
    "newToBrandPurchases": "newToBrandPurchases newToBrandPurchases14d",
    "newToBrandPurchasesFromClicks": "newToBrandPurchasesClicks",
    "newToBrandUnitsSold": "newToBrandUnitsSold newToBrandUnitsSold14d",
    "addToCart": "addToCart",
    "addToCartFromClicks": "addToCartClicks",
    "addToList": "addToList",
    "addToListFromClicks": "addToListFromClicks",
    "brandedSearches": "brandedSearches",
    "brandedSearchesFromClicks": "brandedSearchesClicks",
    "brandedSearchesFromViews": "brandedSearchesViews",
    "detailPageViews": "detailPageViews",
    "detailPageViewsFromClicks": "detailPageViewsClicks",
    "longTermSales": "longTermSales",
}
_NOT_WITH_PURCHASED_PRODUCTS = {
    "impressions": "impressions",
    "clicks": "clicks",
    "totalCost": "cost spend",
    "cpc": "costPerClick",
    "viewableImpressions": "viewableImpressions",
    "5secondViewsVideoAd": "video5SecondViews",
    "newToBrandSalesFromClicks": "newToBrandSalesClicks",
    "newToBrandUnitsSoldFromClicks": "newToBrandUnitsSoldClicks",
    "kindleEditionNormalizedPagesRead": "kindleEditionNormalizedPagesRead14d",
    "estimatedKindleEditionNormalizedRoyalties": "kindleEditionNormalizedPagesRoyalties14d",
    "kindleUnlimitedQualifiedBorrows": "qualifiedBorrows",
    "estimatedKindleUnlimitedRoyalties": "royaltyQualifiedBorrows",
}
_NEEDS = {
    "advertisedProduct.id": "advertisedProductMarketplace.value",
    "convertedProduct.id": "convertedProductMarketplace.value",
}


@cache
def v1_fields(report: ReportType, window: int | None) -> dict[str, str]:
    """Maps each v3 column to its v1 field. It is empty if v1 cannot give the report's grain."""
    metrics = _CONVERSIONS | ({} if report.name.endswith("purchased_products") else _NOT_WITH_PURCHASED_PRODUCTS)
    by_field = _DIMENSIONS | {f"metric.{metric}": names for metric, names in metrics.items()}
    fields = {name: field for field, names in by_field.items() for name in names.format(window).split()}
    if report.name.startswith("sp_"):  # All of its conversions follow clicks.
        fields[f"unitsSoldClicks{window}d"] = "metric.unitsSold"
    if report.api == "v2" or not {"campaignId", *report.grain} <= fields.keys() & set(report.columns):
        return {}
    return {name: fields[name] for name in report.columns if name in fields}


def query_fields(report: ReportType, columns: list[str]) -> list[str]:
    """Returns what to ask for, so as to fill these columns under either window."""
    fields = [field for window in (7, 14) for name, field in v1_fields(report, window).items() if name in columns]
    fields += [_NEEDS[field] for field in fields if field in _NEEDS]
    return list(dict.fromkeys([ACCOUNT, ENTITY if report.api == "v3" else TIME_ZONE, PRODUCT, CURRENCY, *fields]))


def is_number(field: str) -> bool:
    """A bid comes as text."""
    return field.startswith("metric.") or field.endswith("Amount")
