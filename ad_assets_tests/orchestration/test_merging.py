"""`build_definitions` inside a Dagster project that the user already has."""

import socket

import dagster as dg
import pytest

import ad_assets
from ad_assets_tests.site import ago


def users_project(site):
    days = dg.DailyPartitionsDefinition(str(site.settings["start_date"]), end_offset=1)

    @dg.asset(deps=[["adx", "revenue"]], partitions_def=days, required_resource_keys={"s3", "postgres"})
    def dashboard(context):
        revenue = ad_assets.read("adx.revenue", context.partition_key, context.partition_key)["revenue"].sum()
        seen = {"revenue": float(revenue), "resources": context.resources.s3 + context.resources.postgres}
        return dg.MaterializeResult(metadata=seen)

    return dg.Definitions(
        assets=[dashboard],
        jobs=[dg.define_asset_job(name, "+dashboard") for name in ("adx", "sync")],
        resources={name: f"my {name}, " for name in ("s3", "postgres", "lake", "credentials", "adx")},
        executor=dg.multiprocess_executor,
    )


def test_merged_definitions_are_valid_and_touch_no_network(site, monkeypatch):
    secret = "aws-secret:unread"
    site.configure("amazon", adx={"credentials": secret}, appsflyer={"source": "s3://theirs/exports"})
    site.change(lake="s3://ours/lake", postgres={"url": secret}, alerts={"webhook": secret})
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: pytest.fail(f"connects to {address}"))
    ours = ad_assets.build_definitions(site.settings_file)
    merged = dg.Definitions.merge(users_project(site), ours)
    dg.Definitions.validate_loadable(merged)
    names = [*ours.resources, *(each.name for each in (*ours.jobs, *ours.sensors, *ours.schedules))]
    assert [name for name in names if not name.startswith("ad_assets_")] == []
    assert merged.resolve_job_def("sync").executor_def.name == "multiprocess"
    assert merged.resolve_job_def("ad_assets_adx").executor_def.name == "in_process"


def test_users_asset_runs_after_ours_with_resources_of_its_own(site, sandbox):
    site.configure("adx", days=3)
    merged = dg.Definitions.merge(users_project(site), ad_assets.build_definitions())
    result = merged.resolve_job_def("sync").execute_in_process(partition_key=str(ago(2)))
    (materialization,) = result.asset_materializations_for_node("dashboard")
    truth = sum(totals.sums["revenue"] for totals in sandbox.truth("adx.revenue", ago(2)).values())
    assert materialization.metadata["revenue"].value == pytest.approx(float(truth))
    assert materialization.metadata["resources"].value == "my s3, my postgres, "
