"""The columns of the `ads.*` tables."""

from ad_assets.lake.table import Check, Column, ColumnType, Table

TEXT, COUNT, MONEY, FLAG = ColumnType.TEXT, ColumnType.COUNT, ColumnType.MONEY, ColumnType.FLAG

_NULL_WITHOUT_RATE = "Null if a rate is missing."
_DATE = Column("date", ColumnType.DATE, "The day, in each source's own time zone.")
_SOURCE = Column("source", TEXT, "The source's name, as in the settings.")
_ACCOUNT_ID = Column("account_id", TEXT, "The source's id for the profile, network or app.")
_ACCOUNT_NAME = Column("account_name", TEXT, "Its latest name, if the source gives one.")
_CLIENT = Column("client", TEXT, "The `[clients.NAME]` that lists the account, if any.")
_CAMPAIGN = (
    Column("campaign_id", TEXT, "Null where the network gives none."),
    Column("campaign_name", TEXT, "As of the latest answer for the day."),
)
_AD_PRODUCT = Column("ad_product", TEXT, "Such as `SPONSORED_PRODUCTS`. Null for a source that has none.")
_PORTFOLIO = Column("portfolio", TEXT, "The name of the campaign's portfolio in the nearest snapshot.")
_TRAFFIC = (
    Column("impressions", COUNT, "As the source counts them."),
    Column("clicks", COUNT, "As the source counts them."),
)
_ORDERS = Column("orders", COUNT, "Attributed, as in the vendor's console. Null for a source that has none.")
_CURRENCY = Column("currency", TEXT, "The reporting currency.")
_ORIGINAL_CURRENCY = Column("original_currency", TEXT, "The source's currency.")
_SPEND_AND_SALES = (
    Column("sales", MONEY, f"Attributed, as in the vendor's console, if it has any. {_NULL_WITHOUT_RATE}"),
    Column("spend", MONEY, _NULL_WITHOUT_RATE),
    _CURRENCY,
    Column("original_sales", MONEY, "In `original_currency`."),
    Column("original_spend", MONEY, "In `original_currency`."),
    _ORIGINAL_CURRENCY,
)
_LEFT_OUT = Column("left_out", MONEY, "Cost that is not in `spend`, because another source has the same money.")
_TABLE_NAME = Column("table_name", TEXT, "The source table.")
_LEDGER_ACCOUNT = Column("account_id", TEXT, "The network or profile. Empty for a table without accounts.")


def _table(
    name: str, description: str, *columns: Column, totals: tuple[str, ...] = (), checks: tuple[Check, ...] = ()
) -> Table:
    currency = _ORIGINAL_CURRENCY if _ORIGINAL_CURRENCY in columns else _CURRENCY
    return Table(f"ads.{name}", description, columns, totals=totals, currency=currency.name, checks=checks)


def _breakdown(name: str, subject: str, *columns: Column) -> Table:
    return _table(
        name,
        f"Spend and sales by {subject}. What is not broken down is a row of its own, in which `{columns[0].name}` is "
        "null, so the table adds up to the rows of `ads.spend` that have an `ad_product`.",
        *(_DATE, _CLIENT, _SOURCE, _ACCOUNT_ID, _ACCOUNT_NAME, _AD_PRODUCT, _PORTFOLIO, *_CAMPAIGN),
        Column("ad_group_id", TEXT, "The vendor's id for the ad group."),
        Column("ad_group_name", TEXT, "As of the latest answer for the day."),
        *(*columns, *_TRAFFIC, _ORDERS, *_SPEND_AND_SALES),
    )


FX_RATES = _table(
    "fx_rates",
    "The rate in use for each currency that has money on the day: the latest on it or up to a week before.",
    _DATE,
    Column("base", TEXT, "The source's currency."),
    Column("quote", TEXT, "The reporting currency."),
    Column("rate", ColumnType.RATIO, "Units of `quote` for one of `base`. Null if none is known."),
    Column("rate_date", ColumnType.DATE, "The day of the oldest quotation that went into it."),
    Column("origin", TEXT, "The entries of `fx_rates` that went into it, and `peg` for a built-in one."),
)
SPEND = _table(
    "spend",
    "All advertising spend by campaign, counted once.",
    *(_DATE, _SOURCE, _ACCOUNT_ID),
    Column("network", TEXT, "The media source, or else the source's name."),
    *(*_CAMPAIGN, *_TRAFFIC),
    Column("installs", COUNT, "Null for a source that has none."),
    *(*_SPEND_AND_SALES, _CLIENT, _ACCOUNT_NAME, _AD_PRODUCT, _PORTFOLIO, _ORDERS, _LEFT_OUT),
    Column("original_left_out", MONEY, "In `original_currency`."),
    Column("original_unmatched", MONEY, "The part of that which the other source lacks, until a setting settles it."),
    totals=("original_spend",),
)
REVENUE = _table(
    "revenue",
    "Advertising revenue by account and site.",
    _DATE,
    Column("network_code", TEXT, "The same as `account_id`."),
    Column("site", TEXT, "The domain."),
    *_TRAFFIC,
    Column("revenue", MONEY, _NULL_WITHOUT_RATE),
    _CURRENCY,
    Column("original_revenue", MONEY, "In `original_currency`."),
    *(_ORIGINAL_CURRENCY, _SOURCE, _ACCOUNT_ID, _ACCOUNT_NAME, _CLIENT),
    totals=("original_revenue",),
)
COVERAGE = _table(
    "coverage",
    "What is stored and what is not, for every source table, day and account.",
    *(_DATE, _TABLE_NAME, _LEDGER_ACCOUNT),
    Column("state", TEXT, "As `ad-assets status` names it."),
    Column("rows", COUNT, "Null if nothing is stored."),
    Column("fetched_at", ColumnType.TIME, "When the vendor last answered, whether or not that changed the rows."),
    Column("first_stored_at", ColumnType.TIME, "When the first answer was stored."),
    Column("settled", FLAG, "The vendor will not restate it."),
    _SOURCE,
    Column("complete", FLAG, "Nothing is waited for."),
    Column("reason", TEXT, "Why it has that state, in words. Null for `stored`."),
)
_DAYS_TOTALS = (
    Column("spend", MONEY, "Null if a rate is missing, or nothing is stored."),
    Column("ad_revenue", MONEY, "The sum of `ads.revenue`. Null likewise."),
    Column("attributed_sales", MONEY, "The sum of `sales` in `ads.spend`. Null likewise."),
)
_COMPLETENESS = (
    Column("complete", FLAG, "Every account that feeds it is complete in `ads.coverage`, and has its rate."),
    Column("waiting_for", TEXT, "What an incomplete day waits for, in words."),
    _LEFT_OUT,
    Column("unmatched", MONEY, "The part of `left_out` that the other source lacks. The day is not complete with any."),
)
_CLIENTS_NAME = Column("client", TEXT, "The NAME of its `[clients.NAME]`.")
_CLIENTS_CURRENCY = Column("currency", TEXT, "The client's, or else the reporting currency.")
DAILY = _table(
    "daily",
    "Each day's spend, revenue and attributed sales in one currency, and whether they are complete.",
    *(_DATE, *_DAYS_TOTALS, _CURRENCY, *_COMPLETENESS),
    totals=("spend", "ad_revenue", "attributed_sales"),
    checks=(Check.COMPLETE,),
)
CLIENT_DAILY = _table(
    "client_daily",
    "`ads.daily` for each client's accounts alone, in its own currency.",
    *(_DATE, _CLIENTS_NAME, *_DAYS_TOTALS, _CLIENTS_CURRENCY, *_COMPLETENESS),
    Column("finished", FLAG, "The whole day's spend is stored and has its rates, though a re-read may have failed."),
    Column("monthly_budget", MONEY, "The budget of the day's whole month, if any. Not to be summed."),
)
PACING = _table(
    "pacing",
    "How each client's spend stands against its budget, month by month. Only finished days count.",
    _CLIENTS_NAME,
    Column("month", TEXT, "Such as `2027-01`."),
    Column("budget", MONEY, "Null if the month has none."),
    Column("spend", MONEY, "On the finished days."),
    Column("projected_spend", MONEY, "For the whole month, at the recent pace. Null until five days are finished."),
    Column("daily_allowance", MONEY, "What each day after the last finished one may cost, if the budget is to hold."),
    _CLIENTS_CURRENCY,
    Column("finished_days", COUNT, "The month's days that are `finished` in `ads.client_daily`."),
    Column("unfinished_days", COUNT, "All its other days. If a past month has any, its `spend` is too low."),
    Column("last_finished_day", ColumnType.DATE, "Null if there is none."),
)
RESTATEMENTS = _table(
    "restatements",
    "Every change in a stored total, of the source tables and of `ads.daily`.",
    Column("date", ColumnType.DATE, "The day whose total changed."),
    *(_TABLE_NAME, _LEDGER_ACCOUNT),
    Column("metric", TEXT, "The column that is summed."),
    Column("currency", TEXT, "Of both values."),
    Column("old_value", MONEY, "Null if there was none."),
    Column("new_value", MONEY, "Null if there is none."),
    Column("changed_at", ColumnType.TIME, "When the new value was stored."),
    Column("old_origin", TEXT, "The archived file or the delivery."),
    Column("new_origin", TEXT, "The archived file or the delivery."),
    Column("was_partial", FLAG, "The old value was from before the day ended. In `ads.daily`: it never was complete."),
)
ACCOUNTS = _table(
    "accounts",
    "Each account of each source, as it stands.",
    *(_SOURCE, _ACCOUNT_ID, _ACCOUNT_NAME),
    Column("country", TEXT, "Two letters, as in ISO 3166."),
    Column("currency", TEXT, "The account's own."),
    Column("time_zone", TEXT, "The zone of its days."),
    _CLIENT,
    Column("state", TEXT, "The worst state of its money that needs attention. Otherwise `stored`, or `ended`."),
)
PROFIT = _table(
    "profit",
    "Revenue less spend by app and country. Both sides add up to `ads.daily`.",
    _DATE,
    Column("app", TEXT, "The name of its `[apps.NAME]`, or else its own id, site or account."),
    Column("country", TEXT, "Two letters, as in ISO 3166. Null for what is not broken down."),
    *(Column(name, MONEY, _NULL_WITHOUT_RATE) for name in ("revenue", "spend", "profit")),
    _CURRENCY,
    Column("installs", COUNT, "Those that came with `spend`."),
    Column("impressions", COUNT, "Those that earned `revenue`."),
    Column("complete", FLAG, "The day is complete in `ads.daily`, and so are the reports by app and country."),
)
CHANGES = _table(
    "changes",
    "What differs between an account's snapshot and its last one.",
    Column("date", ColumnType.DATE, "The day of the snapshot that shows the change."),
    Column("previous_date", ColumnType.DATE, "The day of the one before it."),
    *(_CLIENT, _SOURCE, _ACCOUNT_ID, _ACCOUNT_NAME),
    Column("entity", TEXT, "Such as `campaign` or `target`."),
    Column("entity_id", TEXT, "The vendor's id for it."),
    Column("name", TEXT, "Its name, keyword or product."),
    Column("campaign_id", TEXT, "The campaign that it belongs to."),
    Column("change", TEXT, "`added`, `removed` or `changed`."),
    Column("field", TEXT, "The snapshot's column that has changed."),
    Column("old_value", TEXT, "Money is in the account's currency."),
    Column("new_value", TEXT, "Likewise."),
)
_TARGET = (
    Column("target", TEXT, "The keyword, or the expression of another target."),
    Column("target_id", TEXT, "The vendor's id for it."),
    Column("match_type", TEXT, "Such as `EXACT`."),
)
PRODUCTS = _breakdown(
    "products",
    "advertised product",
    Column("asin", TEXT, "The advertised product."),
    Column("sku", TEXT, "The seller's own code for it."),
)
TARGETS = _breakdown("targets", "keyword or other target", *_TARGET)
SEARCH_TERMS = _breakdown(
    "search_terms", "search term", Column("search_term", TEXT, "What the shopper searched for."), *_TARGET
)
