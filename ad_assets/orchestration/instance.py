"""The Dagster instance that `sync` records to and `ui` shows."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

import dagster as dg
from filelock import FileLock

from ad_assets.orchestration.recording import open_event_log
from ad_assets.project import Project
from ad_assets.store.scratch import no_room, sweep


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
    with FileLock(home / "home.lock"):  # two first runs would race to create Dagster's tables
        instance = dg.DagsterInstance.from_config(str(home))
        instance.get_runs_count()
    with instance, open_event_log(instance):
        fail_dead_runs(instance, project)
        yield instance


def fail_dead_runs(instance: dg.DagsterInstance, project: Project) -> None:
    """A killed run would otherwise count as under way, and hold back its days."""
    for name in sweep(project.lake.scratch):
        run = instance.get_run_by_id(name.partition(".")[0])
        if run and not run.is_finished:
            instance.report_run_failed(run, "Its process was killed. The next run takes up its work.")
