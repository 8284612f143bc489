"""Messages to a webhook: one for each problem, not one for each tick."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any

import dagster as dg
import msgspec
import requests

from ad_assets.credentials import scrub
from ad_assets.days import describe, now
from ad_assets.engine.states import State
from ad_assets.engine.survey import Survey
from ad_assets.errors import Problem
from ad_assets.lake.ledger import fingerprint
from ad_assets.orchestration.instance import keys_under_way
from ad_assets.orchestration.names import OUR_RUN_TAG, asset_key, named
from ad_assets.orchestration.resources import dagster_aws_client
from ad_assets.project import Project
from ad_assets.settings import Settings

_DAYS = "alerts/days"
_FAILURE_SENSOR = named("failure_alerts")
_FAILED_TICKS = 3
_LONGEST_MESSAGE = 3000
# Tables, days and ids differ between tries of the same thing.
_PARTICULARS = re.compile(r"^[^:]*\): |\d{4}-\d\d-\d\d( to \S+)?|\b[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}")
_HELD, _EXPIRING = "Held", "About to expire"
_CURES = {
    _HELD: "a newer answer has no rows, so the stored ones stay. "
    "If that is right, run `ad-assets sync --accept-empty`.",
    _EXPIRING: "still missing, and the vendor will soon forget it. See `ad-assets status`.",
}


class _Told(msgspec.Struct):
    """The failure sensor's cursor. It is not in the lake, whose failure must be told too."""

    until: datetime = msgspec.field(default_factory=lambda: now() - timedelta(hours=1))
    causes: dict[str, set[str]] = {}
    """By fingerprint: the tables for which no run has succeeded since."""
    sensors: set[str] = set()


def alert_sensors(settings: Settings) -> Iterator[dg.SensorDefinition]:
    if settings.alerts is None:
        return
    running = dg.DefaultSensorStatus.RUNNING

    @dg.sensor(name=_FAILURE_SENSOR, description="Tells of failed runs and sensors.", default_status=running)
    def failures(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        told = msgspec.json.decode(context.cursor or "{}", type=_Told)
        lines = [*_failed_runs(context.instance, told), *_failing_sensors(context.instance, told)]
        result = _tell(Project.open(settings, dagster_aws_client), lines)
        context.update_cursor(msgspec.json.encode(told, order="deterministic").decode())
        return result

    @dg.sensor(
        name=named("day_alerts"),
        description="Tells of held and expiring days.",
        minimum_interval_seconds=300,
        default_status=running,
    )
    def days(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        project = Project.open(settings, dagster_aws_client)
        standing, lines = _troubled_days(context.instance, project, project.lake.state(_DAYS, bool))
        result = _tell(project, lines)
        project.lake.update_state(_DAYS, bool, lambda _: standing)
        return result

    yield from (failures, days)


def _failed_runs(instance: dg.DagsterInstance, told: _Told) -> Iterator[str]:
    """A cause is told once, and again only after runs for the same tables have succeeded."""
    ended = [dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.SUCCESS]
    runs = dg.RunsFilter(statuses=ended, tags={OUR_RUN_TAG: "true"}, updated_after=told.until)
    for record in instance.get_run_records(runs, order_by="update_timestamp", ascending=True):
        run, told.until = record.dagster_run, record.update_timestamp.replace(tzinfo=UTC)
        tables = {".".join(key.path) for key in run.asset_selection or ()} or {run.job_name}
        if run.is_success:
            told.causes = {cause: rest for cause, failed in told.causes.items() if (rest := failed - tables)}
            continue
        causes = {fingerprint(_PARTICULARS.sub("", line)): line for line in _causes(instance, run)}
        if new := [line for cause, line in causes.items() if cause not in told.causes]:
            yield from (f"Run {run.run_id[:8]} of {run.job_name} failed.", *new)
        told.causes = dict.fromkeys(causes, tables) | told.causes


def _failing_sensors(instance: dg.DagsterInstance, told: _Told) -> Iterator[str]:
    """A source that is out of reach fails ticks and no run. One such tick may be a hiccup."""
    for state in instance.all_instigator_state():
        name = state.instigator_name
        if not name.startswith(named("")) or name == _FAILURE_SENSOR:
            continue
        ticks = instance.get_ticks(state.instigator_origin_id, state.selector_id, limit=_FAILED_TICKS + 1)
        errors: list[Any] = [tick.error for tick in ticks if tick.end_timestamp][:_FAILED_TICKS]
        if not any(errors):
            told.sensors.discard(name)
        elif len(errors) == _FAILED_TICKS and all(errors) and name not in told.sensors:
            told.sensors.add(name)
            yield f"{name} keeps failing. {_message(errors[0].cause or errors[0])}"


def _troubled_days(
    instance: dg.DagsterInstance, project: Project, before: Mapping[str, bool]
) -> tuple[dict[str, bool], list[str]]:
    """Each problem that stands, with whether it has been told, and the lines that tell the new ones."""
    standing: dict[str, bool] = {}
    new: dict[str, dict[str, set[date]]] = defaultdict(lambda: defaultdict(set))
    for source in project.vendors:
        busy = keys_under_way(instance, source)
        for table in source.tables:
            for cell in Survey(source, table).open_statuses():
                if cell.state not in (State.HELD, State.EXPIRING):
                    continue
                problem = _HELD if cell.state is State.HELD else _EXPIRING
                key = f"{problem} {table.name} {cell.day} {cell.account}"
                # A gap gets one tick to heal by itself, and longer while a run is filling it.
                healing = problem == _EXPIRING and (key not in before or asset_key(table) in busy)
                standing[key] = before.get(key) or not healing
                if standing[key] and not before.get(key):
                    new[problem][f"{table.name} {cell.account}".strip()].add(cell.day)
    return standing, [line for problem, days in new.items() for line in _day_lines(problem, days)]


def _tell(project: Project, lines: Sequence[str]) -> dg.SkipReason:
    if lines:
        _post(project, "\n".join(lines))
    return dg.SkipReason("A message was sent." if lines else "There is nothing new to tell.")


def _post(project: Project, text: str) -> None:
    assert project.settings.alerts
    reference = project.settings.alerts.webhook
    # Slack reads <, > and & as links and mentions, and vendors' text must stay text.
    body = {"text": f"ad_assets: {html.escape(scrub(text)[:_LONGEST_MESSAGE], quote=False)}"}
    try:
        response = requests.post(project.context.credentials.text(reference), json=body, timeout=15)
        cause = "" if response.ok else f"answers {response.status_code}"
    except requests.RequestException as error:
        cause = f"cannot be reached ({type(error).__name__})"  # its text holds the URL, which is the secret
    if cause:
        raise Problem(f"The webhook {reference} {cause}. Check its URL. The message is sent again on the next tick.")


def _causes(instance: dg.DagsterInstance, run: dg.DagsterRun) -> list[str]:
    kinds = {dg.DagsterEventType.STEP_FAILURE, dg.DagsterEventType.RUN_FAILURE}
    events = [entry.get_dagster_event() for entry in instance.all_logs(run.run_id, of_type=kinds)]
    errors = [event.step_failure_data.error for event in events if event.is_step_failure]
    texts = [_message(error) for error in errors if error] or [event.message or "" for event in events]
    return [line for text in texts for line in text.strip().splitlines()]


def _message(error: Any) -> str:
    """Without the name of its class."""
    return error.message.partition(": ")[2].strip()


def _day_lines(problem: str, days: Mapping[str, set[date]]) -> list[str]:
    return [
        f"{problem}: {_CURES[problem]}",
        *(f"• {where}: {describe(some)}" for where, some in days.items()),
    ]
