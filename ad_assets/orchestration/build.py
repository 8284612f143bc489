"""One multi-asset and one job for each group of tables, and their automation."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import dagster as dg

from ad_assets.engine.group import TableGroup
from ad_assets.lake.table import without_views
from ad_assets.orchestration.automation import alert_sensors, schedules, sensor
from ad_assets.orchestration.config import SyncConfig
from ad_assets.orchestration.names import asset_key, named, run_tags
from ad_assets.orchestration.resources import CONNECTIONS, open_project, resources
from ad_assets.orchestration.specs import asset_spec, check_specs
from ad_assets.orchestration.step import Listener, run_step
from ad_assets.project import Project
from ad_assets.settings import Settings

_LONGEST_RUN_SECONDS = 12 * 3600  # After this, the daemon fails a run whose machine has vanished.


def build_definitions(settings: Settings, replacements: Mapping[str, object] | None = None) -> dg.Definitions:
    project, parts = Project.open(settings), resources(settings, replacements)
    groups = [group for group in project.groups.values() if without_views(group.tables)]
    steps = {group: step(project, group, partial(open_project, settings)) for group in groups}
    jobs = {group: job(group, steps[group], parts) for group in groups}
    return dg.Definitions(
        assets=[*steps.values(), *(spec for group in groups for spec in _specs(project, group) if spec.is_virtual)],
        jobs=list(jobs.values()),
        sensors=[*(sensor(settings, group, jobs[group]) for group in groups), *alert_sensors(settings)],
        schedules=[each for group in groups for each in schedules(settings, group, jobs[group])],
        resources=parts,
    )


def step(
    project: Project, group: TableGroup, project_of_run: Callable[[Any], Project], listener: Listener | None = None
) -> dg.AssetsDefinition:
    """Makes one step for all of a group's tables and accounts, so that their waits overlap."""

    @dg.multi_asset(
        name=named(group.name, "sync"),
        specs=[spec for spec in _specs(project, group) if not spec.is_virtual],
        check_specs=[spec for table in without_views(group.tables) for spec in check_specs(group, table)],
        can_subset=True,
        backfill_policy=dg.BackfillPolicy.single_run(),
        pool=named(group.name),
        required_resource_keys=CONNECTIONS,
    )
    def sync(context: dg.AssetExecutionContext, config: SyncConfig) -> Iterator:
        opened = project_of_run(context.resources)
        yield from run_step(context, config, opened, opened.groups[group.name], listener or Listener())

    return sync


def job(group: TableGroup, its_step: dg.AssetsDefinition, parts: Mapping[str, object]) -> dg.JobDefinition:
    """It knows only its own assets: Dagster starts no run without partitions below assets that have them."""
    unresolved = dg.define_asset_job(
        named(group.name),
        dg.AssetSelection.assets(*map(asset_key, without_views(group.tables))),
        description=f"Brings the chosen days of `{group.name}` up to date. Without any, it does what is due.",
        executor_def=dg.in_process_executor,
        run_tags=run_tags(group.name) | {"dagster/max_runtime": str(_LONGEST_RUN_SECONDS)},
    )
    return dg.Definitions([its_step], jobs=[unresolved], resources=parts).resolve_job_def(unresolved.name)


def _specs(project: Project, group: TableGroup) -> list[dg.AssetSpec]:
    switched_on = {table.name for each in project.groups.values() for table in each.tables}
    kinds = {"parquet", *(replica.label.lower() for replica in project.replicas)}
    return [asset_spec(group, table, switched_on, kinds) for table in group.tables]
