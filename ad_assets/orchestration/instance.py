"""The Dagster instance that `sync` records to and `ui` shows."""

import sqlite3
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, timedelta
from importlib.resources import files
from pathlib import Path

import dagster as dg
from filelock import FileLock
from sqlalchemy.exc import OperationalError

from ad_assets.credentials import scrub
from ad_assets.days import now, today
from ad_assets.engine.group import TableGroup
from ad_assets.errors import Problem
from ad_assets.lake.scratch import sweep, writing_in
from ad_assets.orchestration import retention
from ad_assets.orchestration.names import asset_key, named
from ad_assets.orchestration.storage import HomeEventLog
from ad_assets.project import Project

_UNDER_WAY = [dg.DagsterRunStatus[name] for name in ("NOT_STARTED", "QUEUED", "STARTING", "STARTED", "CANCELING")]
_LAUNCHED_WITHIN = timedelta(minutes=10)
# This was the heading of version 0.1, whose file names no class.
_FIRST_HEADING = "# Written once by ad_assets, and yours to change.\n"


def prepare_home(home: Path, is_ours: bool = True) -> None:
    """Gives our home its dagster.yaml, or brings that of version 0.1 up to date. A host's home gets none."""
    path = home / "dagster.yaml"
    heading, our_class, rest = files(__package__).joinpath(path.name).read_text("utf-8").split("\n", 2)
    with writing_in(home):
        home.mkdir(parents=True, exist_ok=True)
        with FileLock(home / "home.lock"):
            if path.exists():
                text = path.read_text("utf-8", "replace")
            else:
                text = _FIRST_HEADING + rest if is_ours and not retention.is_shared(home) else ""
            if text.startswith(_FIRST_HEADING):
                added = [] if "instance_class" in text or retention.is_shared(home) else [our_class]
                draft = path.with_suffix(".new")
                draft.write_text("\n".join([heading, *added, text.removeprefix(_FIRST_HEADING)]), "utf-8")
                draft.replace(path)


@contextmanager
def open_instance(project: Project) -> Iterator[dg.DagsterInstance]:
    home = project.settings.home_folder
    try:
        prepare_home(home, project.settings.owns_home_folder)
        # Two first runs would race to create the tables of a stock storage. It warns of a host without dagster.yaml.
        with FileLock(home / "home.lock"), warnings.catch_warnings(action="ignore", category=UserWarning):
            instance = dg.DagsterInstance.from_config(str(home))
        with instance:
            tidy(instance, project)
            yield instance
            if project.forgotten_meanwhile():  # The logs of these runs were written after `forget` had erased the rest.
                erase_history(instance)
    except (OperationalError, sqlite3.OperationalError) as error:
        cause = scrub(getattr(error, "orig", error)).strip()
        raise Problem(
            f"Dagster's storage fails: {cause}. Check the free space in {home}, and its dagster.yaml."
        ) from None


def tidy(instance: dg.DagsterInstance, project: Project) -> None:
    """Fails the runs that were killed, which would hold back their days. Once a day, it prunes our own home."""
    for name in sweep(project.lake.scratch):
        fail_if_open(instance, name.partition(".")[0], "Its process was killed")
    if isinstance(instance.event_log_storage, HomeEventLog) and recall(instance, "pruned") != str(today()):
        if home := _own_home(instance):
            retention.prune(home)
        remember(instance, "pruned", str(today()))


def erase_history(instance: dg.DagsterInstance) -> bool:
    """Removes every log, message and row from our own home.

    It returns False for a host's instance, which stays as it is. Whatever a day's record loses by it, the next run
    restores from the lake. It is safe to run again.
    """
    if home := _own_home(instance):
        # The newest event has to stay, so this makes it a harmless one.
        instance.report_engine_event("The history was erased.", job_name=named("forget"), run_id=named("forget"))
        retention.erase(home)
    return home is not None


def keeps_notes(instance: dg.DagsterInstance) -> bool:
    """Dagster+ does not. It returns an exception in the place of the notes."""
    try:
        return isinstance(instance.daemon_cursor_storage.get_cursor_values({named("pruned")}), Mapping)
    except NotImplementedError:
        return False


def recall(instance: dg.DagsterInstance, name: str) -> str:
    """Reads a note from the instance, which the daemon and the commands share."""
    return instance.daemon_cursor_storage.get_cursor_values({named(name)}).get(named(name), "")


def remember(instance: dg.DagsterInstance, name: str, note: str) -> None:
    instance.daemon_cursor_storage.set_cursor_values({named(name): note})


def _own_home(instance: dg.DagsterInstance) -> Path | None:
    events = instance.event_log_storage
    return events.home if isinstance(events, HomeEventLog) and not retention.is_shared(events.home) else None


def fail_if_open(instance: dg.DagsterInstance, run_id: str, cause: str) -> None:
    run = instance.get_run_by_id(run_id)
    if run and not run.is_finished:
        instance.report_run_failed(run, f"{cause}. The next run takes up its work.")


def keys_under_way(instance: dg.DagsterInstance, group: TableGroup) -> set[dg.AssetKey]:
    own = set(map(asset_key, group.tables))
    busy: set[dg.AssetKey] = set()
    for record in instance.get_run_records(dg.RunsFilter(statuses=_UNDER_WAY)):
        run, age = record.dagster_run, now() - record.update_timestamp.replace(tzinfo=UTC)
        # Dagster never ends a run whose process died between creating and launching it.
        if run.status is not dg.DagsterRunStatus.NOT_STARTED or age < _LAUNCHED_WITHIN:
            busy |= own & set(run.asset_selection or (own if run.job_name == named(group.name) else ()))
    return busy
