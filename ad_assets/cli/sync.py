"""The command `sync` fetches what is due, or given days again, and then updates `ads.*`."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import dagster as dg

from ad_assets.cli.output import say
from ad_assets.cli.summary import Summary
from ad_assets.days import between, today
from ad_assets.engine.group import TableGroup
from ad_assets.engine.planner import SyncRequest
from ad_assets.errors import BadUsage
from ad_assets.lake.table import Table
from ad_assets.orchestration import commands
from ad_assets.orchestration.alerts import open_instance_and_alert
from ad_assets.orchestration.resources import dagster_aws_client
from ad_assets.project import Project


def sync(
    names: Sequence[str],
    first: date | None = None,
    last: date | None = None,
    accounts: Sequence[str] = (),
    take_over: bool = False,
    **word: Any,
) -> int:
    """`word` has the fields of `SyncRequest` by which a person settles days."""
    project, summary = Project.open(aws=dagster_aws_client), Summary()
    days = _days(project, first, last) if first or last else None
    for key in ("accept_figures", "keep_stored"):
        if word.get(key) and not (names and days):
            flag = f"--{key.replace('_', '-')}"
            raise BadUsage(f"{flag} needs a source or table, and days. `ad-assets status` gives the command.")
    selected = _of_accounts(project.select(names), names, accounts) if accounts else project.select(names)
    requests = {
        group: SyncRequest(tables, days, accounts, **word)
        for group, tables in selected.items()
        if group is not project.models or (names and days)
    }
    if not project.sources:
        raise BadUsage("No source is switched on. Add its section to the settings, or run `ad-assets init`.")
    with open_instance_and_alert(project, summary.findings) as instance:
        project.claim_lake(take_over)
        for group, request in requests.items():
            commands.sync(instance, project, group, request, summary)
        update_models(instance, project, summary)
    if not summary.outcomes and not summary.findings:
        say("Nothing is due: the tables are up to date.")
    summary.print_accounts(project.afresh(), accounts)
    return summary.print()


def update_models(instance: dg.DagsterInstance, project: Project, summary: Summary) -> None:
    """Recomputes the `ads.*` days whose inputs have changed, even after a source has failed."""
    if not summary.misused:
        afresh = project.afresh()
        commands.sync(instance, afresh, afresh.models, SyncRequest(afresh.models.tables), summary)


def _of_accounts(
    selected: dict[TableGroup, list[Table]], names: Sequence[str], accounts: Sequence[str]
) -> dict[TableGroup, list[Table]]:
    """Returns the tables of the sources that know these accounts. If none does, it returns those of all that might."""
    offered = {group: own for group, tables in selected.items() if (own := [t for t in tables if t.account])}
    if not offered:
        raise BadUsage("None of these tables has accounts. Leave out --account and --profile, or name another table.")
    if names and (without := [group.name for group in selected if group not in offered]):
        raise BadUsage(f"The tables of {without[0]} have no accounts. Leave out --account and --profile, or that name.")
    knowing = {group: own for group, own in offered.items() if group.account_ids(own) >= set(accounts)}
    unsure = {g: own for g, own in offered.items() if any(p.placeholder for t in own for p in g.policies(t))}
    return knowing or unsure or offered


def _days(project: Project, first: date | None, last: date | None) -> list[date]:
    start = project.settings.start_date
    if min(first or start, last or start) < start:
        raise BadUsage(f"{first or last} is before start_date, {start}. Move start_date back in the settings first.")
    if (first or start) > today():
        raise BadUsage(f"{first or start} is in the future. The last partition is {today()}, in UTC.")
    first, last = ordered(first or start, last or today())
    return between(first, min(last, today()))


def ordered(first: date, last: date) -> tuple[date, date]:
    if first > last:
        raise BadUsage(f"--from {first} is after --to {last}. Swap them.")
    return first, last
