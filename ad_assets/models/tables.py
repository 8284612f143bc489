"""The declarations. Each table's rows come from the SQL file of its name."""

from ad_assets.store.table import Column, Kind, Table

AMAZON_CAMPAIGNS = ("amazon.sp_campaigns", "amazon.sb_campaigns", "amazon.sd_campaigns")
APPSFLYER_REPORT = "appsflyer.report"
"""Stands for the one report that the settings choose."""

_DATE = Column("date", Kind.DATE, "The day, in each source's own time zone.")
_CURRENCY = Column("currency", Kind.TEXT, "The reporting currency.")
_ORIGINAL_CURRENCY = Column("original_currency", Kind.TEXT, "The source's currency.")
_IMPRESSIONS = Column("impressions", Kind.COUNT, "As the source counts them.")
_CLICKS = Column("clicks", Kind.COUNT, "As the source counts them.")
_TABLE_NAME = Column("table_name", Kind.TEXT, "Such as `adx.revenue`.")
_ACCOUNT = Column("account_id", Kind.TEXT, "The network or profile. Empty for a table without accounts.")
_NULL_WITHOUT_RATE = "Null if a rate is missing."

FX_RATES = Table(
    "ads.fx_rates",
    "The rate in use for each currency that has money on the day: the latest on it or up to a week before.",
    (
        _DATE,
        Column("base", Kind.TEXT, "The source's currency."),
        Column("quote", Kind.TEXT, "The reporting currency."),
        Column("rate", Kind.RATIO, "Units of `quote` for one of `base`. Null if none is known."),
        Column("rate_date", Kind.DATE, "The day of the oldest quotation that went into it."),
        Column("origin", Kind.TEXT, "The entries of `fx_rates` that went into it."),
    ),
    checks=(),
    inputs=("adx.revenue", APPSFLYER_REPORT, *AMAZON_CAMPAIGNS),
)
SPEND = Table(
    "ads.spend",
    "All advertising spend by campaign, counted once.",
    (
        _DATE,
        Column("source", Kind.TEXT, "`appsflyer` or `amazon`."),
        Column("account_id", Kind.TEXT, "AppsFlyer's app or Amazon's profile."),
        Column("network", Kind.TEXT, "AppsFlyer's media source, or `amazon`."),
        Column("campaign_id", Kind.TEXT, "Null where the network gives none."),
        Column("campaign_name", Kind.TEXT, "As of the latest answer for the day."),
        _IMPRESSIONS,
        _CLICKS,
        Column("installs", Kind.COUNT, "AppsFlyer only."),
        Column("sales", Kind.MONEY, f"Amazon only, as in its console. {_NULL_WITHOUT_RATE}"),
        Column("spend", Kind.MONEY, _NULL_WITHOUT_RATE),
        _CURRENCY,
        Column("original_sales", Kind.MONEY, "In `original_currency`."),
        Column("original_spend", Kind.MONEY, "In `original_currency`."),
        _ORIGINAL_CURRENCY,
    ),
    totals=("original_spend",),
    currency="original_currency",
    checks=(),
    inputs=(APPSFLYER_REPORT, *AMAZON_CAMPAIGNS, FX_RATES.name),
)
REVENUE = Table(
    "ads.revenue",
    "AdX's estimate of revenue, by network and site.",
    (
        _DATE,
        Column("network_code", Kind.TEXT, "The Ad Manager network."),
        Column("site", Kind.TEXT, "The domain."),
        _IMPRESSIONS,
        _CLICKS,
        Column("revenue", Kind.MONEY, _NULL_WITHOUT_RATE),
        _CURRENCY,
        Column("original_revenue", Kind.MONEY, "In `original_currency`."),
        _ORIGINAL_CURRENCY,
    ),
    totals=("original_revenue",),
    currency="original_currency",
    checks=(),
    inputs=("adx.revenue", FX_RATES.name),
)
COVERAGE = Table(
    "ads.coverage",
    "What is stored and what is not, for every source table, day and account.",
    (
        _DATE,
        _TABLE_NAME,
        _ACCOUNT,
        Column("state", Kind.TEXT, "As `ad-assets status` names it. Only `stored` is a whole day."),
        Column("rows", Kind.COUNT, "Null if nothing is stored."),
        Column("fetched_at", Kind.TIME, "When the answer that last changed the rows was stored."),
        Column("first_stored_at", Kind.TIME, "When the first answer was stored."),
        Column("settled", Kind.FLAG, "The vendor will not restate it."),
    ),
    checks=(),
    inputs=FX_RATES.inputs,
)
DAILY = Table(
    "ads.daily",
    "One row a day.",
    (
        _DATE,
        Column("spend", Kind.MONEY, "Null if a rate is missing, or nothing is stored."),
        Column("ad_revenue", Kind.MONEY, "AdX's estimate. Null likewise."),
        Column("attributed_sales", Kind.MONEY, "Amazon's. Null likewise."),
        _CURRENCY,
        Column(
            "complete",
            Kind.FLAG,
            "Every account that feeds it is stored for the whole day, and has its rate.",
        ),
    ),
    totals=("spend", "ad_revenue", "attributed_sales"),
    checks=(),
    inputs=(SPEND.name, REVENUE.name, COVERAGE.name),
)
RESTATEMENTS = Table(
    "ads.restatements",
    "Every change in a stored total, of the source tables and of `ads.daily`.",
    (
        Column("date", Kind.DATE, "The day whose total changed."),
        _TABLE_NAME,
        _ACCOUNT,
        Column("metric", Kind.TEXT, "The column that is summed."),
        Column("currency", Kind.TEXT, "Of both values."),
        Column("old_value", Kind.MONEY, "Null if there was none."),
        Column("new_value", Kind.MONEY, "Null if there is none."),
        Column("changed_at", Kind.TIME, "When the new value was stored."),
        Column("old_origin", Kind.TEXT, "The archived file or the delivery."),
        Column("new_origin", Kind.TEXT, "The archived file or the delivery."),
        Column("was_partial", Kind.FLAG, "The old value was from before the day ended."),
    ),
    checks=(),
    inputs=(DAILY.name,),
)
TABLES = (FX_RATES, SPEND, REVENUE, COVERAGE, DAILY, RESTATEMENTS)
