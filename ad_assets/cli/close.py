"""The command `close` freezes a month and writes its workbook, or shows what has changed since."""

from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal
from pathlib import Path

import pyarrow as pa

from ad_assets.cli.output import print_table, say
from ad_assets.close import workbooks
from ad_assets.close.cents import rounded
from ad_assets.close.changes import compare
from ad_assets.close.lines import MEASURES, Line
from ad_assets.close.month import Month
from ad_assets.engine.group import look_for_changes
from ad_assets.errors import BadUsage, Problem
from ad_assets.lake.findings import listed
from ad_assets.lake.query import View, sql
from ad_assets.models.tables import REVENUE, SPEND
from ad_assets.project import Project
from ad_assets.report.selection import client_title

_CHANGES_SHOWN = 20


def close(first: date, client: str | None, output: Path | None, allow_incomplete: bool, again: bool) -> int:
    _check_output(output)
    project = Project.open()
    _look_at_sources(project)
    _update_models(project)
    month = Month(project, first, client)
    before = month.frozen() if again else None
    with project.run(project.models):
        month.close(allow_incomplete, again)
    if before:
        say(_difference(month, _totals(before), _totals(month.frozen())), "close", "bold cyan")
    failed = _update_models(project)
    try:
        output = _write_close(Month(Project.open(), first, client), output)
    except Problem as problem:
        raise Problem(f"The month is closed, and --reprint writes its workbook. {problem}") from None
    say(f"{month} is closed. Its workbook is {output}.", "close", "bold cyan")
    return failed


def reprint(first: date, client: str | None, output: Path | None) -> None:
    _check_output(output)
    month = Month(Project.open(), first, client)
    say(f"Wrote {_write_close(month, output)} from the saved figures of {month}.", "close", "bold cyan")


def _write_close(month: Month, output: Path | None) -> Path:
    """Writes the workbook, prints the totals, and returns the workbook's path."""
    closed, client = month.closed(), month.client
    output = output or Path("-".join(["close", month.name, *filter(None, [client])]) + ".xlsx")
    _write(output, workbooks.of_close(month.project.lake, f"Close of {_title(month)}", closed))
    _print({**MEASURES, "currency": "Currency"}, [_totals(closed)])
    if strays := _sheet_accounts_without_client(month):
        say(
            f"These accounts of sheets belong to no client, and are in no client's close: {strays}.",
            "warning",
            "bold yellow",
        )
    if moved := month.moved_accounts():
        say(f"These accounts have joined or left {client} since the close, with their rows: {', '.join(moved)}.")
    return output


def diff(first: date, client: str | None, output: Path | None) -> None:
    _check_output(output)
    month = Month(Project.open(), first, client)
    closed = month.closed()
    currency = closed["currency"][0].as_py()
    latest, waits = month.latest(currency)
    changes = compare(month.project.lake, closed, latest)
    if output:
        _write(output, workbooks.of_changes(f"Changes since the close of {_title(month)}", closed, changes))
    _print(workbooks.CHANGE_IN_TOTAL | {"measure": f"In {currency}"}, changes.totals)
    if changes.lines:
        print()
        headings = {"measure": "Figure", "account": "Account", "network": "Network", "name": "Campaign or site"}
        _print(headings | workbooks.CHANGE, [_named(line) for line in changes.lines[:_CHANGES_SHOWN]])
    else:
        say(f"Nothing has changed since the close of {month}.", "close", "bold cyan")
    if len(changes.lines) > _CHANGES_SHOWN:
        rest = "" if output else " --output FILE.xlsx writes all."
        say(f"These are {_CHANGES_SHOWN} of {len(changes.lines):,} changes.{rest}", "close", "bold cyan")
    if output:
        say(f"The workbook of all changes is {output}.", "close", "bold cyan")
    if waits:
        say(f"The latest figures are incomplete:\n{waits}", "warning", "bold yellow")


def _sheet_accounts_without_client(month: Month) -> str:
    """People type these names, so one may be a client's in another spelling."""
    project, query = (
        month.project,
        "SELECT DISTINCT account_id FROM ({} UNION ALL {}) WHERE source = 'files' ORDER BY 1",
    )
    if not project.settings.clients:
        return ""
    views = {table.name: View(table, month.days) for table in (SPEND, REVENUE)}
    found = sql(project.lake, query.format(*(f"SELECT source, account_id FROM {name}" for name in views)), views)
    owned = project.models.inputs.clients
    return listed((repr(each) for each in found["account_id"].to_pylist() if ("files", each) not in owned), ", ")


def _totals(closed: pa.Table) -> Line:
    totals = {name: rounded(sum(amounts)) for name in MEASURES if (amounts := closed[name].drop_null().to_pylist())}
    return totals | {"currency": closed["currency"][0].as_py()}


def _difference(month: Month, before: Line, after: Line) -> str:
    def of(measure: str) -> str:
        old, new = (totals.get(measure, Decimal()) for totals in (before, after))
        change = f" ({new - old:+z,.2f})" if before["currency"] == after["currency"] else ""
        return (
            f"{MEASURES[measure]} was {old:,.2f} {before['currency']}, and is {new:,.2f} {after['currency']}{change}."
        )

    return " ".join([f"{month} is closed again.", *(of(each) for each in MEASURES if each in before | after)])


def _look_at_sources(project: Project) -> None:
    """Looks for changes as `status` does, so that a day whose sheet was edited is not frozen as complete."""
    for failure in look_for_changes(project.sources):
        say(failure, "warning", "bold yellow")


def _update_models(project: Project) -> int:
    # Dagster is slow to import, and --diff and --reprint only read.
    from ad_assets.cli.summary import Summary
    from ad_assets.cli.sync import update_models
    from ad_assets.orchestration.instance import open_instance

    summary = Summary()
    with open_instance(project) as instance:
        update_models(instance, project, summary)
    return summary.print()


def _check_output(output: Path | None) -> None:
    if output and output.suffix.lower() != ".xlsx":
        raise BadUsage(f"{output} would hold a workbook, which is all that `close` writes. End its name in .xlsx.")
    if output and not output.parent.is_dir():
        raise BadUsage(f"The folder of {output} does not exist. Make it, or choose another with --output.")


def _write(output: Path, workbook: bytes) -> None:
    try:
        output.write_bytes(workbook)
    except OSError as error:
        raise Problem(f"{output} cannot be written: {error.strerror}. Choose another with --output.") from None


def _title(month: Month) -> str:
    return f"{month.first:%B %Y}" + (f": {client_title(month.project, month.client)}" if month.client else "")


def _named(line: Line) -> Line:
    name = line["campaign_name"] or line["campaign_id"] or line["site"]
    return line | {"account": line["account_name"] or line["account_id"] or line["source"], "name": name}


def _print(headings: Mapping[str, str], lines: Sequence[Line]) -> None:
    def cell(value: object) -> object:
        return f"{value:z,.2f}" if isinstance(value, Decimal) else value or ""

    keys = [key for key in headings if any(line.get(key) is not None for line in lines)]
    numeric = [headings[key] for key in keys if isinstance(lines[0].get(key), Decimal)]
    print_table([headings[key] for key in keys], [[cell(line.get(key)) for key in keys] for line in lines], numeric)
