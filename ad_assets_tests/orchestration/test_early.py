"""What is ready reaches Postgres and Dagster while the run still waits for the rest."""

import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import dagster as dg
import psycopg
import pytest

from ad_assets.days import between
from ad_assets.orchestration.names import asset_key
from ad_assets_tests.orchestration.deployment import Deployment, spoil
from ad_assets_tests.postgres.copies import query
from ad_assets_tests.servers import wait_until
from ad_assets_tests.site import ONE_REPORT, ago

QUICK, SLOW = "amazon.sp_campaigns", "amazon.sb_campaigns"


@pytest.fixture
def dagster(site, database):
    reports = {"reports": ["sp_campaigns", "sb_campaigns"]}
    return Deployment(site.configure(amazon=ONE_REPORT | reports, days=3, postgres={"url": "env:DATABASE_URL"}))


def hold_back_brands(sandbox):
    sandbox.inject("amazon.v3.create", containing="SPONSORED_BRANDS", status=429)


def cost_in_postgres(database):
    try:
        return dict(query(database, f"SELECT profile_id, sum(cost) FROM {QUICK} WHERE date = '{ago(2)}' GROUP BY 1"))
    except psycopg.errors.UndefinedTable:
        return {}


def true_cost(sandbox):
    return {profile: totals.sums["cost"] for profile, totals in sandbox.truth(QUICK, ago(2)).items()}


def has_passed(dagster, days):
    return dagster.checks(QUICK, "continuity") == {"succeeded": days}


def test_a_finished_table_does_not_wait_for_another_and_is_recorded_once(dagster, sandbox, database, start):
    hold_back_brands(sandbox)
    sandbox.inject(QUICK, account=sandbox.world.profiles[0].id, edit=spoil(ago(1)))
    run, good = start("sync"), [ago(3), ago(2), ago(0)]
    wait_until(lambda: has_passed(dagster, good), 60, 0.2)
    assert run.running
    assert cost_in_postgres(database) == true_cost(sandbox)

    sandbox.faults.clear()
    run.expect(1)
    assert dagster.days(QUICK) == {"green": good, "red": [ago(1)]}
    assert dagster.days(SLOW) == {"green": between(ago(3), ago(0))}
    records = dagster.instance.fetch_materializations(dg.AssetRecordsFilter(asset_key(QUICK)), limit=99).records
    assert Counter(record.partition_key for record in records) == Counter(map(str, good))


def test_what_was_ready_stays_recorded_when_the_run_is_interrupted(dagster, sandbox, start):
    hold_back_brands(sandbox)
    run, days = start("sync"), between(ago(3), ago(0))
    wait_until(lambda: has_passed(dagster, days), 60, 0.2)
    run.send(signal.SIGINT)
    run.expect(130)
    assert dagster.days(QUICK) == {"green": days}


def test_a_quick_profile_reaches_postgres_before_a_slow_one(dagster, sandbox, database, monkeypatch):
    monkeypatch.setattr("ad_assets.engine.publish.publisher.PUBLISH_EVERY_SECONDS", 0)
    monkeypatch.setattr("ad_assets.engine.reports.loop.PROGRESS_EVERY_SECONDS", 0.1)
    quick, slow = (profile.id for profile in sandbox.world.profiles)
    sandbox.behaviour.report_seconds_by_account = {slow: 3600}

    def watch():
        try:
            return wait_until(lambda: cost_in_postgres(database), 60, 0.2)
        finally:
            sandbox.finish_jobs()

    with ThreadPoolExecutor() as pool:
        seen_meanwhile = pool.submit(watch)
        assert dagster.materialize([QUICK], ago(3), ago(0)).success
    assert seen_meanwhile.result() == {quick: true_cost(sandbox)[quick]}
    assert cost_in_postgres(database) == true_cost(sandbox)
