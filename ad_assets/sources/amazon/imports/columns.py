"""What the console and other tools call the columns of Amazon's reports."""

import re
from collections.abc import Collection, Iterator, Mapping

from ad_assets.engine.imports.sheets import squash
from ad_assets.errors import Problem
from ad_assets.sources.amazon.catalogue import ReportType, report_types, snake_case
from ad_assets.spreadsheet import CURRENCY, fold

PROFILE_HEADERS = {"profileid", "profile"}
_UNIT = re.compile(rf"(.+?)\s*\(\s*(#|{CURRENCY})\s*\)")
# Each squashed header has the columns that it can be. The first that the table has is taken.
_SYNONYMS = {
    "day": "date",
    "reportdate": "date",
    "profile": "profile_id",
    "currencycode": "currency",
    "budgetcurrency": "currency",
    "campaign": "campaign_name",
    "adgroup": "ad_group_name",
    "spend": "cost",
    "totalcost": "cost",
    "orders": "purchases",
    "units": "units_sold",
    "status": "campaign_status",
    "budget": "campaign_budget_amount",
    "budgetamount": "campaign_budget_amount",
    "campaignbudget": "campaign_budget_amount",
    "biddingstrategy": "campaign_bidding_strategy",
    "costperclickcpc": "cost_per_click",
    "placement": "placement_classification",
    "placementtype": "placement_classification",
    "targeting": "targeting keyword_text targeting_text keyword",
    "keywordtext": "keyword",
    "targetid": "targeting_id keyword_id",
    "customersearchterm": "search_term",
    "query": "search_term",
    "advertisedasin": "advertised_asin promoted_asin",
    "advertisedsku": "advertised_sku promoted_sku",
    "advertisedproductid": "advertised_asin promoted_asin",
    "advertisedproductsku": "advertised_sku promoted_sku",
    "purchasedasin": "purchased_asin asin_brand_halo",
    "matchedtarget": "matched_target_asin",
}
_CONVERSION = re.compile(r"(\d+) day (.+?)( click)?")
# These are the console's conversions. With the window filled in, the first that the table has is taken.
_CONVERSIONS = {
    "total sales": "sales_{}d sales",
    "total orders": "purchases_{}d orders_{}d purchases",
    "total units": "units_sold_clicks_{}d units_sold_{}d units_sold",
    "advertised sku sales": "attributed_sales_same_sku_{}d",
    "advertised sku units": "units_sold_same_sku_{}d",
    "other sku sales": "sales_other_sku_{}d",
    "other sku orders": "purchases_other_sku_{}d",
    "other sku units": "units_sold_other_sku_{}d",
    "new to brand sales": "new_to_brand_sales_{}d new_to_brand_sales",
    "new to brand orders": "new_to_brand_purchases_{}d new_to_brand_purchases",
    "new to brand units": "new_to_brand_units_sold_{}d new_to_brand_units_sold",
}
# These are Reporting v2's names, which older tables of other tools still have.
_V2 = re.compile(r"attributed(sales|conversions|unitsordered)(\d+)d")
_V2_CONVERSIONS = {"sales": "total sales", "conversions": "total orders", "unitsordered": "total units"}
_ONLY_WINDOW_BEYOND_SP = "14"
# The console has no ids. These tell the same rows apart.
_TARGETS = "keyword_id targeting_id keyword keyword_text targeting targeting_text targeting_expression"
_STAND_INS = {
    "campaign_id": "campaign_name campaign_id",
    "ad_group_id": "ad_group_name ad_group_id",
    "ad_id": "ad_id ad_name advertised_asin advertised_sku promoted_asin promoted_sku",
    "keyword_id": _TARGETS,
    "targeting_id": _TARGETS,
}


def without_unit(header: str) -> str:
    """`Spend ($)` is `Spend`."""
    return found[1] if (found := _UNIT.fullmatch(header)) else header


def synonym(report: ReportType, header: str) -> str | None:
    return next((name for name in _candidates(report, header) if name in report.table.by_name), None)


def missing_grain(report: ReportType, present: Collection[str]) -> list[str]:
    """Without the grain's finest column the file is a coarser report. Unless that is an id, it needs the campaign."""
    first, finest = (snake_case(report.grain[place]) for place in (0, -1))
    needed = [] if finest.endswith("_id") and finest in present else dict.fromkeys([first, finest])
    choices = ([c for c in _STAND_INS.get(name, name).split() if c in report.table.by_name] for name in needed)
    return [" or ".join(names) for names in choices if set(names).isdisjoint(present)]


def check_report(report: ReportType, unknown: Mapping[str, str]) -> None:
    """Another report's rows would pass for this one's. `unknown` has the headers that the table lacks, by meaning."""
    if foreign := sorted(unknown.keys() & _telling_columns()):
        likely = [
            other.table.name
            for other in report_types().values()
            if other.product == report.product and other.table.by_name.keys() >= set(foreign)
        ]
        cure = f"Import it as {likely[0]}" if likely else "Check the table's name"
        headers = ", ".join(unknown[name] for name in foreign)
        raise Problem(f"it is another report: {report.table.name} has no {headers}. {cure}")


def check_headers(report: ReportType, unknown: Collection[str]) -> None:
    """Does what `check_report` does, for headers in any spelling."""
    telling, meanings = {squash(name): name for name in _telling_columns()}, {}
    for header in unknown:
        names = (telling.get(squash(header)), *_candidates(report, header))
        name = next((name for name in names if name in telling.values()), None)
        if name and name not in report.table.by_name:
            meanings[name] = header
    check_report(report, meanings)


def products_shown(headers: Collection[str]) -> set[str]:
    """Returns the ad products that a report of the older console can be of.

    Only Sponsored Products has a 7-day window, and it alone is always paid by the click. Only Display has its
    conversions a second time, by click.
    """
    conversions = [found for header in headers if (found := _CONVERSION.fullmatch(fold(header)))]
    if any(found[1] != _ONLY_WINDOW_BEYOND_SP for found in conversions):
        return {"sp"}
    if any(found[3] for found in conversions):
        return {"sd"}
    return {"sb", "st", "dsp"} | (set() if "costtype" in map(squash, headers) else {"sp"})


def _candidates(report: ReportType, header: str) -> Iterator[str]:
    label = without_unit(header)
    if squash(label) != "status" or report.name.endswith("_campaigns"):
        yield from _SYNONYMS.get(squash(label), "").split()
    if found := _CONVERSION.fullmatch(fold(header if "click" in fold(header) else label)):
        days, figure, by_click = found.groups()
    elif found := _V2.fullmatch(squash(label)):
        days, figure, by_click = found[2], _V2_CONVERSIONS[found[1]], None
    else:
        return
    for name in _CONVERSIONS.get(figure, "").split():
        if "{}" in name and not by_click:
            yield name.format(days)
        elif "{}" not in name and days == _ONLY_WINDOW_BEYOND_SP and not report.name.startswith("sp_"):
            yield f"{name}_clicks" if by_click else name


def _telling_columns() -> set[str]:
    """Returns the columns by which some report splits a campaign's day."""
    grains = {snake_case(name) for report in report_types().values() for name in report.grain}
    stand_ins = {name for names in _STAND_INS.values() for name in names.split()}
    return (grains | stand_ins) - {"campaign_id", "campaign_name", "campaign_status"}
