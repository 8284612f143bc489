from datetime import date
from decimal import Decimal
from fractions import Fraction
from itertools import combinations

import pytest

from ad_assets_tests.models.books import (
    DIRHAMS_PER_DOLLAR,
    FRIDAY,
    SATURDAY,
    SUNDAY,
    assert_balanced,
    catch_up,
    daily,
    expected,
    same_cents,
    start,
    write_rates,
)
from ad_assets_tests.site import ONE_REPORT, SOURCES, ago

SUBSETS = [subset for size in (1, 2, 3) for subset in combinations(SOURCES, size)]


@pytest.mark.parametrize("sources", SUBSETS, ids="+".join)
def test_any_subset_of_sources_matches_the_books_to_the_cent(site, sources):
    assert start(site, *sources) == ""
    assert_balanced(site)
    assert not daily(site)[ago(0)]["complete"]
    spend = site.value(f"SELECT sum(spend) FROM ads.spend WHERE date = '{SATURDAY}'")
    revenue = site.value(f"SELECT sum(revenue) FROM ads.revenue WHERE date = '{SATURDAY}'")
    books = expected(site, SATURDAY)
    assert same_cents(spend, books["spend"]) and same_cents(revenue, books["ad_revenue"])


@pytest.mark.parametrize("report", ["cost_geo", "cost_summary"])
def test_another_appsflyer_report_gives_the_same_spend(site, report):
    start(site, appsflyer={"spend_report": report})
    assert_balanced(site)


def test_amazons_finer_reports_add_nothing_to_spend(site):
    start(site, amazon={"reports": ["sp_campaigns", "sp_ad_groups", "sp_placements"], "snapshots": []})
    site.settings["amazon"] |= ONE_REPORT  # for the books alone
    assert_balanced(site)


def test_amazons_cost_comes_from_appsflyer_only_until_its_own_is_stored(site):
    site.configure("appsflyer", days=4, amazon=ONE_REPORT).sandbox.deliver(ago(0), amazon=True)
    site.fetch("appsflyer")
    site.fetch("ads")
    networks = "SELECT DISTINCT network FROM ads.spend WHERE network LIKE 'amazon%'"
    assert site.value(networks) == "amazondsp_int"
    assert not any(row["complete"] for row in daily(site).values())
    catch_up(site)
    assert site.value(networks) == "amazon"
    assert_balanced(site)


def test_originals_stay_beside_converted_amounts(site):
    start(site, amazon=ONE_REPORT)
    rows = site.sql(
        "SELECT account_id, original_currency, sum(original_spend) AS cost, sum(clicks) AS clicks "
        f"FROM ads.spend WHERE date = '{FRIDAY}' GROUP BY ALL"
    )
    assert {tuple(row.values()) for row in rows} == {
        (profile, totals.currency, totals.sums["cost"], totals.sums["clicks"])
        for profile, totals in site.sandbox.truth("amazon.sp_campaigns", FRIDAY).items()
    }


def test_a_weekend_takes_fridays_cross_rate(site):
    start(site, amazon=ONE_REPORT)
    (row,) = site.sql(f"FROM ads.fx_rates WHERE date = '{SUNDAY}' AND base = 'JPY'")
    assert (row["quote"], row["rate_date"], row["origin"]) == ("USD", str(FRIDAY), "ecb")
    cross = site.sandbox.rate("USD", FRIDAY) / site.sandbox.rate("JPY", FRIDAY)
    assert float(row["rate"]) == pytest.approx(float(cross), rel=1e-12)


def test_a_missing_rate_is_a_gap_until_the_users_file_carries_dirhams_into_pounds(site):
    dubai = site.sandbox.world.add_profile("AE")
    assert "No rate from AED to GBP" in start(site, "adx", amazon=ONE_REPORT, currency="GBP")
    row = daily(site)[SATURDAY]
    assert (row["spend"], row["attributed_sales"], row["complete"]) == (None, None, False)
    assert same_cents(row["ad_revenue"], expected(site, SATURDAY)["ad_revenue"])
    unconverted = "SELECT DISTINCT account_id FROM ads.spend WHERE spend IS NULL AND original_spend > 0"
    assert site.value(unconverted) == dubai.id

    write_rates(site, f"{ago(5)},USD,AED,{DIRHAMS_PER_DOLLAR}")
    assert site.change(fx_rates=["rates.csv", "ecb"]).fetch("ads") == ""
    assert_balanced(site)


def test_the_first_origin_wins_and_a_changed_rate_recomputes_its_days(site):
    def euros_at(day):
        spend = "SELECT sum(revenue) / sum(original_revenue) FROM ads.revenue WHERE original_currency = 'EUR'"
        return round(site.value(f"{spend} AND date = '{day}'"), 6)

    write_rates(site, f"{SATURDAY},EUR,USD,2.0")
    start(site, "adx", fx_rates=["ecb", "rates.csv"])
    assert_balanced(site)
    bank = site.sandbox.rate("USD", FRIDAY)
    site.change(fx_rates=["rates.csv", "ecb"]).fetch("ads")
    assert (euros_at(FRIDAY), euros_at(SUNDAY)) == (bank, 2)
    write_rates(site, f"{SATURDAY},EUR,USD,2.5")
    site.fetch("ads")
    assert (euros_at(FRIDAY), euros_at(SUNDAY)) == (bank, Decimal("2.5"))


def test_a_rate_serves_a_week_and_no_longer(site):
    write_rates(site, f"{date(2026, 11, 7)},EUR,USD,1.25")
    assert "No rate from EUR to USD" in start(site, "adx", fx_rates=["rates.csv"])
    rows = daily(site)
    truth = site.sandbox.truth("adx.revenue", SATURDAY).values()
    dollars = sum(Fraction(t.sums["revenue"]) * (Fraction(5, 4) if t.currency == "EUR" else 1) for t in truth)
    assert same_cents(rows[SATURDAY]["ad_revenue"], dollars)
    assert rows[SUNDAY]["ad_revenue"] is None
    assert not site.sandbox.calls("ecb")


def test_a_changed_reporting_currency_recomputes_everything(site):
    start(site, "adx", amazon=ONE_REPORT)
    site.change(currency="JPY").fetch("ads")
    assert_balanced(site)


def test_while_the_bank_is_down_foreign_amounts_are_null_and_then_they_heal(site):
    site.sandbox.inject("ecb", status=503)
    assert "The ECB's rates cannot be fetched" in start(site, "adx")
    assert {(row["ad_revenue"], row["complete"]) for row in daily(site).values()} == {(None, False)}
    site.sandbox.faults.clear()
    assert site.fetch("ads") == ""
    assert_balanced(site)
