"""What goes to finance and to clients."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from ad_assets.cli.commands.options import First, Last, as_day
from ad_assets.errors import BadUsage

Client = Annotated[str | None, typer.Option(metavar="NAME", help="Only this client's accounts, in its currency.")]


def report(
    output: Annotated[Path, typer.Option(dir_okay=False, metavar="FILE", help="Where to write it.")] = Path(
        "report.html"
    ),
    client: Client = None,
    profiles: Annotated[
        list[str] | None, typer.Option("--profile", metavar="ID", help="Only this account's data. Repeatable.")
    ] = None,
    first: First = None,
    last: Last = None,
) -> None:
    """Write one HTML page with charts, which works offline."""
    from ad_assets.cli.report import write_report

    write_report(output, client, profiles or [], as_day(first), as_day(last))


def close(
    month: Annotated[datetime, typer.Argument(formats=["%Y-%m"], metavar="MONTH", help="Such as 2026-12.")],
    client: Client = None,
    output: Annotated[
        Path | None, typer.Option(dir_okay=False, metavar="FILE.xlsx", help="Default: close-MONTH.xlsx.")
    ] = None,
    allow_incomplete: Annotated[
        bool, typer.Option("--allow-incomplete", help="Close despite incomplete days.")
    ] = False,
    again: Annotated[bool, typer.Option("--again", help="Replace the month's close with the latest figures.")] = False,
    reprint: Annotated[bool, typer.Option("--reprint", help="Only write the workbook of a closed month.")] = False,
    diff: Annotated[bool, typer.Option("--diff", help="Only show what has changed since the close, and why.")] = False,
) -> None:
    """Freeze a month's figures, and write finance's workbook."""
    if diff + reprint + (again or allow_incomplete) > 1:
        raise BadUsage(
            "--diff and --reprint close nothing. Give either without the other, --again or --allow-incomplete."
        )
    from ad_assets.cli import close as closing

    if diff or reprint:
        (closing.diff if diff else closing.reprint)(month.date(), client, output)
    else:
        raise typer.Exit(closing.close(month.date(), client, output, allow_incomplete, again))


COMMANDS: dict[str, Any] = {"report": report, "close": close}
