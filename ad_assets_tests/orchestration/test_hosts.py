"""Dagster where others host it: on Dagster+, in a pod, in Postgres, or in a home of their own."""

import os

import dagster as dg
import pytest
from dagster._core.storage.event_log import SqliteEventLogStorage
from dagster._core.storage.runs import SqliteRunStorage

from ad_assets.days import between
from ad_assets.orchestration.instance import erase_history, open_instance
from ad_assets.sandbox import WEBHOOK_VARIABLE
from ad_assets_tests.orchestration.deployment import Deployment, failures, times
from ad_assets_tests.orchestration.served import serve
from ad_assets_tests.servers import wait_until
from ad_assets_tests.site import ONE_REPORT, ago

CAMPAIGNS = "amazon.sp_campaigns"
# These are the methods that release 1.13.27 of dagster-cloud refuses, among those that a run or a sensor can reach.
REFUSED = ("get_asset_check_partition_info", "get_asset_check_execution_history", "get_freshness_state_records")
REFUSED += ("update_asset_cached_status_data", "get_concurrency_run_ids")


def hosts_home(site, yaml=None):
    home = site.folder / "theirs"
    home.mkdir()
    if yaml:
        (home / "dagster.yaml").write_text(yaml)
    os.environ["DAGSTER_HOME"] = str(home)
    return home


def refuse(*_, **__):
    raise NotImplementedError("Not callable from user cloud")


def test_on_dagster_plus_runs_succeed_ticks_come_to_rest_and_a_failure_is_told_once(site, sandbox, monkeypatch):
    hosts_home(site, "telemetry: {enabled: false}")
    dagster = Deployment(site.configure(amazon=ONE_REPORT, days=2, alerts={"webhook": f"env:{WEBHOOK_VARIABLE}"}))
    with monkeypatch.context() as cloud:
        for name in REFUSED:
            cloud.setattr(SqliteEventLogStorage, name, refuse)
        for name in ("get_cursor_values", "set_cursor_values"):
            cloud.setattr(SqliteRunStorage, name, lambda *_: NotImplementedError("KVS is not supported"))
        cloud.setattr("ad_assets.orchestration.shown.SqlEventLogStorage", type(None))

        assert not failures(dagster.tick_and_run("amazon_gaps"))
        sandbox.inject(CAMPAIGNS, edit=times(100, ago(2)))
        assert dagster.materialize([CAMPAIGNS], ago(2)).success
        assert not dagster.tick("amazon_gaps")
        sandbox.faults.clear()
        site.fetch(CAMPAIGNS, days=[ago(2)])  # The hold ends outside any run, which the sensor has to notice.
        assert len(dagster.tick_and_run("amazon_gaps", "amazon_gaps")) == 1

        sandbox.inject("amazon.v3.create", effect="fail")
        assert not dagster.materialize([CAMPAIGNS], ago(1)).success
        dagster.tick("failure_alerts")
        dagster.tick("failure_alerts")
        assert len(sandbox.messages) == 1
    assert ago(2) in dagster.checks(CAMPAIGNS, "continuity")["succeeded"]


def test_a_run_needs_no_right_to_dagster_home_once_home_is_set(site):
    dagster = Deployment(site.configure("adx", days=1, home="own"))
    os.environ["DAGSTER_HOME"] = str(site.settings_file / "not a folder")
    assert dagster.materialize(["adx.revenue"], ago(1)).success


def test_a_hosts_empty_home_gets_no_settings_of_ours_and_keeps_its_events(site):
    home = hosts_home(site)
    site.configure("adx", days=0).cli("sync", "adx")
    assert not (home / "dagster.yaml").exists()
    with open_instance(site.project) as instance:
        assert not erase_history(instance)


def test_a_dagster_home_that_any_command_has_created_is_ours(site):
    os.environ["DAGSTER_HOME"] = str(site.folder / "new")
    site.configure("adx", days=0).cli("doctor")
    with open_instance(site.project) as instance:
        assert erase_history(instance)


def test_our_home_is_a_hosts_once_its_sensors_report_to_it(site):
    instance = Deployment(site.configure("adx", days=0)).instance
    instance.report_runless_asset_event(dg.AssetObservation("their_table"))
    with open_instance(site.project) as instance:
        assert not erase_history(instance)


def in_postgres(site, postgres_server):
    url = postgres_server.new_database().replace("postgresql:", "postgresql+psycopg2:")
    hosts_home(site, f"storage: {{postgres: {{postgres_url: '{url}'}}}}\ntelemetry: {{enabled: false}}")


@pytest.mark.soak
def test_sync_and_the_sensors_work_on_an_instance_in_postgres(site, postgres_server):
    in_postgres(site, postgres_server)
    site.configure("adx", days=1).cli("sync")
    dagster = Deployment(site)
    assert dagster.days("ads.daily") == {"green": between(ago(1), ago(0))}
    assert not dagster.tick_all()


@pytest.mark.soak
@pytest.mark.real_clock
def test_the_ui_and_its_daemon_work_on_an_instance_in_postgres(site, postgres_server):
    in_postgres(site, postgres_server)
    dagster = Deployment(site.configure("adx", days=2))
    with serve(site) as ui:
        wait_until(lambda: ago(2) in dagster.days("adx.revenue").get("green", ()), 240, 1)
        assert ui.stop() == 0
    site.assert_true("adx.revenue")
