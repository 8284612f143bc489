from fractions import Fraction

from ad_assets.models.tables import DAILY
from ad_assets_tests.models.books import (
    FRIDAY,
    SATURDAY,
    assert_balanced,
    catch_up,
    daily,
    expected,
    keep_in_a_file,
    per_euro,
    same_cents,
    start,
)
from ad_assets_tests.site import ONE_REPORT, ago


def test_coverage_has_each_accounts_state_and_rows_and_a_refused_product_is_no_gap(site):
    start(site, "amazon")
    rows = site.sql(f"FROM ads.coverage WHERE date = '{FRIDAY}' AND table_name = 'amazon.sb_campaigns'")
    truth = site.sandbox.truth("amazon.sb_campaigns", FRIDAY)
    assert {row["account_id"]: (row["state"], row["rows"], row["settled"]) for row in rows} == {
        profile.id: ("stored", truth[profile.id].rows, False) if profile.id in truth else ("unavailable", None, False)
        for profile in site.sandbox.world.profiles
    }
    assert len(truth) < len(rows) and daily(site)[FRIDAY]["complete"]


def test_a_failed_account_leaves_its_days_incomplete_until_it_is_fetched(site):
    failing = site.sandbox.world.profiles[1].id
    site.sandbox.inject("amazon.v3.create", account=failing, effect="fail")
    site.configure(days=4, amazon=ONE_REPORT).fetch(fails=True)
    site.fetch("ads")
    row = daily(site)[FRIDAY]
    assert (row["complete"], row["waiting_for"]) == (False, f"Amazon {failing} (failed)")
    others = {("amazon", profile.id) for profile in site.sandbox.world.profiles if profile.id != failing}
    (theirs,) = site.project.models.compute(DAILY, [FRIDAY], others, "EUR").to_pylist()
    assert (theirs["complete"], theirs["waiting_for"]) == (True, None)
    assert same_cents(theirs["spend"], Fraction(row["spend"]) / per_euro(site.sandbox, "USD", FRIDAY))
    assert site.value("SELECT account_id FROM ads.accounts WHERE state = 'failed'") == failing
    assert failing in site.value(f"SELECT reason FROM ads.coverage WHERE state = 'failed' AND date = '{FRIDAY}'")
    assert same_cents(row["spend"], expected(site, FRIDAY)["spend"] - expected(site, FRIDAY, failing)["spend"])
    assert site.value("SELECT DISTINCT account_id FROM ads.coverage WHERE state = 'failed'") == failing
    site.sandbox.faults.clear()
    catch_up(site)
    assert_balanced(site)


def test_a_day_that_appsflyer_never_delivered_is_null_and_not_free(site):
    start(site, "adx", "appsflyer", days=8)
    rows = daily(site)
    assert (rows[ago(7)]["spend"], rows[ago(7)]["complete"], rows[ago(6)]["complete"]) == (None, False, True)
    assert same_cents(rows[ago(7)]["ad_revenue"], expected(site, ago(7))["ad_revenue"])


def test_a_day_without_activity_is_complete_and_zero(site):
    start(site, files=keep_in_a_file(site, f"{SATURDAY},5,USD"))
    row = daily(site)[FRIDAY]
    assert (row["spend"], row["attributed_sales"], row["complete"]) == (0, None, True)


def test_daily_is_incomplete_while_the_tables_under_it_lag(site):
    site.configure("appsflyer", days=4).sandbox.deliver(ago(0))
    site.fetch()
    site.fetch("ads.coverage", "ads.daily")
    assert {(row["spend"], row["complete"]) for row in daily(site).values()} == {(None, False)}
    site.fetch("ads")
    assert_balanced(site)

    site.sandbox.deliver(ago(0), 2)
    site.fetch()
    site.fetch("ads.coverage", "ads.daily")
    assert not any(row["complete"] for row in daily(site).values())
    assert daily(site)[FRIDAY]["waiting_for"] == "ads.spend (due)"
    site.fetch("ads")
    assert_balanced(site)


def test_a_damaged_source_file_stops_only_its_own_day(site):
    site.configure("adx", days=4).fetch()
    (site.lake / f"tables/adx/revenue/date={FRIDAY}/data.parquet").write_bytes(b"not Parquet")
    assert "damaged" in site.fetch("ads", fails=True)
    rows = daily(site)
    assert (rows[FRIDAY]["ad_revenue"], rows[FRIDAY]["complete"], rows[SATURDAY]["complete"]) == (None, False, True)
    assert same_cents(rows[SATURDAY]["ad_revenue"], expected(site, SATURDAY)["ad_revenue"])
