"""One alert for each problem, whether the daemon or `sync` comes across it first. The lake notes what was told."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import dagster as dg
import msgspec
from filelock import FileLock

from ad_assets.days import now
from ad_assets.engine.group import TableGroup
from ad_assets.engine.source import Source
from ad_assets.engine.states import FAILS_A_CHECK, DayStatus, Standing, State
from ad_assets.engine.status.describe import TableStatus, paragraphs
from ad_assets.engine.status.survey import survey_of
from ad_assets.errors import Problem
from ad_assets.lake.findings import Finding, Severity
from ad_assets.lake.ledger import fingerprint
from ad_assets.lake.table import Table, without_views
from ad_assets.orchestration import webhook
from ad_assets.orchestration.instance import keeps_notes, keys_under_way, open_instance, recall, remember
from ad_assets.orchestration.names import OUR_RUN_TAG, asset_key, named
from ad_assets.project import Project

FAILURE_SENSOR = named("failure_alerts")
_DAYS, _FAILURES = "alerts/days", "alerts/failures"
_FAILED_TICKS = 3
_BEHIND = {State.EXPIRING, State.FAILED, State.MISSING, State.OUTDATED, State.OVERDUE}
_TOLD_STATES = FAILS_A_CHECK | {State.EXPIRING}
# Tables, days and ids differ between tries of the same thing, and so do the counts and sums in a trouble.
_PARTICULARS = re.compile(r"^[^:]*\): |\d{4}-\d\d-\d\d( to \S+)?|\b[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}")
_FIGURES = re.compile(r"\b\d{1,3}(,\d{3})*(\.\d+)?\b|[, ]")


@contextmanager
def open_instance_and_alert(project: Project, findings: list[Finding]) -> Iterator[dg.DagsterInstance]:
    """Opens the instance for `sync`, and afterwards tells what the daemon would.

    A webhook's failure joins the findings.
    """

    def attempt(tell: Callable[[], object], is_wanted: object = project.settings.webhook) -> None:
        try:
            if is_wanted:
                tell()
        except Problem as problem:
            if all(finding.message != str(problem) for finding in findings):
                findings.append(Finding.of(Severity.FAILED, problem))

    try:
        with open_instance(project) as instance:
            yield instance
            attempt(lambda: tell_failures(project, instance))
            attempt(lambda: tell_days(project, instance, after_sync=True))
            has_failed = any(finding.severity is Severity.FAILED for finding in findings)
            attempt(lambda: beat(project.afresh()), project.settings.heartbeat and not has_failed)
    except Problem as problem:
        cause = str(problem)
        attempt(lambda: _tell_of_no_run(project, cause))
        raise


def tell_days(project: Project, instance: dg.DagsterInstance, after_sync: bool = False) -> bool:
    """Sends alerts for the days that need a person, and for the groups' other troubles."""
    with _one_at_a_time(project):
        before = project.lake.state(_DAYS, bool)
        standing: dict[str, bool] = {}  # By key, this says whether it has been told.
        statuses: list[TableStatus] = []
        troubles: dict[str, str] = {}
        for group in project.groups.values():
            try:
                found, texts = _survey(group)
            except Problem:  # The group's own runs or ticks fail, and that is told.
                standing |= {key: told for key, told in before.items() if re.search(rf" {group.name}[. ]", key)}
                continue
            for text in texts:
                key = f"Trouble {group.name} {fingerprint(_FIGURES.sub('', _general(text)))}"
                troubles[key] = f"{Standing.NEEDS_YOU.capitalize()}: {text}"
            busy = keys_under_way(instance, group)
            for table, status in found:
                if status.state is State.FAILED:  # A failure in between does not make an old problem new.
                    keys = (_key(table, status._replace(state=state)) for state in _TOLD_STATES)
                    standing |= {key: before[key] for key in keys if key in before}
                if status.state in _TOLD_STATES or not status.due:
                    key = _key(table, status)
                    standing[key] = before.get(key, False)
                    # The daemon gives a gap one tick to heal, and a run under way may fill it or clear a doubt.
                    is_early = status.state is State.EXPIRING and key not in before and not after_sync
                    may_heal = status.state in (State.EXPIRING, State.DOUBTFUL) and asset_key(table) in busy
                    statuses += [] if is_early or may_heal else [(table, status)]
        try:
            with project.lake.reading_once([]):
                notices = {f"Notice {each.key}": f"Notice: {each.text}" for each in project.notices()}
        except Problem:  # The run that computes `ads.*` meets it too, and that is told.
            notices = {}
            standing |= {key: told for key, told in before.items() if key.startswith("Notice ")}
        standing |= {key: before.get(key, False) for key in troubles | notices}

        # Another machine may have told some meanwhile.
        told = {key for key, is_told in project.lake.state(_DAYS, bool).items() if is_told}
        # A run of days that has grown is told whole, so that one command settles it.
        worded = paragraphs(each for each in statuses if each[1].is_in_question or _key(*each) not in told)
        news = [(text, [key]) for key, text in troubles.items()]
        news += [(paragraph.text, [_key(*each) for each in paragraph.covers]) for paragraph in worded]
        news += [(text, [key]) for key, text in notices.items()]
        news = [(text, keys) for text, keys in news if not told.issuperset(keys)]
        try:
            for position in webhook.send(project, [text for text, _ in news]):
                standing |= dict.fromkeys(news[position][1], True)
        finally:
            project.lake.update_state(_DAYS, bool, lambda latest: _merged(before, latest, standing))
        return bool(news)


def beat(project: Project) -> bool:
    """Calls the heartbeat, unless a day or a copy is behind. A day in question has an alert of its own."""
    if any(status.state in _BEHIND for source in project.sources for _, status in _survey(source)[0]):
        return False
    tables = [table for source in project.sources for table in source.tables]
    if any(replica.behind(tables) for replica in project.replicas):
        return False
    reference = str(project.settings.heartbeat)
    webhook.call(
        f"The heartbeat {reference}", project.context.credentials.text(reference), None, "The data is up to date."
    )
    return True


def _survey(group: TableGroup) -> tuple[list[TableStatus], list[str]]:
    """Returns what `status` would say needs attention."""
    if isinstance(group, Source):
        group.discover_recent()
    with group.lake.reading_once(group.surveyed_tables()):
        surveys = (survey_of(group, table) for table in without_views(group.tables))
        found = [(each.table, s) for each in surveys for s in each.open_statuses() if s.state.needs_attention]
        return found, list(group.troubles())


def _key(table: Table, status: DayStatus) -> str:
    """A lost account is one problem, though each new day adds to it."""
    return (
        f"{status.state.capitalize()} {table.name} {'' if status.state is State.LOST else status.day} {status.account}"
    )


def _merged(before: dict[str, bool], latest: dict[str, bool], standing: dict[str, bool]) -> dict[str, bool]:
    """What another machine has told in the meantime stays told."""
    return standing | {key: True for key, told in latest.items() if told and not before.get(key)}


class _Failures(msgspec.Struct):
    """The failures that have been told. The instance keeps this too, since the lake's own failure must be told."""

    until: datetime = msgspec.field(default_factory=lambda: now() - timedelta(hours=1))
    """The runs that ended by then have been looked at."""
    causes: dict[str, set[str]] = {}
    """By the cause's fingerprint, these are the tables for which no run has succeeded since."""
    sensors: set[str] = set()

    def succeeded(self, tables: set[str]) -> None:
        self.causes = {cause: rest for cause, failed in self.causes.items() if (rest := failed - tables)}


def tell_failures(
    project: Project, instance: dg.DagsterInstance, tick: dg.SensorEvaluationContext | None = None
) -> bool:
    """A cause is told once, and again only after runs for the same tables have succeeded.

    Without a tick, this is the end of a `sync`. The sensor's cursor serves an instance that keeps no notes.
    """
    with _one_at_a_time(project):
        has_notes = keeps_notes(instance)
        note = recall(instance, _FAILURES) if has_notes else tick and tick.cursor
        told = msgspec.json.decode(note or "{}", type=_Failures)
        with suppress(Problem):
            told.causes |= project.lake.state(_FAILURES, set[str])
        if tick is None:
            told.succeeded(_whole_sync(project))
        is_sent = False
        try:
            ended = [dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.SUCCESS]
            runs = dg.RunsFilter(statuses=ended, tags={OUR_RUN_TAG: "true"}, updated_after=told.until)
            for record in instance.get_run_records(runs, order_by="update_timestamp", ascending=True):
                run = record.dagster_run
                tables = {".".join(key.path) for key in run.asset_selection or ()} or {run.job_name}
                if run.is_success:
                    told.succeeded(tables)
                elif new := _untold(told, _causes(instance, run)):
                    is_sent = True
                    if not _tell_causes(project, told, f"Run {run.run_id[:8]} of {run.job_name} failed.", new, tables):
                        return True
                told.until = record.update_timestamp.replace(tzinfo=UTC)
            failing = _failing_sensors(instance, told)
            for position in webhook.send(project, list(failing.values())):
                told.sensors.add(list(failing)[position])
            return is_sent or bool(failing)
        finally:
            note = msgspec.json.encode(told, order="deterministic").decode()
            if has_notes:
                remember(instance, _FAILURES, note)
            elif tick:
                tick.update_cursor(note)
            _share(project, told)


def _tell_of_no_run(project: Project, cause: str) -> None:
    """`sync` has failed outside a run, as when Dagster's own storage is the trouble."""
    told = _Failures()
    with suppress(Problem):
        told.causes = project.lake.state(_FAILURES, set[str])
    _tell_causes(project, told, "`ad-assets sync` failed.", _untold(told, [cause]), _whole_sync(project))
    _share(project, told)


def _whole_sync(project: Project) -> set[str]:
    """It stands in for the tables of a failure that has none."""
    return {f"sync {project.settings.file}"}


def _untold(told: _Failures, lines: Sequence[str]) -> dict[str, str]:
    return {cause: line for line in lines if (cause := fingerprint(_general(line))) not in told.causes}


def _tell_causes(project: Project, told: _Failures, heading: str, new: dict[str, str], tables: set[str]) -> bool:
    """Sends the new causes, and returns whether all of them have arrived."""
    lines = [f"{heading}\n{line}" if position == 0 else line for position, line in enumerate(new.values())]
    for position in webhook.send(project, lines):
        told.causes[list(new)[position]] = tables
    return new.keys() <= told.causes.keys()


def _share(project: Project, told: _Failures) -> None:
    with suppress(Problem):
        project.lake.update_state(_FAILURES, set[str], lambda _: told.causes)


def _failing_sensors(instance: dg.DagsterInstance, told: _Failures) -> dict[str, str]:
    """A source that is out of reach fails ticks and no run. One such tick may be a hiccup."""
    failing = {}
    for state in instance.all_instigator_state():
        name = state.instigator_name
        if not name.startswith(named("")) or name == FAILURE_SENSOR:
            continue
        ticks = instance.get_ticks(state.instigator_origin_id, state.selector_id, limit=_FAILED_TICKS + 1)
        errors: list[Any] = [tick.error for tick in ticks if tick.end_timestamp][:_FAILED_TICKS]
        if not any(errors):
            told.sensors.discard(name)
        elif len(errors) == _FAILED_TICKS and all(errors) and name not in told.sensors:
            failing[name] = f"{name} keeps failing. {_message(errors[0].cause or errors[0])}"
    return failing


def _causes(instance: dg.DagsterInstance, run: dg.DagsterRun) -> list[str]:
    kinds = {dg.DagsterEventType.STEP_FAILURE, dg.DagsterEventType.RUN_FAILURE}
    events = [entry.get_dagster_event() for entry in instance.all_logs(run.run_id, of_type=kinds)]
    errors = [event.step_failure_data.error for event in events if event.is_step_failure]
    texts = [_message(error) for error in errors if error] or [event.message or "" for event in events]
    return [line for text in texts for line in text.strip().splitlines()]


def _message(error: Any) -> str:
    """Returns the error's message without the name of its class."""
    return error.message.partition(": ")[2].strip()


def _general(text: str) -> str:
    return _PARTICULARS.sub("", text)


def _one_at_a_time(project: Project) -> ExitStack:
    """Locks out this machine's other senders. A home that cannot be written stops no alert."""
    held = ExitStack()
    with suppress(OSError):
        held.enter_context(FileLock(project.settings.work_folder / "alerts.lock"))
    return held
