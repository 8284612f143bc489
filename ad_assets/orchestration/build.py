"""One multi-asset and one job for each source, and their automation."""

import warnings
from collections.abc import Iterator, Mapping

import dagster as dg

from ad_assets.engine.group import TableGroup
from ad_assets.orchestration.alerts import alert_sensors
from ad_assets.orchestration.automation import schedules, sensor
from ad_assets.orchestration.metadata import asset_spec, check_specs
from ad_assets.orchestration.names import asset_key, named, run_tags
from ad_assets.orchestration.resources import project_of, resources
from ad_assets.orchestration.step import Listener, SyncConfig, run_step
from ad_assets.project import Project
from ad_assets.settings import Settings

_LONGEST_RUN_SECONDS = 12 * 3600  # after which the daemon fails a run whose machine has vanished


def build_definitions(settings: Settings) -> dg.Definitions:
    sources = list(Project.open(settings).sources.values())
    parts, steps = resources(settings), {source.name: assets(settings, source) for source in sources}
    jobs = {source.name: job(source, steps[source.name], parts) for source in sources}
    return dg.Definitions(
        assets=list(steps.values()),
        jobs=list(jobs.values()),
        sensors=[
            *(sensor(settings, source, jobs[source.name]) for source in sources),
            *alert_sensors(settings),
        ],
        schedules=[each for source in sources for each in schedules(settings, source, jobs[source.name])],
        resources=parts,
    )


def assets(settings: Settings, source: TableGroup, listener: Listener | None = None) -> dg.AssetsDefinition:
    """One step for all of a source's tables and accounts, so that their waits overlap."""
    days = dg.DailyPartitionsDefinition(str(settings.start_date), end_offset=1)
    kinds = {"parquet", *(["postgres"] if settings.postgres else [])}
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):  # checks for each day
        checks = [spec for table in source.tables for spec in check_specs(table, days)]

    @dg.multi_asset(
        name=named(source.name, "sync"),
        specs=[asset_spec(table, days, kinds) for table in source.tables],
        check_specs=checks,
        can_subset=True,
        backfill_policy=dg.BackfillPolicy.single_run(),
        pool=named(source.name),
        required_resource_keys=set(resources(settings)),
    )
    def sync(context: dg.AssetExecutionContext, config: SyncConfig) -> Iterator:
        project = project_of(settings, context.resources)
        yield from run_step(context, config, project, project.sources[source.name], listener or Listener())

    return sync


def job(source: TableGroup, step: dg.AssetsDefinition, parts: Mapping[str, object]) -> dg.JobDefinition:
    """It knows only its own assets: Dagster starts no run without partitions below assets that have them."""
    unresolved = dg.define_asset_job(
        named(source.name),
        dg.AssetSelection.assets(*map(asset_key, source.tables)),
        description=f"Fetches the chosen days of `{source.name}` again. Without any, it does what is due.",
        executor_def=dg.in_process_executor,
        run_tags=run_tags(source.name) | {"dagster/max_runtime": str(_LONGEST_RUN_SECONDS)},
    )
    return dg.Definitions([step], jobs=[unresolved], resources=parts).resolve_job_def(unresolved.name)
