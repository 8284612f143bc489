"""What Dagster shows of each day, however the run was started."""

import shutil

import dagster as dg
import pytest

from ad_assets.days import DAY, between
from ad_assets.orchestration.names import asset_key
from ad_assets_tests.orchestration.deployment import (
    Deployment,
    at,
    failures,
    recorded_days,
    reports_asked,
    spoil,
    times,
    without,
)
from ad_assets_tests.site import ONE_REPORT, ago

CAMPAIGNS, SNAPSHOT = "amazon.sp_campaigns", "amazon.campaigns_snapshot"


def amazon_config(**config):
    return {"ops": {"ad_assets_amazon_sync": {"config": config}}}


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
    assert next(iter(metadata)) == "revenue USD"


def test_a_held_day_stays_green_and_fails_continuity_until_accepted(site, sandbox):
    dagster = Deployment(site.configure(amazon=ONE_REPORT, days=2))
    site.fetch()
    sandbox.inject(CAMPAIGNS, edit=without(ago(2)))
    assert dagster.materialize([CAMPAIGNS], ago(2), ago(1)).success
    assert dagster.days(CAMPAIGNS)["green"] == [ago(2), ago(1)]
    assert dagster.checks(CAMPAIGNS, "continuity") == {"failed": [ago(2)], "succeeded": [ago(1)]}
    config = amazon_config(accept_empty=True)
    assert dagster.materialize([CAMPAIGNS], ago(2), config=config).success
    assert dagster.checks(CAMPAIGNS, "continuity") == {"succeeded": [ago(2), ago(1)]}
    assert dagster.metadata(CAMPAIGNS, ago(2))["dagster/row_count"] == 0


def test_a_run_for_one_profile_does_not_mark_the_day_complete(site, sandbox):
    dagster = Deployment(site.configure(amazon=ONE_REPORT, days=2))
    for profile, green in zip(sandbox.world.profiles, (None, [ago(2)]), strict=True):
        config = amazon_config(accounts=[profile.id])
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
    for count in (1, 2):
        assert dagster.materialize(names).success
        assert len(sandbox.calls("amazon.portfolios")) == count * len(sandbox.world.profiles)
        for name in names:
            assert len(dagster.instance.fetch_materializations(asset_key(name), limit=9).records) == count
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
    assert dagster.checks("appsflyer.cost_summary", "matches_summary") == {"failed": [ago(1)]}
    assert dagster.checks("appsflyer.cost_channel", "matches_summary") == {"succeeded": [ago(1)]}
    listings = {"adx.token", "adx.networks.get", "amazon.token", "amazon.profiles"}
    assert {call.route for call in sandbox.requests[calls:]} <= listings
    assert not dagster.tick_all()


@pytest.mark.parametrize("loss", ["wiped", "run deleted"])
def test_days_that_dagster_loses_after_an_idle_sync_are_recorded_by_the_next(site, loss):
    dagster = Deployment(site.configure("adx", days=1))
    site.cli("sync")
    assert "Nothing is due" in site.cli("sync").stderr
    if loss == "wiped":
        dagster.instance.wipe_assets([dg.AssetKey(["adx", "revenue"])])
    else:
        dagster.instance.delete_run(dagster.instance.get_run_ids(dg.RunsFilter(job_name="ad_assets_adx"))[0])
    runs = dagster.instance.get_runs_count(dg.RunsFilter(job_name="ad_assets_adx"))
    site.cli("sync")
    assert dagster.instance.get_runs_count(dg.RunsFilter(job_name="ad_assets_adx")) == runs + 1
    assert dagster.days("adx.revenue") == {"green": [ago(1), ago(0)]}


def test_stored_days_that_a_dead_backfill_left_red_turn_green_without_a_report(site, sandbox):
    dagster = Deployment(site.configure("adx", days=1))
    dagster.tick_and_run("adx_gaps")
    asked = reports_asked(sandbox)
    job, tags = dagster.repository.get_job("ad_assets_adx"), {"dagster/partition": str(ago(1))}
    dagster.instance.report_run_failed(dagster.instance.create_run_for_job(job, tags=tags))
    assert dagster.days("adx.revenue")["red"] == [ago(1)]
    dagster.tick_and_run("adx_gaps")
    assert dagster.days("adx.revenue") == {"green": [ago(1), ago(0)]}
    assert reports_asked(sandbox) == asked


def test_definitions_load_without_a_call_and_with_all_automation_on(site, sandbox):
    repository = Deployment(site.configure("adx", "appsflyer", "amazon")).repository
    assert not sandbox.requests
    assert {each.default_status for each in repository.sensor_defs} == {dg.DefaultSensorStatus.RUNNING}
    assert {each.default_status for each in repository.schedule_defs} == {dg.DefaultScheduleStatus.RUNNING}
    assert all(node.description for node in repository.asset_graph.asset_nodes)
    assert all(n.freshness_policy for n in repository.asset_graph.asset_nodes if n.is_partitioned and not n.is_virtual)


def test_a_day_that_is_read_again_is_recorded_only_if_it_has_changed(site, sandbox):
    dagster = Deployment(site.configure(amazon=ONE_REPORT, days=3))
    dagster.tick_and_run("amazon_gaps", "amazon_gaps")
    sandbox.inject(CAMPAIGNS, edit=times(2, ago(2)))
    result = dagster.materialize([CAMPAIGNS], config=amazon_config(first_day=str(ago(3)), last_day=str(ago(1))))
    assert recorded_days(result, CAMPAIGNS) == [ago(2)]
    assert {evaluation.partition for evaluation in result.get_asset_check_evaluations()} == {str(ago(2))}
    assert dagster.checks(CAMPAIGNS, "header") == {"succeeded": between(ago(3), ago(0))}
    log, rows = dagster.log(result), sum(t.rows for n in (1, 2, 3) for t in sandbox.truth(CAMPAIGNS, ago(n)).values())
    assert all(profile.id in log for profile in sandbox.world.profiles)
    assert f"{ago(3)} to {ago(1)}. {rows:,} rows are stored. New or changed: {ago(2)}." in log
    assert "did not yield" not in log
    assert "Nothing is due for amazon" in dagster.log(dagster.materialize([CAMPAIGNS]))


def test_checks_follow_a_state_that_changes_outside_any_run(site, sandbox):
    dagster = Deployment(site.configure(amazon=ONE_REPORT, days=2))
    site.cli("sync")
    assert dagster.checks("ads.daily", "complete") == {"succeeded": [ago(2), ago(1)]}
    sandbox.inject(CAMPAIGNS, edit=without(ago(2)))
    site.fetch(CAMPAIGNS, days=[ago(2)])
    asked = reports_asked(sandbox)
    run, _ = dagster.tick_and_run("amazon_gaps", "ads_changes")
    assert not recorded_days(run, CAMPAIGNS) and reports_asked(sandbox) == asked
    assert dagster.checks(CAMPAIGNS, "continuity") == {"failed": [ago(2)], "succeeded": [ago(1), ago(0)]}
    assert f"Needs you (held): {CAMPAIGNS}" in dagster.log(run)
    assert dagster.checks("ads.daily", "complete") == {"succeeded": [ago(1)], "failed": [ago(2)]}
    waiting_for = site.value(f"SELECT waiting_for FROM ads.daily WHERE date = '{ago(2)}'")
    assert "held" in waiting_for and dagster.cause("ads.daily", "complete", ago(2)) == waiting_for
    assert not dagster.tick("amazon_gaps") and not dagster.tick("ads_changes")


def test_a_lost_account_fails_continuity_until_it_is_switched_off(site, sandbox, clock):
    dagster = Deployment(site.configure(amazon=ONE_REPORT, days=1))
    site.fetch()
    gone = sandbox.world.profiles.pop()
    clock.shift(DAY)
    site.cli("sync", "amazon")
    assert ago(0) in dagster.checks(CAMPAIGNS, "continuity")["failed"]
    assert f"Lost for account {gone.id}" in dagster.cause(CAMPAIGNS, "continuity", ago(0))
    site.change(amazon={"profiles": {gone.id: {"enabled": False}}}).cli("sync", "amazon")
    assert list(dagster.checks(CAMPAIGNS, "continuity")) == ["succeeded"]


def test_what_cannot_be_fetched_fails_no_backfill_and_holds_back_no_model(site, sandbox, clock):
    clock.move_to(at(ago(0), 4))  # the day has begun in Berlin and not in Los Angeles or New York
    dagster = Deployment(site.configure("adx", amazon=ONE_REPORT | {"snapshots": ["campaigns"]}, days=2))
    week = between(ago(2), ago(0))
    result = dagster.materialize([], ago(2), ago(0))
    assert result.success
    # A backfill counts a day as failed unless its own run has materialized it.
    for name in ("adx.revenue", CAMPAIGNS, SNAPSHOT, "ads.daily"):
        assert recorded_days(result, name) == week, name
    assert dagster.metadata(SNAPSHOT, ago(2)) == {"state": "2 expired"}
    assert dagster.metadata("adx.revenue", ago(0)) == {"state": "1 pending"}
    assert dagster.checks("adx.revenue", "continuity")["failed"] == [ago(0)]
    assert "(pending), which is not the same as zero" in dagster.cause("adx.revenue", "continuity", ago(0))
    assert "A snapshot has no past" in dagster.log(result) and "Not begun" in dagster.log(result)
    alone = dagster.materialize([SNAPSHOT], ago(2), tags={"dagster/backfill": "abcdefgh"})
    assert recorded_days(alone, SNAPSHOT) == [ago(2)]

    clock.move_to(at(ago(0), 12))
    dagster.tick_and_run("adx_gaps")
    assert dagster.metadata("adx.revenue", ago(0))["dagster/row_count"]
    assert dagster.checks("adx.revenue", "continuity") == {"succeeded": week}


def test_days_that_were_never_meant_to_have_rows_do_not_look_like_gaps(site, sandbox):
    reports = {"reports": ["sp_campaigns", "st_campaigns", "dsp_campaigns"], "snapshots": ["campaigns"]}
    dagster, days = Deployment(site.configure(amazon=reports, days=2)), between(ago(2), ago(0))
    site.cli("sync", "amazon")
    assert (
        dagster.days(SNAPSHOT)
        == dagster.days("amazon.st_campaigns")
        == dagster.days("amazon.dsp_campaigns")
        == {"green": days}
    )
    assert dagster.metadata("amazon.st_campaigns", ago(1)) == {"state": "2 unavailable"}
    assert dagster.checks(SNAPSHOT, "row_count") == {"succeeded": [ago(0)]} and not dagster.tick("amazon_gaps")


def test_bad_run_config_is_refused_and_changes_no_days_colour(site, sandbox):
    dagster = Deployment(site.configure(amazon=ONE_REPORT | {"snapshots": ["campaigns"]}, days=3))
    assert dagster.materialize([CAMPAIGNS, SNAPSHOT], ago(1), ago(0)).success
    before, asked = [dagster.days(name) for name in (CAMPAIGNS, SNAPSHOT, "ads.daily")], reports_asked(sandbox)
    checks = dagster.checks(CAMPAIGNS, "header")
    for names, days, config, said in [
        ([], (ago(2), ago(0)), {"profiles": ["12345"]}, "12345 is not among the accounts"),
        ([CAMPAIGNS], (ago(1),), {"first_day": str(ago(3)), "last_day": str(ago(3))}, "the run's partitions are"),
        ([CAMPAIGNS], (), {"first_day": str(ago(1)), "last_day": str(ago(3))}, "Swap them"),
        ([CAMPAIGNS], (ago(1), ago(3)), {}, "Swap them"),
        ([CAMPAIGNS], (), {"first_day": "yesterday"}, "Write them as"),
        ([CAMPAIGNS], (), {"last_day": str(ago(9))}, "not among the partitions"),
        ([CAMPAIGNS], (), {"accept_figures": True}, "needs days"),
        ([CAMPAIGNS], (), {"keep_stored": True}, "needs days"),
    ]:
        result = dagster.materialize(names, *days, config=amazon_config(**config))
        assert not result.success and said in failures([result])[0]
    assert [dagster.days(name) for name in (CAMPAIGNS, SNAPSHOT, "ads.daily")] == before
    assert dagster.checks(CAMPAIGNS, "header")["succeeded"] == checks["succeeded"] == [ago(1), ago(0)]
    assert reports_asked(sandbox) == asked
