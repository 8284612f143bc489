"""What goes to finance and to clients."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ad_assets.cli.commands.options import First, Last, as_day


def report(
    output: Annotated[Path, typer.Option(dir_okay=False, metavar="FILE", help="Where to write it.")] = Path(
        "report.html"
    ),
    profiles: Annotated[
        list[str] | None, typer.Option("--profile", metavar="ID", help="Only this account's data. Repeatable.")
    ] = None,
    first: First = None,
    last: Last = None,
) -> None:
    """Write one HTML page with charts, which works offline."""
    from ad_assets.cli.report import write_report

    write_report(output, profiles or [], as_day(first), as_day(last))


COMMANDS: dict[str, Any] = {"report": report}
