"""Sensors and schedules, evaluated as the daemon evaluates them."""

import shutil
from datetime import date, timedelta

import dagster as dg
import pytest
from time_machine import escape_hatch

from ad_assets.days import DAY, between, now
from ad_assets.errors import Problem
from ad_assets_tests.orchestration.deployment import (
    START,
    Deployment,
    at,
    recorded_days,
    reports_asked,
    without,
)
from ad_assets_tests.site import ONE_REPORT, ago

COST, CAMPAIGNS = "appsflyer.cost_channel", "amazon.sp_campaigns"
CHANNEL = {"reports": ["cost_channel"]}
MINUTE = timedelta(minutes=1)


def test_a_delivery_runs_its_own_days_and_not_those_between(site, sandbox):
    dagster = Deployment(site.configure("appsflyer", days=100))
    sandbox.deliver(ago(0), complete=False, **CHANNEL)
    dagster.tick_and_run("appsflyer_changes")
    assert list(dagster.days(COST)) == ["grey"] and ago(50) in dagster.checks(COST, "continuity")["failed"]
    assert not dagster.tick("appsflyer_changes")
    sandbox.deliver(ago(0), **CHANNEL)
    (run,) = dagster.tick_and_run("appsflyer_changes")
    delivered = [ago(age) for age in (88, 29, 14, 6, 5, 4, 3, 2, 1, 0)]
    assert recorded_days(run, COST) == dagster.days(COST)["green"] == delivered
    site.assert_true(COST, delivered)
    assert not dagster.tick("appsflyer_changes")


def test_late_and_rewritten_deliveries_change_only_the_days_that_they_win(site, sandbox, clock):
    dagster = Deployment(site.configure("appsflyer", days=8))
    sandbox.deliver(ago(0), **CHANNEL)
    dagster.tick_and_run("appsflyer_changes")
    for revision in (0, 1):
        clock.shift(MINUTE)
        sandbox.deliver(ago(2), revision=revision, **CHANNEL)
        (run,) = dagster.tick_and_run("appsflyer_changes")
        assert recorded_days(run, COST) == [ago(8), ago(7)]
        site.assert_true(COST)


def test_a_source_out_of_reach_fails_the_tick(site):
    dagster = Deployment(site.configure("appsflyer"))
    shutil.rmtree(site.settings["appsflyer"]["source"])
    with pytest.raises(Problem, match="appsflyer"):
        dagster.tick("appsflyer_changes")


def start_run(dagster, status):
    job = dagster.repository.get_job("ad_assets_adx")
    return dagster.instance.create_run_for_job(job, status=status)


def test_work_under_way_is_not_launched_again_unless_its_process_was_killed(site):
    dagster = Deployment(site.configure("adx"))
    run = start_run(dagster, dg.DagsterRunStatus.STARTED)
    assert not dagster.tick("adx_gaps") and not dagster.tick("adx_schedule")
    left_behind = site.project.lake.scratch / run.run_id
    left_behind.mkdir(parents=True)
    left_behind.with_suffix(".lock").touch()
    assert dagster.tick("adx_gaps")
    assert dagster.instance.get_run_by_id(run.run_id).is_failure and not left_behind.exists()


def test_a_run_that_was_never_launched_blocks_only_for_minutes(site, clock):
    clock.move_to(escape_hatch.time.time())  # SQLite stamps runs with the real time
    dagster = Deployment(site.configure("adx"))
    start_run(dagster, dg.DagsterRunStatus.NOT_STARTED)
    assert not dagster.tick("adx_gaps")
    clock.shift(15 * MINUTE)
    assert dagster.tick("adx_gaps")


def test_retries_back_off_end_for_the_day_and_heal_on_the_next(site, sandbox, clock):
    clock.move_to(at(START, 9))
    dagster = Deployment(site.configure("adx", days=1))
    sandbox.inject("adx.reports.*", status=403)
    assert [run.success for run in dagster.tick_and_run("adx_gaps")] == [False]
    for minutes in (5, 10, 20, 40, 80, 160):
        clock.shift((minutes - 2) * MINUTE)
        assert not dagster.tick("adx_gaps") and not dagster.tick("adx_schedule")
        clock.shift(2 * MINUTE)
        assert [run.success for run in dagster.tick_and_run("adx_gaps")] == [False]
    assert dagster.days("adx.revenue") == {"red": [ago(1), ago(0)]}
    clock.move_to(at(START, 23))
    assert not dagster.tick("adx_gaps")

    sandbox.faults.clear()
    clock.move_to(at(START + DAY, 0, 1))
    dagster.tick_and_run("adx_gaps")
    assert dagster.days("adx.revenue")["green"] == [START - DAY, START]


def test_each_profile_is_read_again_when_its_own_day_has_closed(site, sandbox, clock):
    dagster = Deployment(site.configure(amazon=ONE_REPORT, days=1))
    site.cli("sync", "amazon")
    american, german = (profile.id for profile in sandbox.world.profiles)
    # Three hours after midnight in Berlin (UTC+1) and in Los Angeles (UTC-8).
    for hour, expected in ((1, []), (2, [german]), (10, []), (11, [american])):
        clock.move_to(at(START + DAY, hour, 9))
        before = len(sandbox.calls("amazon.v3.create"))
        dagster.tick_and_run("amazon_reports_schedule")
        assert [call.account for call in sandbox.calls("amazon.v3.create")[before:]] == expected


def test_adx_reads_a_week_again_daily_and_the_last_month_on_the_third(site, sandbox, clock):
    clock.move_to(at(date(2027, 2, 1), 12))
    dagster = Deployment(site.configure("adx", days=33))
    dagster.tick_and_run("adx_gaps")
    for today, first in ((date(2027, 2, 2), date(2027, 1, 26)), (date(2027, 2, 3), date(2027, 1, 1))):
        clock.move_to(at(today, 12))
        dagster.tick_and_run("adx_schedule")
        entries = {day: status.entry for (day, _), status in site.statuses("adx.revenue").items()}
        assert [day for day, entry in entries.items() if entry.fetched_at.date() == today] == between(first, today)
        assert not dagster.tick("adx_schedule")
    site.assert_true("adx.revenue", between(date(2027, 1, 1), date(2027, 1, 31)))


def test_a_new_profiles_history_is_fetched_unasked(site, sandbox, clock):
    dagster = Deployment(site.configure(amazon=ONE_REPORT, days=3))
    dagster.tick_and_run("amazon_gaps", "amazon_gaps")
    newcomer = sandbox.world.add_profile("CA")
    clock.move_to(now() + DAY)
    asked = reports_asked(sandbox)
    dagster.tick_and_run("amazon_profiles_schedule")
    assert reports_asked(sandbox) == asked
    dagster.tick_and_run("amazon_gaps")
    site.assert_true(CAMPAIGNS, accounts=[newcomer.id])


def test_some_of_the_models_can_run_without_the_others(site, sandbox):
    dagster = Deployment(site.configure(amazon=ONE_REPORT))
    site.cli("sync")
    site.cli("sync", "ads.daily", "--from", ago(3), "--to", ago(3))
    sandbox.inject(CAMPAIGNS, edit=without(ago(2)))
    site.fetch(CAMPAIGNS, days=[ago(2)])
    (run,) = dagster.tick_and_run("ads_changes")
    assert run.success
    assert recorded_days(run, "ads.daily") == [ago(2)]
    assert not recorded_days(run, "ads.spend")
