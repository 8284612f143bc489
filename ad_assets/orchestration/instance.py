"""The Dagster instance that `sync` records to and `ui` shows."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, timedelta
from importlib.resources import files
from pathlib import Path

import dagster as dg
from filelock import FileLock
from sqlalchemy.exc import OperationalError

from ad_assets.credentials import scrub
from ad_assets.days import now
from ad_assets.engine.group import TableGroup
from ad_assets.errors import Problem
from ad_assets.lake.scratch import no_room, sweep
from ad_assets.orchestration.names import asset_key, named
from ad_assets.orchestration.recording import open_event_log
from ad_assets.project import Project

_UNDER_WAY = [dg.DagsterRunStatus[name] for name in ("NOT_STARTED", "QUEUED", "STARTING", "STARTED", "CANCELING")]
_LAUNCHED_WITHIN = timedelta(minutes=10)


def prepare_home(home: Path) -> None:
    """A dagster.yaml that is there already is the user's."""
    try:
        home.mkdir(parents=True, exist_ok=True)
        with FileLock(home / "home.lock"):
            if not (home / "dagster.yaml").exists():
                (home / "dagster.yaml").write_bytes(files(__package__).joinpath("dagster.yaml").read_bytes())
    except OSError as error:
        raise no_room(home, error) from None


@contextmanager
def open_instance(project: Project) -> Iterator[dg.DagsterInstance]:
    home = project.settings.home_folder
    prepare_home(home)
    try:
        with FileLock(home / "home.lock"):  # two first runs would race to create Dagster's tables
            instance = dg.DagsterInstance.from_config(str(home))
            instance.get_runs_count()
        with instance, open_event_log(instance):
            fail_dead_runs(instance, project)
            yield instance
    except OperationalError as error:
        cause = scrub(error.orig).strip()
        raise Problem(
            f"Dagster's storage fails: {cause}. Check the free space in {home}, and its dagster.yaml."
        ) from None


def fail_dead_runs(instance: dg.DagsterInstance, project: Project) -> None:
    """A killed run would otherwise count as under way, and hold back its days."""
    for name in sweep(project.lake.scratch):
        fail_if_open(instance, name.partition(".")[0], "Its process was killed")


def fail_if_open(instance: dg.DagsterInstance, run_id: str, cause: str) -> None:
    run = instance.get_run_by_id(run_id)
    if run and not run.is_finished:
        instance.report_run_failed(run, f"{cause}. The next run takes up its work.")


def keys_under_way(instance: dg.DagsterInstance, source: TableGroup) -> set[dg.AssetKey]:
    own = set(map(asset_key, source.tables))
    busy: set[dg.AssetKey] = set()
    for record in instance.get_run_records(dg.RunsFilter(statuses=_UNDER_WAY)):
        run, age = record.dagster_run, now() - record.update_timestamp.replace(tzinfo=UTC)
        # Dagster never ends a run whose process died between creating and launching it.
        if run.status is not dg.DagsterRunStatus.NOT_STARTED or age < _LAUNCHED_WITHIN:
            busy |= own & set(run.asset_selection or (own if run.job_name == named(source.name) else ()))
    return busy
