"""The books kept by hand: the sandbox's own totals and rates, in exact fractions and with no SQL."""

import re
from datetime import UTC, date, datetime, timedelta
from fractions import Fraction
from pathlib import Path

from ad_assets_tests.site import ago

TUESDAY_EVENING = datetime(2026, 11, 17, 18, tzinfo=UTC)
FRIDAY, SATURDAY, SUNDAY = (date(2026, 11, day) for day in (13, 14, 15))
CAMPAIGNS = {"reports": ["sp_campaigns", "sb_campaigns", "sd_campaigns"], "snapshots": []}
DIRHAMS_PER_DOLLAR = "3.6725"
MANUAL = (Path(__file__).parents[2] / "docs" / "finance.md").read_text("utf-8")
QUERIES = re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL)
HALF_A_CENT = Fraction(1, 200)


def start(site, *sources, days=4, **changes):
    """Syncs the sources and the models. AppsFlyer carries Amazon DSP's cost. Returns the models' warnings."""
    if "amazon" in sources:
        changes = {"amazon": CAMPAIGNS} | changes
    site.configure(*sources, days=days, **changes)
    if "appsflyer" in site.settings:
        site.sandbox.deliver(ago(0), amazon=True)
    return catch_up(site)


def catch_up(site):
    site.fetch()
    return site.fetch("ads")


def keep_in_a_file(site, *lines, name="fees"):
    """Settings for a table of spend with these lines of date, amount and currency."""
    (site.folder / "fees.csv").write_text("\n".join(["Day,Fee,Currency", *lines]))
    columns = {"date": "Day", "amount": "Fee", "currency": "Currency"}
    return {name: {"path": "fees.csv", "kind": "spend", "columns": columns, "decimal_mark": "."}}


def write_rates(site, *lines):
    (site.folder / "rates.csv").write_text("\n".join(["date,base,quote,rate", *lines]))


def per_euro(sandbox, currency, day):
    if currency == "AED":
        return per_euro(sandbox, "USD", day) * Fraction(DIRHAMS_PER_DOLLAR)
    published = (sandbox.rate(currency, day - timedelta(days=back)) for back in range(8))
    return 1 if currency == "EUR" else Fraction(next(filter(None, published)))


def converted(site, totals, column, day):
    wanted = site.settings.get("currency", "USD")
    rate = per_euro(site.sandbox, wanted, day) / per_euro(site.sandbox, totals.currency, day)
    return Fraction(totals.sums[column]) * rate


def expected(site, day, profile=None):
    """The day's three totals. One that no source feeds is None."""
    sandbox, settings = site.sandbox, site.settings

    def total(table, column):
        truth = sandbox.truth(table, day)
        return sum(converted(site, truth[account], column, day) for account in truth if profile in (None, account))

    amazon = [f"amazon.{report}" for report in settings.get("amazon", {}).get("reports", [])]
    spend = [total(table, "cost") for table in amazon]
    if "appsflyer" in settings:
        spend.append(total("appsflyer.cost_channel", "cost"))
    return {
        "spend": sum(spend) if spend else None,
        "ad_revenue": total("adx.revenue", "revenue") if "adx" in settings else None,
        "attributed_sales": sum(total(table, "sales") for table in amazon) if amazon else None,
    }


def same_cents(found, wanted):
    return found is wanted if None in (found, wanted) else abs(Fraction(found) - wanted) < HALF_A_CENT


def daily(site):
    return {date.fromisoformat(row["date"]): row for row in site.sql("FROM ads.daily")}


def assert_balanced(site):
    rows = daily(site)
    for day in site.past_days:
        assert (rows[day]["complete"], rows[day]["currency"]) == (True, site.settings.get("currency", "USD"))
        for column, amount in expected(site, day).items():
            assert same_cents(rows[day][column], amount), (day, column, rows[day][column], amount and float(amount))
