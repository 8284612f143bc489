"""Messages to a webhook: one for each problem, not one for each tick."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, timedelta

import dagster as dg
import requests

from ad_assets.credentials import scrub
from ad_assets.days import describe, now
from ad_assets.errors import Problem
from ad_assets.orchestration.automation import keys_under_way
from ad_assets.orchestration.names import OUR_RUN_TAG, asset_key, named
from ad_assets.orchestration.resources import dagster_aws_client
from ad_assets.project import Project
from ad_assets.settings import Settings
from ad_assets.sources.planner import survey
from ad_assets.sources.terms import State
from ad_assets.store.ledger import fingerprint

_FAILURES, _DAYS = "alerts/failures", "alerts/days"
_LONGEST_MESSAGE = 3000
_CURES = {
    "held": "a newer answer has no rows, so the stored ones stay. If that is right, run `ad-assets sync --accept-empty`.",
    "about to expire": "still missing, and the vendor will soon forget it. See `ad-assets status`.",
}


def alert_sensors(settings: Settings) -> Iterator[dg.SensorDefinition]:
    if settings.alerts is None:
        return
    running = dg.DefaultSensorStatus.RUNNING

    @dg.sensor(name=named("failure_alerts"), description="Tells of failed runs.", default_status=running)
    def failures(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        since = datetime.fromisoformat(context.cursor) if context.cursor else now() - timedelta(hours=1)
        until, sent = alert_of_failures(context.instance, Project.open(settings, dagster_aws_client), since)
        context.update_cursor(until.isoformat())
        return dg.SkipReason(f"{sent} messages sent.")

    @dg.sensor(
        name=named("day_alerts"),
        description="Tells of held and expiring days.",
        minimum_interval_seconds=300,
        default_status=running,
    )
    def days(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        return dg.SkipReason(
            f"{alert_of_days(context.instance, Project.open(settings, dagster_aws_client))} messages sent."
        )

    yield from (failures, days)


def alert_of_failures(
    instance: dg.DagsterInstance, project: Project, since: datetime
) -> tuple[datetime, int]:
    """A cause is told once, and again only after a run for the same tables has succeeded."""
    ended = [dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.SUCCESS]
    runs = dg.RunsFilter(statuses=ended, tags={OUR_RUN_TAG: "true"}, updated_after=since)
    sent = 0
    for record in instance.get_run_records(runs, order_by="update_timestamp", ascending=True):
        run, told = record.dagster_run, project.lake.state(_FAILURES, list[str])
        tables = sorted(".".join(key.path) for key in run.asset_selection or ()) or [run.job_name]
        if run.is_success:
            told = {
                cause: rest for cause, failed in told.items() if (rest := sorted(set(failed) - set(tables)))
            }
        else:
            # Days, ids and the count of tables differ between tries of the same thing.
            lines = _causes(instance, run)
            causes = {
                fingerprint(re.sub(r"^[^:]*: |[\da-f-]*\d{4}-[\w-]+", "", line)): line for line in lines
            }
            if new := [line for cause, line in causes.items() if cause not in told]:
                post(project, "\n".join([f"Run {run.run_id[:8]} of {run.job_name} failed.", *new]))
                sent += 1
            told = dict.fromkeys(causes, tables) | told
        project.lake.update_state(_FAILURES, list[str], lambda _, told=told: told)  # type: ignore[misc]
        since = record.update_timestamp.replace(tzinfo=UTC)
    return since, sent


def alert_of_days(instance: dg.DagsterInstance, project: Project) -> int:
    told = project.lake.state(_DAYS, bool)  # False for what has been seen and not yet told
    standing: dict[str, bool] = {}
    new: dict[str, dict[str, set[date]]] = defaultdict(lambda: defaultdict(set))
    for source in project.vendors:
        busy = keys_under_way(instance, source)
        for table in source.tables:
            for cell in survey(source, table):
                problem = (
                    "held"
                    if cell.state is State.HELD
                    else "about to expire"
                    if cell.about_to_expire
                    else None
                )
                key = f"{problem} {table.name} {cell.day} {cell.account}"
                if problem:
                    # A gap gets one tick to heal by itself, and longer while a run is filling it.
                    healing = key not in told or asset_key(table) in busy
                    standing[key] = told.get(key, False) or problem == "held" or not healing
                    if standing[key] and not told.get(key):
                        new[problem][f"{table.name} {cell.account}".strip()].add(cell.day)
    if new:
        post(project, "\n".join(line for problem, days in new.items() for line in _day_lines(problem, days)))
    project.lake.update_state(_DAYS, bool, lambda _: standing)
    return int(bool(new))


def post(project: Project, text: str) -> None:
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
        raise Problem(
            f"The webhook {reference} {cause}. Check its URL. The message is sent again on the next tick."
        )


def _causes(instance: dg.DagsterInstance, run: dg.DagsterRun) -> list[str]:
    kinds = {dg.DagsterEventType.STEP_FAILURE, dg.DagsterEventType.RUN_FAILURE}
    events = [entry.get_dagster_event() for entry in instance.all_logs(run.run_id, of_type=kinds)]
    errors = [event.step_failure_data.error for event in events if event.is_step_failure]
    texts = [error.message.partition(": ")[2] for error in errors if error] or [
        event.message or "" for event in events
    ]
    return [line for text in texts for line in text.strip().splitlines()]


def _day_lines(problem: str, days: Mapping[str, set[date]]) -> list[str]:
    return [
        f"{problem.capitalize()}: {_CURES[problem]}",
        *(f"• {where}: {describe(some)}" for where, some in days.items()),
    ]
