"""`sync` and `rebuild`."""

from collections.abc import Sequence
from datetime import date
from functools import partial

import dagster as dg

from ad_assets.cli.output import say
from ad_assets.cli.summary import Summary
from ad_assets.days import between, today
from ad_assets.engine import rebuild as rebuilding
from ad_assets.engine.planner import SyncRequest
from ad_assets.errors import BadUsage
from ad_assets.orchestration import commands
from ad_assets.orchestration.instance import open_instance
from ad_assets.orchestration.resources import dagster_aws_client
from ad_assets.project import Project


def sync(
    names: Sequence[str], first: date | None, last: date | None, profiles: Sequence[str], accept_empty: bool
) -> int:
    project, summary = Project.open(aws=dagster_aws_client), Summary()
    days = _days(project, first, last) if first or last else None
    selected = project.select(names)
    if profiles:
        selected = {
            s: own for s, tables in selected.items() if (own := [t for t in tables if t.account == "profile_id"])
        }
        if not selected:
            raise BadUsage("--profile is for Amazon's tables. Name one, and add [amazon] to the settings.")
    if not project.vendors:
        raise BadUsage("No source is switched on. Add [adx], [appsflyer] or [amazon] to the settings, or run `init`.")
    with open_instance(project) as instance:
        for source, tables in selected.items():
            if source is not project.models or (names and days):
                commands.sync(instance, project, source, SyncRequest(tables, days, profiles, accept_empty), summary)
        update_models(instance, project, summary)
    if not summary.rows and not summary.findings:
        say("Nothing is due: the tables are up to date.")
    return summary.print()


def rebuild(names: Sequence[str], first: date | None, last: date | None) -> int:
    project, summary = Project.open(), Summary()
    first, last = _ordered(first or date.min, last or date.max)
    selected = project.select(names, switched_off_too=True)
    with open_instance(project) as instance:
        # The models follow whatever comes back.
        for source, tables in (selected | {project.models: list(project.models.tables)}).items():
            work = partial(rebuilding.rebuild, source, tables, first, last)
            commands.load_and_record(instance, project, source, tables, summary, work, recount=True)
    return summary.print()


def update_models(instance: dg.DagsterInstance, project: Project, summary: Summary) -> None:
    """Also after a source has failed, wherever their inputs have changed."""
    if not summary.misused:
        afresh = Project.open(project.settings)
        commands.sync(instance, afresh, afresh.models, SyncRequest(afresh.models.tables), summary)


def _days(project: Project, first: date | None, last: date | None) -> list[date]:
    start = project.settings.start_date
    if min(first or start, last or start) < start:
        raise BadUsage(f"{first or last} is before start_date, {start}. Move start_date back in the settings first.")
    if (first or start) > today():
        raise BadUsage(f"{first or start} is in the future. The last partition is {today()}, in UTC.")
    first, last = _ordered(first or start, last or today())
    return between(first, min(last, today()))


def _ordered(first: date, last: date) -> tuple[date, date]:
    if first > last:
        raise BadUsage(f"--from {first} is after --to {last}. Swap them.")
    return first, last
