import json
import signal
from collections import Counter
from datetime import date

import pytest

from ad_assets.days import CURRENT, between, today
from ad_assets.engine.states import State
from ad_assets.sandbox import World
from ad_assets_tests.servers import wait_until
from ad_assets_tests.site import MAIN_FIGURES, NOON, ONE_REPORT, ago
from ad_assets_tests.sources.amazon.worlds import add_rare_money

CAMPAIGNS = "amazon.sp_campaigns"


@pytest.fixture
def profiles(sandbox):
    return [profile.id for profile in sandbox.world.profiles]


def ranges(sandbox, profile):
    calls = [call for call in sandbox.calls("amazon.v3.create", 200) if call.account == profile]
    return sorted(
        (date.fromisoformat(call.body["startDate"]), date.fromisoformat(call.body["endDate"])) for call in calls
    )


def test_the_whole_catalogue_equals_the_truth(clock, site, sandbox):
    sandbox.behaviour.page_size = 2
    add_rare_money(sandbox.world)
    site.configure(amazon={"reports": ["all"]}, days=3).fetch()

    tables = site.project.groups["amazon"].tables
    assert len(tables) == 2 + 33 + 4
    for table in tables[1:]:
        # That report counts units after clicks alone, and the sandbox's console also after views.
        only = ("cost", "sales") if table.short_name == "sb_prompt_ad_extensions" else None
        site.assert_true(table.name, None if "attribution_days" in table.by_name else [today()], only=only)
    assert site.value("SELECT count(extra) FROM amazon.targets_snapshot") == 0


def test_the_default_is_22_reports_and_four_snapshots(site):
    assert len(site.configure("amazon").project.groups["amazon"].tables) == 2 + 22 + 4


def test_a_profile_of_two_logins_is_fetched_once_and_a_view_only_one_at_all(clock, site, sandbox, profiles):
    site.configure(amazon=ONE_REPORT).fetch()
    site.fetch()

    assert Counter(call.account for call in sandbox.calls("amazon.v3.create")) == dict.fromkeys(profiles, 1)
    levels = {row["profile_id"]: row["access_level"] for row in site.sql("FROM amazon.profiles")}
    assert levels == {profile.id: "view" if profile.view_only else "edit" for profile in sandbox.world.profiles}


def test_ids_stay_exact_and_console_figures_follow_the_kind_of_account(site, sandbox):
    site.configure(amazon=ONE_REPORT).fetch()

    known = {str(campaign.id) for profile in sandbox.world.profiles for campaign in profile.campaigns}
    stored = {row["campaign_id"] for row in site.sql(f"FROM {CAMPAIGNS}")}
    assert stored <= known
    assert max(map(int, stored)) > 2**53
    windows = {row["profile_id"]: row["attribution_days"] for row in site.sql(f"FROM {CAMPAIGNS}")}
    assert windows == {profile.id: 14 if profile.type == "vendor" else 7 for profile in sandbox.world.profiles}


def test_requests_keep_to_31_days_and_to_the_retention(clock, site, sandbox, profiles):
    site.configure(amazon={"reports": ["sb_campaigns"], "snapshots": [], "api": "v3"}, days=70).fetch()

    assert ranges(sandbox, profiles[0]) == [(ago(60), ago(30)), (ago(29), ago(0))]
    assert site.days_in("amazon.sb_campaigns", State.EXPIRED) == between(ago(70), ago(61))


def test_a_day_that_has_not_begun_for_a_profile_is_not_asked_for(clock, site, sandbox, profiles):
    clock.move_to(NOON.replace(hour=2))  # still yesterday in Los Angeles
    site.configure(amazon=ONE_REPORT).fetch(days=[ago(1), ago(0)])

    assert ranges(sandbox, profiles[0]) == [(ago(1), ago(1))]
    assert ranges(sandbox, profiles[2]) == [(ago(1), ago(0))]
    assert site.states(CAMPAIGNS)[ago(0), profiles[0]] is State.PENDING


def test_31_days_are_read_again_daily_and_the_lookback_on_mondays(clock, site, sandbox, profiles):
    site.configure(amazon=ONE_REPORT, days=70).fetch()
    for day, expected in [(14, [(30, 0)]), (18, [(60, 30), (29, 0)])]:
        clock.move_to(NOON.replace(day=day))
        sandbox.requests.clear()
        site.fetch()
        assert ranges(sandbox, profiles[0]) == [(ago(first), ago(last)) for first, last in expected]
    site.assert_true(CAMPAIGNS)


def test_a_product_that_a_profile_may_not_use_is_no_failure_and_is_tried_again_later(clock, site, sandbox, profiles):
    site.configure(amazon={"reports": ["sb_campaigns", "sd_campaigns"], "snapshots": []}).fetch()
    asked = len(sandbox.calls("amazon.v3.create"))
    site.fetch()
    assert len(sandbox.calls("amazon.v3.create")) == asked
    assert site.states("amazon.sb_campaigns")[ago(2), profiles[3]] is State.UNAVAILABLE

    sandbox.world.profiles[3].products = sandbox.world.profiles[0].products
    clock.shift(25 * 3600)
    site.fetch()
    assert site.states("amazon.sb_campaigns")[ago(5), profiles[3]] is State.STORED


def test_throttles_and_expiring_tokens_and_links_are_ridden_out(site, sandbox):
    sandbox.behaviour.reports_in_flight, sandbox.behaviour.report_seconds = 1, 0.2
    sandbox.inject("amazon.v3.status", status=401, body={"message": "Invalid token"}, times=3)
    sandbox.inject("amazon.v3.download", status=403, times=2)
    site.configure(amazon={"reports": ["sp_campaigns", "sp_targeting", "sp_ad_groups"], "snapshots": []}).fetch()

    assert sandbox.calls("amazon.v3.create", 429)
    assert len(sandbox.calls("amazon.token")) > len(sandbox.world.logins)
    site.assert_true("amazon.sp_targeting")


def test_a_request_whose_answer_was_lost_is_picked_up_by_its_425(site, sandbox, profiles):
    sandbox.behaviour.report_seconds = 1.5
    sandbox.inject("amazon.v3.create", effect="lose", times=1)
    site.configure(amazon=ONE_REPORT).fetch()

    assert len(sandbox.calls("amazon.v3.create", 425)) == 1
    assert len(sandbox.calls("amazon.v3.download")) == len(profiles)
    site.assert_true(CAMPAIGNS)


def test_a_run_killed_while_waiting_resumes_with_no_second_request(site, sandbox, profiles, start):
    sandbox.behaviour.report_seconds = 3600
    site.configure(amazon={"reports": ["sp_campaigns"], "snapshots": ["campaigns"]})
    run = start("sync", CAMPAIGNS, "amazon.campaigns_snapshot")
    wait_until(lambda: len(list(site.lake.glob("state/jobs/amazon/*"))) == 2 * len(profiles), 120)
    run.send(signal.SIGKILL)
    run.wait()
    sandbox.finish_jobs()
    site.fetch(CAMPAIGNS, "amazon.campaigns_snapshot")

    assert len(sandbox.calls("amazon.v3.create")) == len(sandbox.calls("amazon.exports.create")) == len(profiles)
    assert not list(site.lake.glob("state/jobs/amazon/*"))
    site.assert_true(CAMPAIGNS)


@pytest.mark.parametrize(("times", "fails"), [(2, False), (3, True)])
def test_a_failed_report_is_asked_for_three_times(site, sandbox, profiles, times, fails):
    sandbox.inject("amazon.v3.create", account=profiles[0], effect="fail", times=times)
    site.configure(amazon=ONE_REPORT).fetch(fails=fails)

    assert len(ranges(sandbox, profiles[0])) == 3
    site.assert_true(CAMPAIGNS, accounts=profiles[fails:])


def test_a_stuck_report_times_out_after_the_others_are_published(site, sandbox, profiles, monkeypatch):
    monkeypatch.setattr("ad_assets.engine.publish.publisher.PUBLISH_EVERY_SECONDS", 0)
    monkeypatch.setattr("ad_assets.engine.reports.loop.PROGRESS_EVERY_SECONDS", 0.1)
    sandbox.inject("amazon.v3.create", account=profiles[0], effect="stuck")
    messages = site.configure(amazon=ONE_REPORT | {"report_timeout_seconds": 5}).fetch(fails=True)

    assert f"for account {profiles[0]} timed out" in messages
    (cancelled,) = sandbox.calls("amazon.v3.delete")
    ledger = site.project.lake.open(site.project.table(CAMPAIGNS), ago(2)).ledger
    assert ledger.keys() == set(profiles[1:])
    assert max(entry.first_stored_at for entry in ledger.values()) < cancelled.time


@pytest.mark.parametrize("world", [World(profiles=24, logins=1, campaigns=1, ad_groups=1)])
@pytest.mark.soak
def test_a_report_type_that_is_always_throttled_holds_up_no_other(site, sandbox):
    sandbox.inject("amazon.v3.create", containing="SPONSORED_BRANDS", status=429)
    reports = ["sb_campaigns", "sb_ads", "sb_targeting", "sp_campaigns"]
    settings = {"reports": reports, "snapshots": [], "poll_seconds": 0.2, "report_timeout_seconds": 6}

    assert "keeps throttling" in site.configure(amazon=settings, days=3).fetch(fails=True)
    site.assert_true(CAMPAIGNS)


def test_a_dead_login_fails_only_its_own_profiles(clock, site, sandbox, profiles):
    site.configure(amazon=ONE_REPORT).fetch()
    sandbox.behaviour.dead_logins.add(sandbox.world.logins[0].client_id)
    clock.shift(86400)

    assert "refresh token has expired or was revoked" in site.fetch(fails=True)
    states = site.states(CAMPAIGNS)
    assert [states[ago(1), profile] for profile in profiles] == [
        State.FAILED,
        State.FAILED,
        State.STORED,
        State.STORED,
    ]
    assert site.value("SELECT bool_and(active) FROM amazon.profiles")
    site.assert_true(CAMPAIGNS, accounts=profiles[2:])


def test_a_login_that_never_answered_keeps_the_days_incomplete(site, sandbox):
    login = sandbox.world.logins[0]
    sandbox.behaviour.dead_logins.add(login.client_id)
    site.configure(amazon=ONE_REPORT).fetch(fails=True)
    assert site.states(CAMPAIGNS)[ago(2), f"env:{login.variable}"] is State.FAILED

    sandbox.behaviour.dead_logins.clear()
    site.fetch()
    assert site.days_in(CAMPAIGNS, State.FAILED) == []
    site.assert_true(CAMPAIGNS)


def test_a_profile_that_disappears_stays_with_its_last_day(clock, site, sandbox, profiles):
    site.configure(amazon=ONE_REPORT).fetch()
    sandbox.world.remove_profile(profiles[0])
    clock.shift(2 * 86400)
    site.fetch()

    assert site.sql("SELECT profile_id, last_seen FROM amazon.profiles WHERE NOT active") == [
        {"profile_id": profiles[0], "last_seen": str(ago(2))}
    ]
    assert site.value(f"SELECT count(*) FROM {CAMPAIGNS} WHERE profile_id = '{profiles[0]}'") > 0
    assert site.days_in(CAMPAIGNS, State.MISSING) == []


def test_choices_for_one_profile_and_narrowed_columns(site, sandbox, profiles):
    own = {profiles[0]: {"reports": ["sp_audiences"]}, profiles[1]: {"enabled": False}}
    site.configure(amazon=ONE_REPORT | {"profiles": own, "columns": {"sp_campaigns": ["campaign_name"]}}).fetch()

    site.assert_true("amazon.sp_audiences", accounts=profiles[:1])
    site.assert_true(CAMPAIGNS, accounts=profiles[2:], only=MAIN_FIGURES)
    assert site.sql(f"SELECT count(DISTINCT profile_id) AS n, count(sales_30d) AS left_out FROM {CAMPAIGNS}") == [
        {"n": 2, "left_out": 0}
    ]
    assert site.value(f"SELECT bool_and(campaign_name IS NOT NULL) FROM {CAMPAIGNS}")


def test_a_refused_optional_column_is_left_out_with_a_warning(site, sandbox):
    sandbox.behaviour.refused_columns = {"topOfSearchImpressionShare"}

    assert "refuses the column topOfSearchImpressionShare" in site.configure(amazon=ONE_REPORT).fetch()
    site.assert_true(CAMPAIGNS)


def test_a_refused_cost_column_is_a_failure(site, sandbox):
    sandbox.behaviour.refused_columns = {"cost"}

    assert "invalid values: (cost)" in site.configure(amazon=ONE_REPORT).fetch(fails=True)


@pytest.mark.parametrize(("api", "older"), [("v3", None), ("auto", "v1")])
def test_a_later_retention_date_is_adopted(clock, site, sandbox, api, older):
    sandbox.behaviour.retention_days = {"spCampaigns": 3}
    assert f"only from {ago(3)}" in site.configure(amazon=ONE_REPORT | {"api": api}).fetch()
    asked = len(site.calls("amazon.v*.create"))
    site.fetch()

    assert len(site.calls("amazon.v*.create")) == asked
    assert site.value(f"SELECT max(api) FROM {CAMPAIGNS} WHERE date < '{ago(3)}'") == older
    site.assert_true(CAMPAIGNS, [ago(3), ago(2)])


def test_snapshots_are_flat_and_hold_archived_and_negative_entities(site):
    site.configure(amazon={"reports": []}).fetch()

    assert site.value(
        "SELECT bool_or(negative) AND bool_or(state = 'ARCHIVED') AND max(bid) > 0 FROM amazon.targets_snapshot"
    )
    assert site.value("SELECT count(DISTINCT match_type) FROM amazon.targets_snapshot") > 1
    assert site.value("SELECT count(DISTINCT ad_product) FROM amazon.campaigns_snapshot WHERE budget_amount > 0") == 3
    assert site.value("SELECT count(asin) > 0 AND count(sku) > 0 FROM amazon.ads_snapshot")
    assert json.loads(site.value("SELECT max(creative) FROM amazon.ads_snapshot")).keys()
    assert site.states("amazon.portfolios").keys() == {(CURRENT, profile.id) for profile in site.sandbox.world.profiles}


def test_a_past_day_is_never_filled_with_the_present(site, sandbox):
    site.configure(amazon={"reports": []}).fetch("amazon.campaigns_snapshot", days=[ago(2), ago(1)])

    assert not sandbox.calls("amazon.exports.create")
    assert site.sql("FROM amazon.campaigns_snapshot") == []


@pytest.mark.soak
@pytest.mark.parametrize("world", [World(profiles=60, logins=3, campaigns=1, ad_groups=1)])
def test_sixty_profiles_under_throttling_with_one_dead_login(clock, site, sandbox):
    sandbox.behaviour.reports_in_flight, sandbox.behaviour.report_seconds = 20, 0.5
    sandbox.inject("amazon.v3.*", status=429, share=0.05)
    site.configure(amazon={"poll_seconds": 0.2}, days=59).fetch("amazon.profiles")
    dead = sandbox.world.logins[2]
    sandbox.behaviour.dead_logins.add(dead.client_id)
    site.fetch(fails=True)

    alive = [profile.id for profile in sandbox.world.profiles if dead not in profile.logins]
    assert {account for (_, account), state in site.states(CAMPAIGNS).items() if state is State.FAILED} == {
        profile.id for profile in sandbox.world.profiles_of(dead)
    }
    for table in site.project.groups["amazon"].tables[1:20]:
        site.assert_true(table.name, accounts=alive)
