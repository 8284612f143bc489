"""Declares every command's options. Each imports its work from the file of its name, so that all start fast."""

import sys
from collections.abc import Callable
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ad_assets.errors import BadUsage


def _day_option(flag: str, help_text: str) -> Any:
    return typer.Option(flag, formats=["%Y-%m-%d"], metavar="DAY", help=help_text)


def _as_day(moment: datetime | None) -> date | None:
    return moment.date() if moment else None


Names = Annotated[list[str] | None, typer.Argument(metavar="NAME", help="Sources or tables. Default: all.")]
First = Annotated[datetime | None, _day_option("--from", "The first day, as 2026-12-31.")]
Last = Annotated[datetime | None, _day_option("--to", "The last day, included.")]
Port = Annotated[int, typer.Option(help="Of Dagster's UI.")]
Client = Annotated[str | None, typer.Option(metavar="NAME", help="Only this client's accounts, in its currency.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask.")]


def _option(flag: str, metavar: str, help_text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=help_text)


def init(
    adx_key: Annotated[str | None, _option("--adx-key", "REF", "A service account's JSON key.")] = None,
    network: Annotated[list[str] | None, _option("--network", "CODE", "Default: all in reach.")] = None,
    appsflyer: Annotated[str | None, _option("--appsflyer", "PLACE", "A folder or s3:// prefix.")] = None,
    login: Annotated[list[str] | None, _option("--amazon-login", "REF", "An Amazon login's JSON.")] = None,
    profile: Annotated[list[str] | None, _option("--profile", "ID", "Default: all in reach, and new ones.")] = None,
    report: Annotated[
        list[str] | None,
        _option("--report", "[ID=]NAMES", "For all profiles, or one. Default: the usual ones."),
    ] = None,
    snapshot: Annotated[list[str] | None, _option("--snapshot", "[ID=]NAMES", "Default: all four.")] = None,
    start_date: Annotated[str | None, _option("--start-date", "DAY", "Default: the last 60 days.")] = None,
    currency: Annotated[str | None, _option("--currency", "CODE", "Default: the accounts' commonest.")] = None,
    lake: Annotated[str | None, _option("--lake", "PLACE", "A folder or s3:// prefix. Default: lake.")] = None,
    postgres: Annotated[str | None, _option("--postgres", "REF", "The URL of a database to copy to.")] = None,
    warehouse: Annotated[str | None, _option("--warehouse", "KIND", "bigquery, snowflake or duckdb.")] = None,
    database: Annotated[str | None, _option("--warehouse-database", "NAME", "Its project, database or file.")] = None,
    warehouse_key: Annotated[str | None, _option("--warehouse-credentials", "REF", "Its JSON.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace settings that exist.")] = False,
    renew: Annotated[bool, typer.Option("--renew", help="Only get a new Amazon refresh token.")] = False,
    no_input: Annotated[bool, typer.Option("--no-input", help="Ask nothing, and take the defaults.")] = False,
) -> None:
    """Try your credentials, choose what to fetch, and write the settings.

    A REF says where a secret is kept: a path, env:NAME or aws-secret:NAME. NAMES are separated by commas,
    and may be patterns (sp_*), all or none. Flags for logins, ids and names can be repeated.
    """
    from ad_assets.cli.init import init

    single = {
        "--adx-key": adx_key,
        "--appsflyer": appsflyer,
        "--start-date": start_date,
        "--currency": currency,
        "--lake": lake,
        "--postgres": postgres,
        "--warehouse": warehouse,
        "--warehouse-database": database,
        "--warehouse-credentials": warehouse_key,
    }
    repeated = {
        "--network": network,
        "--amazon-login": login,
        "--profile": profile,
        "--report": report,
        "--snapshot": snapshot,
    }
    flags = {flag: [value] for flag, value in single.items() if value is not None}
    flags |= {flag: values for flag, values in repeated.items() if values}
    init(flags, interactive=sys.stdin.isatty() and not no_input, force=force, renew=renew)


def demo(ui: Annotated[bool, typer.Option(help="Open Dagster afterwards.")] = True, port: Port = 3000) -> None:
    """Sync simulated vendors into a home of its own, print totals and open Dagster."""
    from ad_assets.cli.demo import demo

    raise typer.Exit(demo(ui, port))


def sync(
    names: Names = None,
    first: First = None,
    last: Last = None,
    account: Annotated[
        list[str] | None, typer.Option("--account", "--profile", metavar="ID", help="Only this account.")
    ] = None,
    accept_empty: Annotated[
        bool, typer.Option("--accept-empty", help="The vendor is right that held and doubtful days are empty.")
    ] = False,
    accept_figures: Annotated[
        bool, typer.Option("--accept-figures", help="The figures that were shown for these days are right.")
    ] = False,
    shown: Annotated[
        str, typer.Option(metavar="MARK", help="With --accept-figures: accept nothing if the figures have changed.")
    ] = "",
    keep_stored: Annotated[
        bool, typer.Option("--keep-stored", help="The stored rows of these held days are right.")
    ] = False,
    take_over: Annotated[
        bool, typer.Option("--take-over", help="Keep the lake by these settings, in place of those that did so far.")
    ] = False,
) -> None:
    """Fetch what is due, or the given days again, and update ads.*."""
    from ad_assets.cli.sync import sync

    word = {"accept_empty": accept_empty, "accept_figures": accept_figures, "keep_stored": keep_stored, "shown": shown}
    raise typer.Exit(sync(names or [], _as_day(first), _as_day(last), account or [], take_over, **word))


def ui(
    port: Port = 3000,
    host: Annotated[str, typer.Option(help="The address to listen on. The UI has no login.")] = "127.0.0.1",
) -> None:
    """Run Dagster's UI and daemon, which keep the tables up to date."""
    from ad_assets.cli.ui import ui

    raise typer.Exit(ui(port, host=host))


def status(
    names: Names = None,
    check: Annotated[bool, typer.Option("--check", help="Exit 1 if any day needs attention.")] = False,
) -> None:
    """Show which days are stored, and which need attention."""
    from ad_assets.cli.status import status

    raise typer.Exit(int(status(names or []) and check))


def rebuild(names: Names = None, first: First = None, last: Last = None) -> None:
    """Restore tables from the archive, and let its copies catch up with the lake. Calls no vendor."""
    from ad_assets.cli.rebuild import rebuild

    raise typer.Exit(rebuild(names or [], _as_day(first), _as_day(last)))


def doctor() -> None:
    """Try every credential, bucket and database."""
    from ad_assets.cli.doctor import doctor

    raise typer.Exit(doctor())


def sql(
    query: Annotated[
        str | None, typer.Argument(help="In DuckDB's dialect, such as: FROM ads.daily. - reads standard input.")
    ] = None,
    file: Annotated[Path | None, typer.Option(help="Read the query from this file.")] = None,
    output: Annotated[Literal["table", "csv", "json"], typer.Option("--format")] = "table",
) -> None:
    """Run SQL over the lake."""
    from ad_assets.cli.sql import read_query, run_query

    run_query(read_query(query, file), output)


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

    write_report(output, client, profiles or [], _as_day(first), _as_day(last))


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
    day: Annotated[datetime | None, _day_option("--date", "When an Amazon export was taken.")] = None,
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


def forget(
    client: Annotated[str | None, typer.Option(metavar="NAME", help="All accounts of this client.")] = None,
    account: Annotated[str | None, typer.Option(metavar="ID", help="One account, as ID or SOURCE:ID.")] = None,
    imported: Annotated[str | None, typer.Option("--import", metavar="ID", help="One of `import --list`.")] = None,
    table: Annotated[
        str | None, typer.Option(metavar="NAME", help="A table or a source that the settings no longer switch on.")
    ] = None,
    allow_again: Annotated[
        bool, typer.Option("--allow-again", help="Delete nothing: let `sync` fetch forgotten accounts again.")
    ] = False,
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Delete a client's, an account's, an import's or a table's data everywhere."""
    from ad_assets.cli import forget

    if [client, account, imported, table].count(None) != 3 or ((imported or table) and allow_again):
        raise BadUsage("Give one of --client, --account, --import and --table. --allow-again goes with the first two.")
    if table:
        raise typer.Exit(forget.forget_table(table, dry_run, yes))
    if imported:
        raise typer.Exit(forget.forget_import(imported, dry_run, yes))
    if allow_again:
        raise typer.Exit(forget.allow_again(client, account))
    raise typer.Exit(forget.forget_accounts(client, account, dry_run, yes))


def prune(
    unsettled: Annotated[
        bool, typer.Option("--unsettled", help="Also superseded answers for days that may still be restated.")
    ] = False,
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Delete the archived answers that no stored day rests on."""
    from ad_assets.cli.prune import prune

    prune(unsettled, dry_run, yes)


def take_over_postgres(
    clear: Annotated[bool, typer.Option("--clear", help="Also delete the rows that were copied so far.")] = False,
    yes: Yes = False,
) -> None:
    """Make the Postgres database the copy of this lake, in place of another."""
    from ad_assets.cli.take_over import take_over

    take_over("postgres", clear, yes)


def take_over_warehouse(yes: Yes = False) -> None:
    """Make the warehouse the copy of this lake, in place of another, whose rows are deleted."""
    from ad_assets.cli.take_over import take_over

    take_over("warehouse", True, yes)


def dbt_sources(
    warehouse: Annotated[bool, typer.Option("--warehouse", help="For the warehouse, if Postgres is on too.")] = False,
) -> None:
    """Print a dbt sources.yml for the tables in Postgres or the warehouse."""
    from ad_assets.cli.dbt_sources import print_dbt_sources

    print_dbt_sources(warehouse)


COMMANDS: dict[str, Callable[..., None]] = {
    "init": init,
    "demo": demo,
    "sync": sync,
    "ui": ui,
    "status": status,
    "rebuild": rebuild,
    "doctor": doctor,
    "sql": sql,
    "report": report,
    "close": close,
    "import": import_files,
    "forget": forget,
    "prune": prune,
    "take-over-postgres": take_over_postgres,
    "take-over-warehouse": take_over_warehouse,
    "dbt-sources": dbt_sources,
}
