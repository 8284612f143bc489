"""`build_definitions` inside a Dagster project that the user already has."""

import socket

import dagster as dg
import dagster_aws.s3
import pandas as pd
import pytest

import ad_assets
from ad_assets.credentials import Credentials
from ad_assets.errors import BadUsage
from ad_assets.orchestration.resources import CredentialsResource, LakeResource, PostgresResource
from ad_assets_tests.orchestration.deployment import Deployment, times
from ad_assets_tests.postgres.copies import query
from ad_assets_tests.site import ONE_REPORT, ago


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


def test_users_asset_gets_a_frame_of_its_partitions_and_follows_restatements(site, sandbox):
    site.configure(amazon=ONE_REPORT, days=3)
    days, seen = dg.DailyPartitionsDefinition(str(ago(3)), end_offset=1), []
    follows = dg.AutomationCondition.eager().without(dg.AutomationCondition.in_latest_time_window())

    @dg.asset(
        ins={"rows": dg.AssetIn(["amazon", "sp_campaigns"])},
        partitions_def=days,
        automation_condition=follows.resolve_through_virtual(),
        backfill_policy=dg.BackfillPolicy.single_run(),
    )
    def report(rows: pd.DataFrame) -> None:
        seen.append(rows)

    @dg.asset(
        deps=[["amazon", "sp_campaigns"]], partitions_def=days, automation_condition=dg.AutomationCondition.eager()
    )
    def stock() -> None:
        pass

    merged = dg.Definitions.merge(dg.Definitions([report, stock]), ad_assets.build_definitions())
    dagster = Deployment(site, merged)
    assert dagster.materialize(["amazon.sp_campaigns", "report"], ago(3), ago(2)).success
    assert dagster.materialize(["report"], ago(2)).success
    for rows, expected in zip(seen, ([ago(3), ago(2)], [ago(2)]), strict=True):
        assert sorted(set(rows["date"].dt.date)) == expected
        truth = [totals for day in expected for totals in sandbox.truth("amazon.sp_campaigns", day).values()]
        assert rows["cost"].sum() == pytest.approx(float(sum(totals.sums["cost"] for totals in truth)))

    cursor = dg.evaluate_automation_conditions(merged, dagster.instance).cursor
    sandbox.inject("amazon.sp_campaigns", edit=times(1.2, ago(3)))
    site.cli("sync", "amazon.sp_campaigns", "--from", ago(3), "--to", ago(2))
    result = dg.evaluate_automation_conditions(merged, dagster.instance, cursor=cursor)
    assert result.get_requested_partitions(report.key) == {str(ago(3))}
    assert not result.get_requested_partitions(stock.key)


def test_runs_ticks_and_inputs_use_the_resources_that_the_user_gives(site, sandbox, s3_server, database):
    site.configure("adx", days=1)
    theirs, asked = s3_server.lake_settings(), []

    class Vault(CredentialsResource):
        def get_credentials(self):
            credentials = super().get_credentials()
            credentials.text = lambda reference: asked.append(reference) or Credentials.text(credentials, reference)
            return credentials

    @dg.asset(ins={"rows": dg.AssetIn(["adx", "revenue"])})
    def total(rows):
        return len(rows)

    ours = ad_assets.build_definitions(
        resources={
            "ad_assets_lake": LakeResource(location=theirs["lake"]),
            "ad_assets_s3": dagster_aws.s3.S3Resource(endpoint_url=theirs["s3"]["endpoint_url"]),
            "ad_assets_postgres": PostgresResource(url="env:DATABASE_URL"),
            "ad_assets_credentials": Vault(folder=str(site.folder)),
        }
    )
    dagster = Deployment(site, dg.Definitions.merge(dg.Definitions([total]), ours))
    assert [run.success for run in dagster.tick_and_run("adx_gaps")] == [True]
    assert not dagster.tick("adx_gaps") and not site.lake.exists()
    rows = sum(totals.rows for day in (ago(1), ago(0)) for totals in sandbox.truth("adx.revenue", day).values())
    assert query(database, "SELECT count(*) FROM adx.revenue") == [(rows,)]
    assert dagster.materialize(["total"]).output_for_node("total") == rows
    assert {"env:DATABASE_URL", site.settings["adx"]["credentials"]} <= set(asked)


def test_a_resource_takes_no_secret_and_no_unknown_key(site):
    with pytest.raises(ValueError, match="write a reference"):
        PostgresResource(url="postgresql://user:password@host/database")
    with pytest.raises(BadUsage, match="ad_assets_lake"):
        ad_assets.build_definitions(site.configure("adx").settings_file, {"lake": LakeResource(location="lake")})


def test_a_dg_project_adds_the_component_in_yaml(site):
    site.configure("adx")
    (folder := site.folder / "their_project" / "defs" / "ads").mkdir(parents=True)
    (folder / "defs.yaml").write_text(
        "type: ad_assets.component.AdAssetsComponent\nattributes:\n  settings: ads.toml\n"
    )
    (site.folder / "their_project" / "__init__.py").touch()
    (folder.parent / "__init__.py").touch()
    (site.folder / "pyproject.toml").write_text(
        '[tool.dg]\ndirectory_type = "project"\n[tool.dg.project]\nroot_module = "their_project"\n'
    )
    site.settings_file.rename(site.folder / "ads.toml")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site.folder)
        definitions = dg.load_from_defs_folder(project_root=site.folder)
    dg.Definitions.validate_loadable(definitions)
    assert dg.AssetKey(["adx", "revenue"]) in definitions.resolve_all_asset_keys()
    assert definitions.resolve_schedule_def("ad_assets_adx_schedule")
