import re
from datetime import date
from decimal import Decimal
from fractions import Fraction
from itertools import combinations

import pytest

from ad_assets.models.rates import PEGS
from ad_assets.sandbox import World
from ad_assets_tests.models.books import (
    FRIDAY,
    MANUAL,
    SATURDAY,
    SUNDAY,
    assert_balanced,
    catch_up,
    daily,
    expected,
    keep_in_a_file,
    same_cents,
    start,
    write_rates,
)
from ad_assets_tests.site import ONE_REPORT, SOURCES, ago
from ad_assets_tests.sources.appsflyer.deliveries import deliver, row

SUBSETS = [subset for size in (1, 3) for subset in combinations(SOURCES, size)]


@pytest.mark.parametrize("sources", SUBSETS, ids="+".join)
def test_each_source_alone_and_all_together_match_the_books_to_the_cent(site, sources):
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


@pytest.mark.parametrize("world", [World(networks=1, profiles=1)])
def test_appsflyers_copy_of_amazons_cost_is_left_out_only_where_amazon_holds_that_money(site, tmp_path):
    def deliver_copies(number, **costs):
        rows = [row(FRIDAY, float(cost), media_source=name, installs=7) for name, cost in costs.items()]
        deliver(tmp_path / "deliveries", ago(0), number, rows, report="channel")

    def friday():
        catch_up(site)
        return daily(site)[FRIDAY]["spend"], daily(site)[FRIDAY]["left_out"]

    advertiser, profile = site.sandbox.world.add_advertiser("US").id, site.sandbox.world.profiles[0].id
    sponsored = site.sandbox.truth("amazon.sp_campaigns", FRIDAY)[profile].sums["cost"]
    dsp = site.sandbox.truth("amazon.dsp_campaigns", FRIDAY)[advertiser].sums["cost"]
    deliver_copies(1, AmazonDSP_int=dsp, amazon=sponsored, other=10)
    site.configure(days=4, amazon=ONE_REPORT, appsflyer={"source": str(tmp_path / "deliveries")})
    assert friday() == (sponsored + dsp + 10, sponsored)

    site.change(amazon={"reports": ["sp_campaigns", "dsp_campaigns"]})
    assert friday() == (sponsored + dsp + 10, sponsored + dsp)
    assert site.value("SELECT sum(installs) FROM ads.spend") == 21

    site.change(clients={"one": {"appsflyer": ["id1"], "amazon": [profile]}, "two": {"amazon": [advertiser]}})
    assert friday() == (sponsored + 2 * dsp + 10, sponsored)


@pytest.mark.parametrize("held", [500, 490, 940])
def test_a_copy_that_is_clearly_larger_waits_for_a_setting(site, tmp_path, world, held):
    def friday(**appsflyer):
        catch_up(site.change(appsflyer=appsflyer))
        return tuple(daily(site)[FRIDAY][name] for name in ("spend", "left_out", "unmatched", "complete"))

    for profile in world.profiles:
        world.events.play(profile.id, {FRIDAY: (held, 400)} if profile is world.profiles[0] else {})
    deliver(tmp_path / "deliveries", ago(0), 1, [row(FRIDAY, 1000.0, media_source="amazon")], report="channel")
    site.configure(days=4, amazon=ONE_REPORT, appsflyer={"source": str(tmp_path / "deliveries")})

    assert friday() == (held, 1000, 1000 - held, False)
    assert not site.value(f"SELECT bool_or(complete) FROM ads.profit WHERE date = '{FRIDAY}'")
    assert f"{1000 - held}.00 USD more" in site.cli("status", "--check", "ads", status=1).stdout
    assert friday(amazon_cost="amazon") == (held, 1000, None, True)
    assert friday(amazon_cost="appsflyer") == (1000, held, None, True)
    assert friday(amazon_media_sources=[]) == (1000 + held, 0, None, True)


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
    (found,) = site.sql(f"FROM ads.fx_rates WHERE date = '{SUNDAY}' AND base = 'JPY'")
    assert (found["quote"], found["rate_date"], found["origin"]) == ("USD", str(FRIDAY), "ecb")
    cross = site.sandbox.rate("USD", FRIDAY) / site.sandbox.rate("JPY", FRIDAY)
    assert float(found["rate"]) == pytest.approx(float(cross), rel=1e-12)


def test_a_pegged_currency_needs_no_file(site):
    site.sandbox.world.add_profile("AE")
    assert start(site, amazon=ONE_REPORT, currency="GBP") == ""
    assert_balanced(site)
    assert site.value("SELECT DISTINCT origin FROM ads.fx_rates WHERE base = 'AED'") == "ecb, peg"


def test_the_manual_has_each_peg():
    for since, base, quote, rate in PEGS:
        code = quote if base in ("USD", "EUR") else base
        assert re.search(rf"\| [A-Z, ]*{code}[A-Z, ]* \| {rate} .* \| {since} \|", MANUAL)


def test_a_missing_rate_is_a_gap_that_needs_attention_until_the_users_file_has_it(site):
    fees = keep_in_a_file(site, f"{SATURDAY},500,EGP", f"{SATURDAY},10,GBP", f"{SUNDAY},0,KES")
    gap = f"No rate from EGP to GBP for {SATURDAY}"
    assert start(site, files=fees, currency="GBP").startswith(gap)
    rows = daily(site)
    assert (rows[SATURDAY]["spend"], rows[SATURDAY]["waiting_for"]) == (None, "a rate from EGP to GBP")
    assert (rows[SATURDAY]["complete"], rows[SUNDAY]["complete"]) == (False, True)
    assert site.value("SELECT original_spend FROM ads.spend WHERE spend IS NULL") == 500
    said = site.cli("status", "--check", status=1).stdout
    assert gap in said and "KES" not in said
    assert "No rate from EGP to GBP" in site.cli("doctor", status=1).stdout

    write_rates(site, f"{ago(5)},USD,EGP,50.0")
    assert site.change(fx_rates=["rates.csv", "ecb"]).fetch("ads") == ""
    pounds = 10 + 10 * Fraction(site.sandbox.rate("GBP", FRIDAY)) / Fraction(site.sandbox.rate("USD", FRIDAY))
    assert same_cents(daily(site)[SATURDAY]["spend"], pounds)
    site.cli("status", "--check")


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
