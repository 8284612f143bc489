"""The command `doctor` tries every credential, bucket and database."""

import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from botocore.config import Config
from rich.text import Text

from ad_assets.cli.output import console, plain
from ad_assets.credentials import scrub
from ad_assets.engine.reports.job import ApiSettings
from ad_assets.errors import Problem
from ad_assets.lake.scratch import scratch_folder
from ad_assets.lake.storage import ABSENT, Changed, Storage
from ad_assets.project import Project, boto3_client
from ad_assets.settings import Settings

_PATIENCE_SECONDS = 20
_SILENCE_SECONDS = 10
_TRIAL_BYTES = 600 << 10  # This is more than the first request to a bucket brings.


def doctor() -> int:
    """Tries everything at once, so that the waits for silent servers overlap."""
    attempts = list(_attempts(open_impatiently(Settings.load())))
    pool, deadline = ThreadPoolExecutor(len(attempts)), time.monotonic() + _PATIENCE_SECONDS
    answers = [(subject, pool.submit(attempt)) for subject, attempt in attempts]
    pool.shutdown(wait=False)
    failed = False
    for subject, answer in answers:
        try:
            _print(Text("ok    ", "green"), subject, answer.result(max(0, deadline - time.monotonic())))
        except (Problem, TimeoutError) as problem:
            silence = f"No answer within {_PATIENCE_SECONDS} s. Check the address, the firewall and any proxy."
            _print(Text("FAIL  ", "bold red"), subject, scrub(problem) or silence)
            failed = True
    return int(failed)


def open_impatiently(settings: Settings) -> Project:
    """Opens the project with short timeouts, since someone is waiting for the answer."""
    brisk = {"poll_seconds": 0.1, "request_timeout_seconds": _SILENCE_SECONDS}
    sections = {
        name: each.model_copy(update=brisk) for name, each in settings.sections.items() if isinstance(each, ApiSettings)
    }
    aws = Config(connect_timeout=_SILENCE_SECONDS, read_timeout=_SILENCE_SECONDS, retries={"total_max_attempts": 2})
    return Project.open(settings.model_copy(update=sections), partial(boto3_client, config=aws))


def _print(verdict: Text, subject: str, finding: str) -> None:
    line = " ".join(f"{subject}: {finding}".split())
    console().print(Text.assemble(verdict, plain(line)), soft_wrap=True)


def _attempts(project: Project) -> Iterator[tuple[str, Callable[[], str]]]:
    yield f"Lake {project.settings.lake}", partial(try_conditional_puts, project.lake.storage)
    yield f"Home {project.settings.work_folder}", partial(_try_scratch, project.lake.scratch)
    tables = [table for group in project.groups.values() for table in group.tables]
    for replica in project.replicas:
        yield replica.label, partial(replica.diagnose, tables)
    if not project.sources:
        yield "Sources", partial(_fail, Problem("None is switched on. Run `ad-assets init`."))
    for group in project.groups.values():
        try:
            yield from group.diagnose()
        except Problem as problem:  # One failure holds up no other line.
            yield group.label, partial(_fail, problem)
    for subject, reference in (("Alerts", project.settings.webhook), ("Heartbeat", project.settings.heartbeat)):
        if reference:
            yield subject, partial(_check_url, project, reference)


def try_conditional_puts(storage: Storage) -> str:
    """Tries every call that a run makes: put, list, read in ranges, miss and delete."""
    key, content = f"state/doctor-{uuid.uuid4().hex}", os.urandom(_TRIAL_BYTES)
    outdated = storage.put(key, b"first", expect=ABSENT)
    try:
        storage.put(key, content, expect=outdated)
        for wrong in (ABSENT, outdated):
            with suppress(Changed):
                storage.put(key, b"third", expect=wrong)
                raise Problem(
                    "The store ignores conditional puts, so two runs could overwrite each other's rows. "
                    "Use AWS S3, a folder, or a store that honours If-Match and If-None-Match."
                )
        listed, opened = [file.key for file in storage.list(key)], storage.open(key)
        if listed != [key] or opened is None or opened.file.read() != content:
            raise Problem(
                "The store does not give back a file that was just written. Check the endpoint and any cache."
            )
    finally:
        storage.delete(key)
    storage.open(key)
    return "readable and writable, and honours conditional puts"


def _try_scratch(root: Path) -> str:
    with scratch_folder(root, f"doctor-{uuid.uuid4().hex}") as folder:
        return f"writable, with {shutil.disk_usage(folder).free / 1e9:,.1f} GB free for downloads"


def _fail(problem: Problem) -> str:
    raise problem


def _check_url(project: Project, reference: str) -> str:
    if not project.context.credentials.text(reference).startswith(("https://", "http://")):
        raise Problem(f"The secret {reference} is not a URL. Put the whole address in it.")
    return f"{reference} holds a URL (no message was sent)"
