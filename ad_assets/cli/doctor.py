"""`doctor`."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from rich.text import Text

from ad_assets.cli.output import console, plain
from ad_assets.credentials import scrub
from ad_assets.errors import Problem
from ad_assets.project import Project
from ad_assets.settings import Settings
from ad_assets.store.storage import ABSENT, Changed, Storage


def doctor() -> int:
    failed = False
    for subject, attempt in _attempts(Project.open(_impatient(Settings.load()))):
        try:
            line = Text.assemble(("ok    ", "green"), plain(f"{subject}: {attempt()}"))
        except Problem as problem:
            line, failed = Text.assemble(("FAIL  ", "bold red"), plain(f"{subject}: {scrub(problem)}")), True
        console().print(line, soft_wrap=True)
    return int(failed)


def _impatient(settings: Settings) -> Settings:
    """Someone is waiting for the answer."""
    brisk = {"poll_seconds": 0.1, "request_timeout_seconds": 10}
    return settings.model_copy(
        update={name: section.model_copy(update=brisk) for name, section in settings.sections.items()}
    )


def _attempts(project: Project) -> Iterator[tuple[str, Callable[[], str]]]:
    yield f"Lake {project.settings.lake}", partial(_try_conditional_puts, project.lake.storage)
    if project.postgres:
        yield "Postgres", project.postgres.diagnose
    for source in project.sources.values():
        yield from source.diagnose()
    if alerts := project.settings.alerts:
        yield "Alerts", partial(_check_webhook, project, alerts.webhook)


def _try_conditional_puts(storage: Storage) -> str:
    key = f"state/doctor-{uuid.uuid4().hex}"
    outdated = storage.put(key, b"first", expect=ABSENT)
    try:
        storage.put(key, b"second", expect=outdated)
        for wrong in (ABSENT, outdated):
            with suppress(Changed):
                storage.put(key, b"third", expect=wrong)
                raise Problem(
                    "The store ignores conditional puts, so two runs could overwrite each other's rows. "
                    "Use AWS S3, a folder, or a store that honours If-Match and If-None-Match."
                )
    finally:
        storage.delete(key)
    return "writable, and honours conditional puts"


def _check_webhook(project: Project, reference: str) -> str:
    if not project.context.credentials.text(reference).startswith(("https://", "http://")):
        raise Problem(f"The secret {reference} is not a URL. Put the webhook's whole address in it.")
    return f"{reference} holds a URL (no message was sent)"
