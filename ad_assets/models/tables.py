"""The declarations. Each table's rows come from the SQL file of its name."""

from ad_assets.lake.table import Column, ColumnType, Table

AMAZON_CAMPAIGNS = ("amazon.sp_campaigns", "amazon.sb_campaigns", "amazon.sd_campaigns")
APPSFLYER_REPORT = "appsflyer.report"
"""Stands for the one report that the settings choose."""

_DATE = Column("date", ColumnType.DATE, "The day, in each source's own time zone.")
_CURRENCY = Column("currency", ColumnType.TEXT, "The reporting currency.")
_ORIGINAL_CURRENCY = Column("original_currency", ColumnType.TEXT, "The source's currency.")
_IMPRESSIONS = Column("impressions", ColumnType.COUNT, "As the source counts them.")
_CLICKS = Column("clicks", ColumnType.COUNT, "As the source counts them.")
_TABLE_NAME = Column("table_name", ColumnType.TEXT, "Such as `adx.revenue`.")
_ACCOUNT = Column("account_id", ColumnType.TEXT, "The network or profile. Empty for a table without accounts.")
_NULL_WITHOUT_RATE = "Null if a rate is missing."

FX_RATES = Table(
    "ads.fx_rates",
    "The rate in use for each currency that has money on the day: the latest on it or up to a week before.",
    (
        _DATE,
        Column("base", ColumnType.TEXT, "The source's currency."),
        Column("quote", ColumnType.TEXT, "The reporting currency."),
        Column("rate", ColumnType.RATIO, "Units of `quote` for one of `base`. Null if none is known."),
        Column("rate_date", ColumnType.DATE, "The day of the oldest quotation that went into it."),
        Column("origin", ColumnType.TEXT, "The entries of `fx_rates` that went into it."),
    ),
    checks=(),
    inputs=("adx.revenue", APPSFLYER_REPORT, *AMAZON_CAMPAIGNS),
)
SPEND = Table(
    "ads.spend",
    "All advertising spend by campaign, counted once.",
    (
        _DATE,
        Column("source", ColumnType.TEXT, "`appsflyer` or `amazon`."),
        Column("account_id", ColumnType.TEXT, "AppsFlyer's app or Amazon's profile."),
        Column("network", ColumnType.TEXT, "AppsFlyer's media source, or `amazon`."),
        Column("campaign_id", ColumnType.TEXT, "Null where the network gives none."),
        Column("campaign_name", ColumnType.TEXT, "As of the latest answer for the day."),
        _IMPRESSIONS,
        _CLICKS,
        Column("installs", ColumnType.COUNT, "AppsFlyer only."),
        Column("sales", ColumnType.MONEY, f"Amazon only, as in its console. {_NULL_WITHOUT_RATE}"),
        Column("spend", ColumnType.MONEY, _NULL_WITHOUT_RATE),
        _CURRENCY,
        Column("original_sales", ColumnType.MONEY, "In `original_currency`."),
        Column("original_spend", ColumnType.MONEY, "In `original_currency`."),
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
        Column("network_code", ColumnType.TEXT, "The Ad Manager network."),
        Column("site", ColumnType.TEXT, "The domain."),
        _IMPRESSIONS,
        _CLICKS,
        Column("revenue", ColumnType.MONEY, _NULL_WITHOUT_RATE),
        _CURRENCY,
        Column("original_revenue", ColumnType.MONEY, "In `original_currency`."),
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
        Column("state", ColumnType.TEXT, "As `ad-assets status` names it. Only `stored` is a whole day."),
        Column("rows", ColumnType.COUNT, "Null if nothing is stored."),
        Column("fetched_at", ColumnType.TIME, "When the answer that last changed the rows was stored."),
        Column("first_stored_at", ColumnType.TIME, "When the first answer was stored."),
        Column("settled", ColumnType.FLAG, "The vendor will not restate it."),
    ),
    checks=(),
    inputs=FX_RATES.inputs,
)
DAILY = Table(
    "ads.daily",
    "One row a day.",
    (
        _DATE,
        Column("spend", ColumnType.MONEY, "Null if a rate is missing, or nothing is stored."),
        Column("ad_revenue", ColumnType.MONEY, "AdX's estimate. Null likewise."),
        Column("attributed_sales", ColumnType.MONEY, "Amazon's. Null likewise."),
        _CURRENCY,
        Column(
            "complete",
            ColumnType.FLAG,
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
        Column("date", ColumnType.DATE, "The day whose total changed."),
        _TABLE_NAME,
        _ACCOUNT,
        Column("metric", ColumnType.TEXT, "The column that is summed."),
        Column("currency", ColumnType.TEXT, "Of both values."),
        Column("old_value", ColumnType.MONEY, "Null if there was none."),
        Column("new_value", ColumnType.MONEY, "Null if there is none."),
        Column("changed_at", ColumnType.TIME, "When the new value was stored."),
        Column("old_origin", ColumnType.TEXT, "The archived file or the delivery."),
        Column("new_origin", ColumnType.TEXT, "The archived file or the delivery."),
        Column("was_partial", ColumnType.FLAG, "The old value was from before the day ended."),
    ),
    checks=(),
    inputs=(DAILY.name,),
)
TABLES = (FX_RATES, SPEND, REVENUE, COVERAGE, DAILY, RESTATEMENTS)
