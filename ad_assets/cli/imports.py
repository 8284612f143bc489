"""`import`."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from zoneinfo import available_timezones

from ad_assets.cli.output import print_table, say
from ad_assets.cli.summary import Summary, money
from ad_assets.cli.sync import update_models
from ad_assets.days import describe
from ad_assets.engine import importing
from ad_assets.engine.run import Run
from ad_assets.engine.source import ImportOptions, Source
from ad_assets.engine.stages import run_stages
from ad_assets.errors import BadUsage
from ad_assets.lake.findings import Finding, Severity
from ad_assets.lake.ledger import sum_totals
from ad_assets.lake.table import Table
from ad_assets.orchestration.commands import load_and_record
from ad_assets.orchestration.instance import open_instance
from ad_assets.project import Project


def import_files(
    name: str, paths: Sequence[Path], options: ImportOptions, replace: bool, closed_account: bool, dry_run: bool
) -> int:
    if options.time_zone and options.time_zone not in available_timezones():
        raise BadUsage(f"--time-zone {options.time_zone} is not a zone's name. Write it as Europe/Berlin.")
    project, summary = Project.open(), Summary()
    table = project.table(name)
    source = project.sources[table.source]
    if not isinstance(source, Source):
        raise BadUsage(f"{table.name} takes no imported files.")
    files, problems = importing.examine(source, table, paths, options, replace)
    if not closed_account:
        _check_accounts(source, files)
    summary.findings += [Finding.of(Severity.FAILED, problem) for problem in problems]
    _print_months(table, files)
    if outranked := {day for file in files for day, verdict in file.verdicts.items() if verdict == "outranked"}:
        say(
            f"The vendor's own answer stays for {describe(outranked)}. --replace displaces it.",
            "warning",
            "bold yellow",
        )
    if first := min((day for file in files for day in file.entries if day < project.settings.start_date), default=None):
        say(
            f"Dagster and ads.* show no day before start_date. Move it back to {first}.",
            "warning",
            "bold yellow",
        )
    if dry_run:
        say("A dry run: nothing was changed.")
    elif any(file.days_to_load for file in files):

        def load(run: Run) -> None:
            run_stages(run, [table], importing.answers(table, files, run.scratch))

        with open_instance(project) as instance:
            load_and_record(instance, project, source, summary, load)
            update_models(instance, project, summary)
    summary.rows.clear()  # the months have said it all
    return summary.print()


def _check_accounts(source: Source, files: Sequence[importing.ImportedFile]) -> None:
    """Under a mistyped id a day would count twice, and no sync would replace it."""
    known = source.account_ids(source.tables)
    unknown = ", ".join(sorted({file.account for file in files} - known))
    if unknown and known:
        raise BadUsage(
            f"Account {unknown} is not among those that the settings fetch ({', '.join(sorted(known))}). "
            "Nothing was loaded. Check the id. If it is right, add --closed-account."
        )
    if unknown:
        say(f"No sync has listed the accounts yet, so the id {unknown} is not checked.", "warning", "bold yellow")


def _print_months(table: Table, files: Sequence[importing.ImportedFile]) -> None:
    rows = []
    for file in files:
        for month, of_month in groupby(file.entries, lambda day: f"{day:%Y-%m}"):
            days = list(of_month)
            ledger = {str(day): file.entries[day] for day in days}
            changes = ", ".join(
                f"{count} {verdict}" for verdict, count in Counter(map(file.verdicts.get, days)).items()
            )
            count = sum(entry.rows for entry in ledger.values())
            rows.append((file.path.name, file.account, month, f"{count:,}", money(table, sum_totals(ledger)), changes))
    if rows:
        print_table(("file", "account", "month", "rows", "total", "days"), rows, numeric=("rows", "total"))
