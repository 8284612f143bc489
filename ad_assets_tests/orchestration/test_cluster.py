"""The files in deploy/, run for real."""

import runpy
import time

import dagster as dg
import pytest
from dagster._core.execution.backfill import BULK_ACTION_TERMINAL_STATUSES, BulkActionStatus

from ad_assets.days import between
from ad_assets_tests.orchestration.cluster import DEPLOY, Cluster
from ad_assets_tests.postgres.copies import assert_level, query
from ad_assets_tests.servers import wait_until
from ad_assets_tests.site import ONE_REPORT, ago

TABLES = ("adx.revenue", "amazon.sp_campaigns")
WORKERS = ("first", "second")
AUTOMATION = """{ repositoriesOrError { ... on RepositoryConnection { nodes {
    sensors { name sensorState { id } } schedules { scheduleState { id } } } } } }"""


def stop_fetching_unasked(cluster):
    """So that the backfill alone can have stored the days. The sensor of the models stays on."""
    (location,) = cluster.graphql(AUTOMATION)["nodes"]
    stop_sensor = "mutation($id: String!) { stopSensor(id: $id) { __typename } }"
    for sensor in location["sensors"]:
        if sensor["name"] != "ad_assets_ads_changes":
            cluster.graphql(stop_sensor, id=sensor["sensorState"]["id"])
    for schedule in location["schedules"]:
        stop_schedule = stop_sensor.replace("stopSensor", "stopRunningSchedule")
        cluster.graphql(stop_schedule, id=schedule["scheduleState"]["id"])


def launch_backfill(cluster, days):
    mutation = """mutation($with: LaunchBackfillParams!) { launchPartitionBackfill(backfillParams: $with) {
        ... on LaunchBackfillSuccess { backfillId } ... on PythonError { message } } }"""
    assets = [{"path": name.split(".")} for name in TABLES]
    parameters = {"assetSelection": assets, "partitionNames": list(map(str, days))}
    return cluster.graphql(mutation, **{"with": parameters})["backfillId"]


def worker_of(instance, run):
    task = instance.run_launcher.celery.AsyncResult(run.tags["dagster-celery/task_id"])
    return task.info["hostname"].removeprefix("celery@")


@pytest.mark.soak
@pytest.mark.real_clock
@pytest.mark.timeout(1200)
def test_backfill_over_two_workers_ends_with_the_right_totals_though_one_is_killed(
    site, sandbox, s3_server, postgres_server, database, tmp_path
):
    site.configure("adx", days=22, amazon=ONE_REPORT | {"api": "v3"}, postgres={"url": "env:DATABASE_URL"})
    site.change(**s3_server.lake_settings())
    days = between(ago(22), ago(13)) + between(ago(11), ago(2))  # a run for each unbroken range
    profiles = sandbox.world.profiles
    sandbox.behaviour.report_seconds_by_account = {profile.id: 3600 for profile in profiles}

    with Cluster(tmp_path, site.settings_file, postgres_server.new_database()) as cluster:
        cluster.start_redis()
        for name in WORKERS:
            cluster.start_worker(name)
        cluster.start_webserver()
        stop_fetching_unasked(cluster)
        backfill = launch_backfill(cluster, days)
        cluster.start_daemon()
        with dg.DagsterInstance.from_config(str(cluster.home("web"))) as instance:

            def runs():
                return instance.get_runs(dg.RunsFilter.for_backfill(backfill))

            storage = site.project.lake.storage
            wait_until(lambda: len(storage.list("state/jobs/amazon/")) == 2 * len(profiles), 300, 1)
            by_worker = {worker_of(instance, run): run.run_id for run in runs()}
            assert by_worker.keys() == set(WORKERS)
            ordered = len(sandbox.calls("amazon.v3.create"))

            cluster.kill("first")
            wait_until(lambda: len(runs()) == 3, 300, 1)
            # The other run has by now outlived its first record in Redis too, and must be left alone.
            time.sleep(runpy.run_path(DEPLOY / "dagster_celery_config.py")["result_expires"] / 2)
            sandbox.finish_jobs()
            wait_until(lambda: instance.get_backfill(backfill).status in BULK_ACTION_TERMINAL_STATUSES, 300, 1)

            assert instance.get_backfill(backfill).status is BulkActionStatus.COMPLETED_SUCCESS
            retry, *first_two = runs()
            assert (retry.parent_run_id, retry.is_success) == (by_worker["first"], True)
            succeeded = {run.run_id: run.is_success for run in first_two}
            assert succeeded == {by_worker["first"]: False, by_worker["second"]: True}
            assert len(sandbox.calls("amazon.v3.create")) == ordered
            for name in TABLES:
                recorded = instance.get_materialized_partitions(dg.AssetKey(name.split(".")))
                assert recorded == set(map(str, days))

            revenue = sum(t.sums["revenue"] for day in days for t in sandbox.truth("adx.revenue", day).values())
            modelled = "SELECT sum(original_revenue) FROM ads.revenue"
            wait_until(lambda: instance.get_materialized_partitions(dg.AssetKey(["ads", "revenue"])), 300, 1)
            wait_until(lambda: query(database, modelled) == [(revenue,)], 300, 1)

    project = site.project
    for name in TABLES:
        site.assert_true(name, days)
        assert query(database, f"SELECT DISTINCT date FROM {name} ORDER BY 1") == [(day,) for day in days]
    assert_level(database, project.lake, map(project.table, TABLES))
