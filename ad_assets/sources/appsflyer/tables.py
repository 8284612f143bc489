"""The four reports. They are overlapping views of the same money, and share one list of columns."""

from ad_assets.lake.table import EXTRA, Column, ColumnType, Table

OTHER_SPELLINGS = {
    "keywords": "keyword_term",
    "impressions_discrepancy": "impression_diff",
    "clicks_discrepancy": "click_diff",
    "installs_discrepancy": "install_diff",
}
_REQUIRED = {"date", "app_id", "media_source", "cost", "currency"}
_DESCRIPTIONS = {
    ColumnType.DATE: {"date": "The day of the cost, in the app's time zone or the network's."},
    ColumnType.TEXT: {
        "app_id": "The app's store id or package name.",
        "media_source": "The ad network.",
        "currency": "The app's currency, that of `cost`.",
        "geo": "The country. `NA` is Namibia, and uploads write `UK`.",
        "os": "The operating system.",
        "timezone": "The zone of `date`.",
        "original_currency": "The network's currency, that of `original_cost`.",
        "channel": "Where the ad ran within the network.",
        "agency": "The agency that ran the campaign.",
        "ad_account": "The account at the network.",
        "campaign": "The campaign's latest name.",
        "campaign_id": "The network's id for the campaign.",
        "adset": "The ad set's latest name.",
        "adset_id": "The network's id for the ad set.",
        "ad": "The ad's latest name.",
        "ad_id": "The network's id for the ad.",
        "site_id": "The publisher.",
        "keyword_term": "The keyword. Also delivered as `keywords`.",
        "keyword_id": "The network's id for the keyword.",
        "campaign_objective": "The campaign's goal.",
        "cost_model": "In the network's words.",
        "af_cost_model": "In AppsFlyer's words.",
        "bid_strategy": "In the network's words.",
        "af_bid_strategy": "In AppsFlyer's words.",
        "bid_amount": "A setting, not a cost. Text, as real deliveries have it.",
        "original_bid_amount": "The same in `original_currency`.",
        "platform": "Mobile, tablet, desktop or CTV. In the all-cost report only.",
    },
    ColumnType.MONEY: {
        "cost": "In `currency`, with agency fees.",
        "original_cost": "In `original_currency`, with agency fees.",
        "fees": "Agency fees. They can be negative.",
        "cost_without_fees": "In `currency`.",
        "original_cost_without_fees": "In `original_currency`.",
    },
    ColumnType.COUNT: {
        **dict.fromkeys(
            ("impressions", "clicks", "installs", "re_attributions", "re_engagements"), "AppsFlyer's count."
        ),
        **dict.fromkeys(("reported_impressions", "reported_clicks"), "The network's count."),
        **dict.fromkeys(
            ("video_25p_views", "video_50p_views", "video_75p_views", "video_completions"),
            "The network's count.",
        ),
    },
    ColumnType.RATIO: {
        "reported_conversions": "The network's count, which may hold fractions.",
        **dict.fromkeys(("impression_diff", "click_diff", "install_diff"), "The network's count against AppsFlyer's."),
        **dict.fromkeys(
            ("ctr", "cvr", "cvvr", "reported_cvr", "ecpm", "ecpc", "cpi", "ccvr"), "A ratio: never sum it."
        ),
    },
}
_COLUMNS = (
    *(
        Column(name, kind, text, name in _REQUIRED)
        for kind, texts in _DESCRIPTIONS.items()
        for name, text in texts.items()
    ),
    Column("delivery", ColumnType.TEXT, "The folder that the row came from.", provenance=True),
    EXTRA,
)


def _table(name: str, description: str) -> Table:
    return Table(
        f"appsflyer.{name}",
        description,
        _COLUMNS,
        owner="app_id",
        totals=("cost",),
        sliced_by=("app_id", "media_source"),
        traffic="clicks",
        is_delivered=True,
    )


CHANNEL = _table("cost_channel", "Cost by campaign and channel. Never add it to another AppsFlyer table.")
GEO = _table("cost_geo", "Cost by campaign and country. Never add it to another AppsFlyer table.")
SUMMARY = _table("cost_summary", "Cost by app, network and country. Never add it to another AppsFlyer table.")
ALL_COST = _table(
    "all_cost_geo",
    "Cost at a few networks on all platforms, web and CTV included. It overlaps `cost_geo`.",
)
TABLES = (CHANNEL, GEO, SUMMARY, ALL_COST)
