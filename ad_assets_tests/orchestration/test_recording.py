"""What Dagster shows of each day, however the run was started."""

import shutil

import dagster as dg
import pytest

from ad_assets.days import between
from ad_assets.orchestration.names import asset_key
from ad_assets_tests.orchestration.deployment import Deployment, failures, reports_asked, spoil, without
from ad_assets_tests.site import ONE_REPORT, ago

CAMPAIGNS, SNAPSHOT = "amazon.sp_campaigns", "amazon.campaigns_snapshot"


def run_by(way, dagster, succeeds):
    if way == "sync of a range":
        dagster.site.cli("sync", CAMPAIGNS, "--from", ago(3), "--to", ago(0), status=int(not succeeds))
    elif way == "sensor":
        assert [run.success for run in dagster.tick_and_run("amazon_gaps")] == [succeeds]
    else:
        assert dagster.materialize([CAMPAIGNS], ago(3), ago(0)).success == succeeds


@pytest.mark.parametrize("way", ["sync of a range", "sensor", "backfill"])
def test_one_accounts_bad_day_is_alone_red_until_a_good_run(site, sandbox, way):
    dagster = Deployment(site.configure(amazon=ONE_REPORT, days=3))
    sandbox.inject(CAMPAIGNS, account=sandbox.world.profiles[0].id, edit=spoil(ago(2)))
    run_by(way, dagster, succeeds=False)
    good = [ago(3), ago(1), ago(0)]
    assert dagster.days(CAMPAIGNS) == {"green": good, "red": [ago(2)]}
    assert dagster.checks(CAMPAIGNS, "header") == {"succeeded": good, "failed": [ago(2)]}
    site.assert_true(CAMPAIGNS, accounts=[sandbox.world.profiles[1].id])

    sandbox.faults.clear()
    site.cli("sync", CAMPAIGNS)
    assert dagster.days(CAMPAIGNS) == {"green": between(ago(3), ago(0))}
    for check in ("header", "row_count", "continuity"):
        assert dagster.checks(CAMPAIGNS, check) == {"succeeded": between(ago(3), ago(0))}


def test_materializing_one_day_records_its_figures_and_no_other_day(site, sandbox):
    dagster = Deployment(site.configure("adx", days=3))
    assert dagster.materialize(["adx.revenue"], ago(2)).success
    assert dagster.days("adx.revenue")["green"] == [ago(2)]
    assert dagster.checks("adx.revenue", "row_count") == {"succeeded": [ago(2)]}
    (truth,) = sandbox.truth("adx.revenue", ago(2)).values()
    metadata = dagster.metadata("adx.revenue", ago(2))
    assert metadata["dagster/row_count"] == truth.rows
    assert metadata["revenue USD"] == float(truth.sums["revenue"])
    assert metadata["preview"] and metadata["origin"]


def test_a_held_day_stays_green_and_fails_continuity_until_accepted(site, sandbox):
    dagster = Deployment(site.configure(amazon=ONE_REPORT, days=2))
    site.fetch()
    sandbox.inject(CAMPAIGNS, edit=without(ago(2)))
    assert dagster.materialize([CAMPAIGNS], ago(2), ago(1)).success
    assert dagster.days(CAMPAIGNS)["green"] == [ago(2), ago(1)]
    assert dagster.checks(CAMPAIGNS, "continuity") == {"failed": [ago(2)], "succeeded": [ago(1)]}
    config = {"ops": {"ad_assets_amazon_sync": {"config": {"accept_empty": True}}}}
    assert dagster.materialize([CAMPAIGNS], ago(2), config=config).success
    assert dagster.checks(CAMPAIGNS, "continuity") == {"succeeded": [ago(2), ago(1)]}
    assert dagster.metadata(CAMPAIGNS, ago(2))["dagster/row_count"] == 0


def test_a_run_for_one_profile_does_not_mark_the_day_complete(site, sandbox):
    dagster = Deployment(site.configure(amazon=ONE_REPORT, days=2))
    for profile, green in zip(sandbox.world.profiles, (None, [ago(2)]), strict=True):
        config = {"ops": {"ad_assets_amazon_sync": {"config": {"profiles": [profile.id]}}}}
        assert dagster.materialize([CAMPAIGNS], ago(2), config=config).success
        assert dagster.days(CAMPAIGNS).get("green") == green


def test_a_past_snapshot_day_stays_grey_also_in_a_run_that_fails(site, sandbox):
    dagster = Deployment(site.configure(amazon=ONE_REPORT | {"snapshots": ["campaigns"]}, days=2))
    sandbox.inject(CAMPAIGNS, edit=spoil(ago(1)))
    assert not dagster.materialize([CAMPAIGNS, SNAPSHOT], ago(2), ago(0)).success
    assert dagster.days(SNAPSHOT) == {"grey": [ago(2), ago(1)], "green": [ago(0)]}
    assert site.sql(f"SELECT DISTINCT date FROM {SNAPSHOT}") == [{"date": str(ago(0))}]


@pytest.mark.parametrize("ranged", [True, False])
def test_checks_alone_ask_no_vendor_and_repeat_a_standing_failure(site, sandbox, ranged):
    dagster = Deployment(site.configure(amazon=ONE_REPORT, days=2))
    sandbox.inject(CAMPAIGNS, edit=spoil(ago(1)))
    site.fetch(fails=True)
    calls = len(sandbox.requests)
    result = dagster.check(CAMPAIGNS, *([ago(2), ago(0)] if ranged else []))
    assert result.success and not result.get_asset_materialization_events()
    assert dagster.checks(CAMPAIGNS, "header") == {"succeeded": [ago(2), ago(0)], "failed": [ago(1)]}
    assert len(sandbox.requests) == calls


def test_one_run_of_all_assets_goes_on_to_the_models(site, sandbox):
    dagster = Deployment(site.configure("adx", "appsflyer", amazon=ONE_REPORT, days=2))
    sandbox.deliver(ago(0))
    assert dagster.materialize([], ago(2), ago(1)).success
    for name in ("adx.revenue", "appsflyer.cost_geo", CAMPAIGNS, "ads.spend", "ads.daily"):
        assert dagster.days(name)["green"] == [ago(2), ago(1)], name
    revenue = sum(totals.sums["revenue"] for totals in sandbox.truth("adx.revenue", ago(2)).values())
    assert site.value(f"SELECT ad_revenue FROM ads.daily WHERE date = '{ago(2)}'") == revenue


def test_current_state_is_fetched_again_whenever_it_is_materialized(site, sandbox):
    dagster = Deployment(site.configure(amazon=ONE_REPORT))
    names = ["amazon.profiles", "amazon.portfolios"]
    for times in (1, 2):
        assert dagster.materialize(names).success
        assert len(sandbox.calls("amazon.portfolios")) == times * len(sandbox.world.profiles)
        for name in names:
            assert len(dagster.instance.fetch_materializations(asset_key(name), limit=9).records) == times
    assert not reports_asked(sandbox)


def test_a_second_sync_starts_no_run_and_a_new_home_asks_for_no_report(site, sandbox):
    site.configure("adx", "appsflyer", amazon=ONE_REPORT, days=1)
    sandbox.deliver(ago(0))
    sandbox.deliver(ago(0), reports=["cost_summary"], without=["applovin_int"])
    site.cli("sync")
    asked, runs = reports_asked(sandbox), site.instance().get_runs_count()
    site.cli("sync")
    assert (reports_asked(sandbox), site.instance().get_runs_count()) == (asked, runs)

    shutil.rmtree(site.project.settings.home_folder)
    dagster, calls = Deployment(site), len(sandbox.requests)
    assert not failures(dagster.tick_all())
    for name in ("adx.revenue", "appsflyer.cost_geo", CAMPAIGNS, "ads.daily"):
        assert dagster.days(name) == {"green": [ago(1), ago(0)]}, name
    assert dagster.checks("appsflyer.cost_geo", "matches_summary") == {"failed": [ago(1), ago(0)]}
    listings = {"adx.token", "adx.networks.get", "amazon.token", "amazon.profiles"}
    assert {call.route for call in sandbox.requests[calls:]} <= listings
    assert not dagster.tick_all()


def test_stored_days_that_a_dead_backfill_left_red_turn_green_without_a_report(site, sandbox):
    dagster = Deployment(site.configure("adx", days=1))
    dagster.tick_and_run("adx_gaps")
    asked = reports_asked(sandbox)
    config = {"ops": {"ad_assets_adx_sync": {"config": {"first_day": "no day"}}}}
    assert not dagster.materialize(["adx.revenue"], ago(1), config=config).success
    assert dagster.days("adx.revenue")["red"] == [ago(1)]
    dagster.tick_and_run("adx_gaps")
    assert dagster.days("adx.revenue") == {"green": [ago(1), ago(0)]}
    assert reports_asked(sandbox) == asked


def test_definitions_load_without_a_call_and_with_all_automation_on(site, sandbox):
    repository = Deployment(site.configure("adx", "appsflyer", "amazon")).repository
    assert not sandbox.requests
    assert {each.default_status for each in repository.sensor_defs} == {dg.DefaultSensorStatus.RUNNING}
    assert {each.default_status for each in repository.schedule_defs} == {dg.DefaultScheduleStatus.RUNNING}
    assert all(node.freshness_policy and node.description for node in repository.asset_graph.asset_nodes)
