"""Bringing history in."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ad_assets.cli.commands.options import day_option
from ad_assets.errors import BadUsage


def import_files(
    table: Annotated[str | None, typer.Argument(metavar="TABLE", help="Such as adx.revenue.")] = None,
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE", help="CSV, XLSX, JSON or Parquet.", exists=True, dir_okay=False),
    ] = None,
    account: Annotated[str | None, typer.Option(metavar="ID", help="The network code or profile id.")] = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="THEIRS=OURS", help="The table's column for a header. May be repeated.")
    ] = None,
    currency: Annotated[str | None, typer.Option(metavar="CODE", help="If the files do not say.")] = None,
    time_zone: Annotated[str | None, typer.Option(metavar="ZONE", help="Such as Europe/Berlin.")] = None,
    day: Annotated[datetime | None, day_option("--date", "When an Amazon export was taken.")] = None,
    date_order: Annotated[Literal["dmy", "mdy"] | None, typer.Option(help="Settles 03/04/2026.")] = None,
    decimal_mark: Annotated[Literal[".", ","] | None, typer.Option(help="Settles 1,234.")] = None,
    sheet: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A workbook's tab. May be repeated. By default, all visible."),
    ] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="Such as cp1252, if it is not UTF-8.")] = None,
    ad_product: Annotated[
        Literal["sp", "sb", "sd", "st", "dsp"] | None,
        typer.Option(help="Of all rows, if an Amazon file does not show it."),
    ] = None,
    marketplace: Annotated[
        str | None, typer.Option(metavar="CODE", help="Such as DE, for an Amazon file's rows that do not show it.")
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Displace stored days.")] = False,
    accept_figures: Annotated[
        bool, typer.Option("--accept-figures", help="Vouch for figures that would be held or doubtful.")
    ] = False,
    closed_account: Annotated[
        bool, typer.Option("--closed-account", help="Allow an account that the settings do not fetch.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only print totals and what would change.")] = False,
    show_list: Annotated[bool, typer.Option("--list", help="Show what has been imported.")] = False,
) -> None:
    """Load report files that you already have."""
    from ad_assets.cli.imports import import_files, print_imports
    from ad_assets.engine.imports.file import ImportOptions

    if show_list and not files:
        print_imports(table)
        return
    if show_list or not table or not files:
        raise BadUsage("Give a table and its files, or --list and no files.")
    taken_on = str(day.date()) if day else None
    code, columns = currency and currency.upper(), dict(map(_pair, column or ()))
    options = ImportOptions(
        account and account.strip(),
        code,
        time_zone,
        taken_on,
        date_order,
        decimal_mark,
        columns,
        sheet or [],
        encoding,
        ad_product,
        marketplace and marketplace.upper(),
    )
    allowed = {"replace": replace, "accept_figures": accept_figures, "closed_account": closed_account}
    raise typer.Exit(import_files(table, files, options, **allowed, dry_run=dry_run))


def _pair(text: str) -> tuple[str, str]:
    theirs, _, ours = (part.strip() for part in text.rpartition("="))
    if not theirs or not ours:
        raise BadUsage(f"--column {text} needs the file's header and the table's column, as in --column Kosten=cost.")
    return theirs, ours


COMMANDS: dict[str, Any] = {"import": import_files}
