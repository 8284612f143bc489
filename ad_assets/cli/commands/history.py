"""Bringing history in."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ad_assets.cli.commands.options import day_option


def import_files(
    table: str,
    files: Annotated[list[Path], typer.Argument(exists=True, dir_okay=False)],
    account: Annotated[str | None, typer.Option(metavar="ID", help="The network code or profile id.")] = None,
    currency: Annotated[str | None, typer.Option(metavar="CODE", help="If the files do not say.")] = None,
    time_zone: Annotated[str | None, typer.Option(metavar="ZONE", help="Such as Europe/Berlin.")] = None,
    day: Annotated[datetime | None, day_option("--date", "When an Amazon export was taken.")] = None,
    date_order: Annotated[Literal["dmy", "mdy"] | None, typer.Option(help="Settles 03/04/2026.")] = None,
    decimal_mark: Annotated[Literal[".", ","] | None, typer.Option(help="Settles 1,234.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Displace stored days.")] = False,
    closed_account: Annotated[
        bool, typer.Option("--closed-account", help="Allow an account that the settings do not fetch.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only print totals and what would change.")] = False,
) -> None:
    """Load report files that you already have."""
    from ad_assets.cli.imports import import_files
    from ad_assets.engine.source import ImportOptions

    taken_on = str(day.date()) if day else None
    options = ImportOptions(account, currency and currency.upper(), time_zone, taken_on, date_order, decimal_mark)
    raise typer.Exit(import_files(table, files, options, replace, closed_account, dry_run))


COMMANDS: dict[str, Any] = {"import": import_files}
