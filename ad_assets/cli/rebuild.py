"""The command `rebuild` restores tables from the archive."""

from collections.abc import Sequence
from datetime import date
from functools import partial

from ad_assets.cli.summary import Summary
from ad_assets.cli.sync import ordered
from ad_assets.engine.source import Source
from ad_assets.lake.table import Table
from ad_assets.orchestration import commands
from ad_assets.orchestration.instance import open_instance
from ad_assets.project import Project


def rebuild(names: Sequence[str], first: date | None, last: date | None) -> int:
    project, summary = Project.open(), Summary()
    first, last = ordered(first or date.min, last or date.max)
    retired = _retired(project, names)
    gone = {name for tables in retired.values() for each in tables for name in (each.name, each.source)}
    others = [name for name in names if name in project.groups or name not in gone]
    selected = project.select(others, switched_off_too=True) if others or not names else {}
    with open_instance(project) as instance:
        for source, tables in retired.items():  # Dagster no longer knows them.
            with project.run(source, summary) as run:
                project.rebuild(run, tables, first, last)
            summary.findings += run.findings
        # The models follow whatever comes back.
        for group, tables in (selected | {project.models: list(project.models.tables)}).items():
            work = partial(project.rebuild, tables=tables, first=first, last=last)
            commands.load_and_record(instance, project, group, summary, work)
    summary.print_accounts(project.afresh())
    return summary.print()


def _retired(project: Project, names: Sequence[str]) -> dict[Source, list[Table]]:
    """Returns the tables that have left the settings. A vendor's bucket is read for them only if they are named."""

    def is_wanted(table: Table) -> bool:
        return table.name in names or table.source in names or not (names or table.is_delivered)

    found = {each.source: list(filter(is_wanted, each.declared_tables())) for each in project.models.retired}
    return {source: tables for source, tables in found.items() if tables}
