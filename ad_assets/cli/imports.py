"""The command `import` previews files that the user already has, and then loads them."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from zoneinfo import available_timezones

from ad_assets.cli.output import print_table, say
from ad_assets.cli.summary import Summary, money
from ad_assets.days import describe
from ad_assets.engine.importing import Effect, ImportedDay, Preview
from ad_assets.engine.imports.archived import list_imports
from ad_assets.engine.imports.file import ImportFile, ImportOptions, unknown_account
from ad_assets.engine.source import Source
from ad_assets.engine.states import DayStatus
from ad_assets.engine.status.describe import Question
from ad_assets.engine.status.outcomes import Outcome
from ad_assets.errors import BadUsage, Problem
from ad_assets.lake.findings import Finding, Severity
from ad_assets.lake.ledger import sum_totals
from ad_assets.lake.table import Table
from ad_assets.models import conversion
from ad_assets.models.inputs import MONEY
from ad_assets.project import Project


def import_files(
    name: str,
    paths: Sequence[Path],
    options: ImportOptions,
    *,
    replace: bool,
    accept_figures: bool,
    closed_account: bool,
    dry_run: bool,
) -> int:
    if options.time_zone and options.time_zone not in available_timezones():
        raise BadUsage(f"--time-zone {options.time_zone} is not a zone's name. Write it as Europe/Berlin.")
    project, summary = Project.open(), _Errors()
    table = project.table(name)
    source = project.groups[table.source]
    if not isinstance(source, Source):
        raise BadUsage(f"{table.name} takes no imported files.")
    known = None if closed_account else source.account_ids(each for each in source.tables if each.account)
    if known is not None and options.account not in (None, *known, *source.forgotten):
        raise BadUsage(f"{unknown_account(str(options.account), known)} Nothing was loaded.")
    with project.run(source) as reading:
        preview = Preview(source, table, reading.scratch, replace, accept_figures)
        preview.read([ImportFile(path, str(path), options, known, source.forgotten) for path in dict.fromkeys(paths)])
        summary.findings += [Finding.of(Severity.FAILED, problem) for problem in preview.problems]
        _print_months(preview)
        for warning in _warnings(preview):
            say(warning, "warning", "bold yellow")
        if dry_run:
            for warning in _missing_rates(project, preview):
                say(warning, "warning", "bold yellow")
            say("A dry run: nothing was changed.")
        elif preview.changes_something:
            _load(project, preview, summary)
    return summary.print()


def print_imports(name: str | None) -> None:
    project = Project.open()
    wanted = name and project.table(name).name
    rows = [
        (each.id, f"{each.imported_at:%Y-%m-%d}", each.table, each.file, ", ".join(each.accounts), describe(each.days))
        for each in list_imports(project.context.archive)
        if wanted in (None, each.table)
    ]
    if rows:
        print_table(("id", "imported", "table", "file", "account", "days"), rows)
    else:
        say("Nothing has been imported.")


class _Errors(Summary):
    """Prints only errors, since the preview has told the totals and the doubts already."""

    def finished(self, days: Sequence[Outcome]) -> None:
        pass


def _load(project: Project, preview: Preview, summary: Summary) -> None:
    from ad_assets.cli.sync import update_models  # Dagster is slow to import.
    from ad_assets.orchestration.commands import load_and_record
    from ad_assets.orchestration.instance import open_instance

    with open_instance(project) as instance:
        load_and_record(instance, project, preview.source, summary, preview.load)
        update_models(instance, project, summary)


def _print_months(preview: Preview) -> None:
    months: dict[tuple[ImportFile, str, str], list[ImportedDay]] = defaultdict(list)
    for each in sorted(preview.days, key=lambda each: (each.file.name, each.account, each.day)):
        months[each.file, each.account, f"{each.day:%Y-%m}"].append(each)
    rows = []
    for (file, account, month), days in months.items():
        total = money(preview.table, sum_totals({str(each.day): each.offered for each in days}))
        effects = ", ".join(f"{count} {effect}" for effect, count in Counter(each.effect for each in days).items())
        rows.append((file.path.name, account, month, f"{sum(each.offered.rows for each in days):,}", total, effects))
    if rows:
        print_table(("file", "account", "month", "rows", "total", "days"), rows, numeric=("rows", "total"))


def _warnings(preview: Preview) -> Iterator[str]:
    """Yields the same warnings with and without --dry-run."""
    for file in dict.fromkeys(each.file for each in preview.days):
        yield from (f"{file.name}: {warning}" for warning in dict.fromkeys(file.warnings))
    if outranked := {each.day for each in preview.days if each.effect is Effect.OUTRANKED}:
        yield f"The vendor's own answer stays for {describe(outranked)}. --replace displaces it."
    alike: dict[tuple[str, str, bool], list[DayStatus]] = defaultdict(list)
    for status in preview.statuses():
        if status.entry and status.is_in_question:
            alike[status.account, status.state, status.entry.is_newest_empty].append(status)
    for (account, state, _), statuses in alike.items():
        days = describe(status.day for status in statuses)
        yield f"Account {account} is {state} for {days}. {_cause_and_cure(preview.table, statuses)}"
    start = preview.source.context.start_date
    if (first := min((each.day for each in preview.days), default=start)) < start:
        yield f"Days before start_date count in ads.*, but not in Dagster, status or close. Move it back to {first}."


def _missing_rates(project: Project, preview: Preview) -> list[str]:
    """Returns what `ads.*` would say of missing rates after a real run."""
    inputs = dataclasses.replace(project.models.inputs, rates=project.models.inputs.rates.live())
    days = (each for each in preview.days if each.is_loaded and each.day >= project.settings.start_date)
    wanted = {(each.day, code) for each in days for code in each.offered.totals if code != inputs.currency}
    if not wanted or preview.table not in (feed.table for feed in inputs.feeds(*MONEY)):
        return []
    try:
        rates = conversion.route(inputs, sorted(wanted)).to_pylist()
    except Problem as problem:
        return [str(problem)]
    return conversion.explain_gaps(((r["date"], r["base"]) for r in rates if r["rate"] is None), inputs.currency)


def _cause_and_cure(table: Table, alike: Sequence[DayStatus]) -> str:
    first, *later = sorted(alike, key=lambda status: status.day)
    reason = f"On {first.day}: {first.reason}" if later else first.reason
    if first.entry and not first.entry.is_newest_empty:
        return f"{reason} If the file is right, add --accept-figures."
    command = Question([(table, status) for status in alike]).command("--accept-empty")
    if first.entry and first.entry.rows:
        return f"The vendor has no rows. If the file is right, add --replace. If the vendor is, run `{command}`."
    return f"{reason} Import the missing days. If they really are empty, run `{command}`."
