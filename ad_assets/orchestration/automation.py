"""Sensors and schedules. They only decide whether to launch: a run plans for itself."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

import dagster as dg

from ad_assets.days import now, today
from ad_assets.engine.group import TableGroup
from ad_assets.engine.planner import SyncRequest
from ad_assets.orchestration.instance import fail_dead_runs, keys_under_way
from ad_assets.orchestration.names import ONLY_DUE_TAG, asset_key, named
from ad_assets.orchestration.recording import open_event_log
from ad_assets.orchestration.resources import dagster_aws_client
from ad_assets.orchestration.work import selection, work_to_do
from ad_assets.project import Project
from ad_assets.settings import Settings

FIRST_RETRY_AFTER = timedelta(minutes=5)
TRIES_A_DAY = 7
_WATCH_SECONDS, _HEAL_SECONDS = 30, 300


def sensor(settings: Settings, source: TableGroup, job: dg.JobDefinition) -> dg.SensorDefinition:
    """It heals the gaps of a source that has schedules, and does all that is due for any other."""
    heals = bool(source.schedules())

    @dg.sensor(
        name=named(source.name, "gaps" if heals else "changes"),
        description=f"Fetches days of `{source.name}` that are "
        + ("missing, failed or outdated." if heals else "new or changed."),
        job=job,
        minimum_interval_seconds=_HEAL_SECONDS if heals else _WATCH_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def tick(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        return launch(
            context.instance,
            settings,
            source.name,
            [table.name for table in source.tables],
            only_for_gaps=heals,
        )

    return tick


def schedules(settings: Settings, source: TableGroup, job: dg.JobDefinition) -> Iterator[dg.ScheduleDefinition]:
    """Hourly, because each account's day closes in its own time zone."""

    def schedule(name: str, minute: int, tables: list[str]) -> dg.ScheduleDefinition:
        return dg.ScheduleDefinition(
            name=named(name, "schedule"),
            description="Reads recent days again, once each account's day has closed.",
            cron_schedule=f"{minute} * * * *",
            execution_timezone="UTC",
            job=job,
            execution_fn=lambda context: launch(context.instance, settings, source.name, tables),
            default_status=dg.DefaultScheduleStatus.RUNNING,
        )

    for position, (name, tables) in enumerate(source.schedules().items()):
        if tables:
            yield schedule(name, 5 + 2 * position, [table.name for table in tables])


def launch(
    instance: dg.DagsterInstance,
    settings: Settings,
    source_name: str,
    names: Sequence[str],
    only_for_gaps: bool = False,
) -> dg.RunRequest | dg.SkipReason:
    """If the source or the lake is out of reach this raises, and the tick shows as failed."""
    project = Project.open(settings, dagster_aws_client)
    source = project.sources[source_name]
    fail_dead_runs(instance, project)
    busy = keys_under_way(instance, source)
    tables = [table for table in source.tables if table.name in names and asset_key(table) not in busy]
    if not tables:
        return dg.SkipReason("A run for these tables is under way.")
    source.discover_recent()
    with open_event_log(instance):
        work = work_to_do(instance, project, source, SyncRequest(tables))
    if not work.tables or (only_for_gaps and not work.has_gaps):
        return dg.SkipReason("Nothing is due.")

    # The date gives work that keeps failing a fresh start every day.
    tags = {ONLY_DUE_TAG: f"{today()} {work.fingerprint}"}
    tries = instance.get_run_records(dg.RunsFilter(tags=tags), limit=TRIES_A_DAY)
    if len(tries) >= TRIES_A_DAY:
        return dg.SkipReason(f"{len(tries)} runs today have left this work undone. The next is tomorrow.")
    if tries and now() < (retry_at := _ended_at(tries[0]) + FIRST_RETRY_AFTER * 2 ** (len(tries) - 1)):
        return dg.SkipReason(f"A run has left this work undone. The next is at {retry_at:%H:%M} UTC.")
    return dg.RunRequest(
        f"{tags[ONLY_DUE_TAG]} {len(tries)}", tags=tags, asset_selection=selection(source, work.tables)
    )


def _ended_at(record: dg.RunRecord) -> datetime:
    return datetime.fromtimestamp(record.end_time, UTC) if record.end_time else record.update_timestamp
