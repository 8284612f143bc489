"""Sensors and schedules. They only decide whether to launch: a run plans for itself."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta

import dagster as dg

from ad_assets.days import now, today
from ad_assets.engine.group import TableGroup
from ad_assets.engine.planner import SyncRequest
from ad_assets.engine.status.upkeep import note_upkeep
from ad_assets.lake.findings import listed
from ad_assets.lake.table import Table, without_views
from ad_assets.orchestration import alerts
from ad_assets.orchestration.instance import keys_under_way, tidy
from ad_assets.orchestration.names import ONLY_DUE_TAG, asset_key, named
from ad_assets.orchestration.resources import CONNECTIONS, open_project
from ad_assets.orchestration.work import selection, work_to_do
from ad_assets.project import Project
from ad_assets.settings import Settings

FIRST_RETRY_AFTER = timedelta(minutes=5)
TRIES_A_DAY = 7
_WATCH_SECONDS, _HEAL_SECONDS = 30, 300
Teller = Callable[[Project, dg.SensorEvaluationContext], bool]
"""It says whether it has sent anything."""


def sensor(settings: Settings, group: TableGroup, job: dg.JobDefinition) -> dg.SensorDefinition:
    """It heals the gaps of a group that has schedules, and does all that is due for any other."""
    heals = bool(group.schedules())

    @dg.sensor(
        name=named(group.name, "gaps" if heals else "changes"),
        description=f"Runs the days of `{group.name}` "
        + ("that are missing, failed or outdated." if heals else "whose inputs are new or changed."),
        job=job,
        minimum_interval_seconds=_HEAL_SECONDS if heals else _WATCH_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
        required_resource_keys=CONNECTIONS,
    )
    def tick(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        return launch(context.instance, open_project(settings, context.resources), group.tables, only_for_gaps=heals)

    return tick


def schedules(settings: Settings, group: TableGroup, job: dg.JobDefinition) -> Iterator[dg.ScheduleDefinition]:
    """The schedules are hourly, because each account's day closes in its own time zone."""

    def schedule(name: str, minute: int, tables: Sequence[Table]) -> dg.ScheduleDefinition:
        return dg.ScheduleDefinition(
            name=named(name, "schedule"),
            description=_purpose(tables),
            cron_schedule=f"{minute} * * * *",
            execution_timezone="UTC",
            job=job,
            execution_fn=lambda context: launch(context.instance, open_project(settings, context.resources), tables),
            default_status=dg.DefaultScheduleStatus.RUNNING,
            required_resource_keys=CONNECTIONS,
        )

    for position, (name, tables) in enumerate(group.schedules().items()):
        if tables:
            yield schedule(name, 5 + 2 * position, tables)


def alert_sensors(settings: Settings) -> Iterator[dg.SensorDefinition]:
    def alert_sensor(name: str, description: str, seconds: int, tell: Teller) -> dg.SensorDefinition:
        def tick(context: dg.SensorEvaluationContext) -> dg.SkipReason:
            is_sent = tell(open_project(settings, context.resources), context)
            return dg.SkipReason("A message was sent." if is_sent else "There is nothing new to tell.")

        return dg.SensorDefinition(
            name,
            evaluation_fn=tick,
            description=description,
            minimum_interval_seconds=seconds,
            default_status=dg.DefaultSensorStatus.RUNNING,
            required_resource_keys=CONNECTIONS,
        )

    if settings.webhook:
        yield alert_sensor(
            alerts.FAILURE_SENSOR,
            "Tells of failed runs and ticks.",
            _WATCH_SECONDS,
            lambda project, tick: alerts.tell_failures(project, tick.instance, tick),
        )
        yield alert_sensor(
            named("day_alerts"),
            "Tells of days that need a person.",
            _HEAL_SECONDS,
            lambda project, tick: alerts.tell_days(project, tick.instance),
        )
    if settings.heartbeat:
        description = "Calls the heartbeat while no day is behind."
        yield alert_sensor(named("heartbeat"), description, _HEAL_SECONDS, lambda project, _: alerts.beat(project))


def launch(
    instance: dg.DagsterInstance, project: Project, declared: Sequence[Table], only_for_gaps: bool = False
) -> dg.RunRequest | dg.SkipReason:
    """Requests a run if some tables of one group need it. If the group or the lake is out of reach, the tick fails."""
    group = project.groups[declared[0].source]
    tidy(instance, project)
    idle = set(map(asset_key, declared)) - keys_under_way(instance, group)
    tables = [table for table in without_views(group.tables) if asset_key(table) in idle]
    if not tables:
        return dg.SkipReason("A run for these tables is under way.")
    group.discover_recent()
    work = work_to_do(instance, project, group, SyncRequest(tables))
    if not work.tables:
        note_upkeep(group)
    if not work.tables or (only_for_gaps and not work.has_gaps):
        return dg.SkipReason("Nothing is due.")

    # The date gives work that keeps failing a fresh start every day.
    tags = {ONLY_DUE_TAG: f"{today()} {work.fingerprint}"}
    tries = instance.get_run_records(dg.RunsFilter(tags=tags), limit=TRIES_A_DAY)
    if len(tries) >= TRIES_A_DAY:
        return dg.SkipReason(f"{len(tries)} runs today have left this work undone. The next is tomorrow.")
    if tries and now() < (retry_at := _ended_at(tries[0]) + FIRST_RETRY_AFTER * 2 ** (len(tries) - 1)):
        return dg.SkipReason(f"A run has left this work undone. The next is at {retry_at:%H:%M} UTC.")
    return dg.RunRequest(f"{tags[ONLY_DUE_TAG]} {len(tries)}", tags=tags, asset_selection=selection(group, work.tables))


def _purpose(tables: Sequence[Table]) -> str:
    names = listed((f"`{table.name}`" for table in tables), ", ")
    if not any(table.partitioned for table in tables):
        return f"Fetches the current state of {names} once a day."
    if all(table.is_snapshot for table in tables):
        return f"Takes each account's daily snapshot of {names}."
    return f"Fetches new days, and reads recent ones again once each account's day has closed, for {names}."


def _ended_at(record: dg.RunRecord) -> datetime:
    return datetime.fromtimestamp(record.end_time, UTC) if record.end_time else record.update_timestamp
