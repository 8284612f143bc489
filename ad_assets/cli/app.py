"""The commands and their options. Each imports what it needs when it runs, so that the others start fast."""

import sys
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperGroup

from ad_assets.cli.output import say
from ad_assets.errors import BadUsage, Problem
from ad_assets.interrupts import interrupts_restored


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            with interrupts_restored():
                return super().invoke(ctx)
        except Problem as problem:
            say(problem, "error", "bold red")
            raise typer.Exit(2 if isinstance(problem, BadUsage) else 1) from None


app = typer.Typer(
    cls=_Commands,
    help="Google AdX revenue, AppsFlyer cost and Amazon Ads as checked daily partitions.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # it would print local variables, and so secrets
    rich_markup_mode=None,
)


def _day_option(flag: str, help_text: str) -> Any:
    return typer.Option(flag, formats=["%Y-%m-%d"], metavar="DAY", help=help_text)


def _day(moment: datetime | None) -> date | None:
    return moment.date() if moment else None


Names = Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="Sources or tables. Default: all.")]
First = Annotated[datetime | None, _day_option("--from", "The first day, as 2026-12-31.")]
Last = Annotated[datetime | None, _day_option("--to", "The last day, included.")]
Port = Annotated[int, typer.Option(help="Of Dagster's UI, on 127.0.0.1.")]


@app.command()
def demo(ui: Annotated[bool, typer.Option(help="Open Dagster afterwards.")] = True, port: Port = 3000) -> None:
    """Sync simulated vendors into a home of its own, print totals and open Dagster."""
    from ad_assets.cli.demo import demo

    raise typer.Exit(demo(ui, port))


def _option(flag: str, metavar: str, help_text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=help_text)


@app.command()
def init(
    adx_key: Annotated[str | None, _option("--adx-key", "REF", "A service account's JSON key.")] = None,
    network: Annotated[list[str] | None, _option("--network", "CODE", "Default: all in reach.")] = None,
    appsflyer: Annotated[str | None, _option("--appsflyer", "PLACE", "A folder or s3:// prefix.")] = None,
    login: Annotated[list[str] | None, _option("--amazon-login", "REF", "An Amazon login's JSON.")] = None,
    profile: Annotated[list[str] | None, _option("--profile", "ID", "Default: all in reach.")] = None,
    report: Annotated[
        list[str] | None,
        _option("--report", "[ID=]NAMES", "For all profiles, or one. Default: the usual 19."),
    ] = None,
    snapshot: Annotated[list[str] | None, _option("--snapshot", "[ID=]NAMES", "Default: all four.")] = None,
    start_date: Annotated[str | None, _option("--start-date", "DAY", "Default: the last 60 days.")] = None,
    currency: Annotated[str | None, _option("--currency", "CODE", "Default: the accounts' commonest.")] = None,
    lake: Annotated[str | None, _option("--lake", "PLACE", "A folder or s3:// prefix. Default: lake.")] = None,
    postgres: Annotated[str | None, _option("--postgres", "REF", "The URL of a database to copy to.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace settings that exist.")] = False,
    renew: Annotated[bool, typer.Option("--renew", help="Only get a new Amazon refresh token.")] = False,
    no_input: Annotated[bool, typer.Option("--no-input", help="Ask nothing, and take the defaults.")] = False,
) -> None:
    """Try your credentials, choose what to fetch, and write the settings.

    A REF says where a secret is kept: a path, env:NAME or aws-secret:NAME. NAMES are separated by commas,
    and may be patterns (sp_*), all or none. Flags for logins, ids and names can be repeated.
    """
    from ad_assets.cli.init import init
    from ad_assets.cli.init.flags import Flags

    flags = Flags(
        adx_key=adx_key,
        networks=network or [],
        appsflyer=appsflyer,
        amazon_logins=login or [],
        profiles=profile or [],
        reports=report or [],
        snapshots=snapshot or [],
        start_date=start_date,
        lake=lake,
        currency=currency,
        postgres=postgres,
        force=force,
        renew=renew,
        interactive=sys.stdin.isatty() and not no_input,
    )
    init(flags)


@app.command()
def report(
    output: Annotated[Path, typer.Option(dir_okay=False, metavar="FILE", help="Where to write it.")] = Path(
        "report.html"
    ),
    profile: Annotated[str | None, typer.Option(metavar="ID", help="Only this Amazon profile's data.")] = None,
    first: First = None,
    last: Last = None,
) -> None:
    """Write one HTML page with charts, which works offline."""
    from ad_assets.cli.report import write_report

    write_report(output, profile, _day(first), _day(last))


@app.command()
def doctor() -> None:
    """Try every credential, bucket and database."""
    from ad_assets.cli.doctor import doctor

    raise typer.Exit(doctor())


@app.command()
def sync(
    names: Names = None,
    first: First = None,
    last: Last = None,
    profile: Annotated[list[str] | None, typer.Option(metavar="ID", help="Only this Amazon profile.")] = None,
    accept_empty: Annotated[bool, typer.Option("--accept-empty", help="Let empty answers replace held days.")] = False,
) -> None:
    """Fetch what is due, or the given days again, and update ads.*."""
    from ad_assets.cli.sync import sync

    raise typer.Exit(sync(names or [], _day(first), _day(last), profile or [], accept_empty))


@app.command()
def ui(port: Port = 3000) -> None:
    """Run Dagster's UI and daemon, which keep the tables up to date."""
    from ad_assets.cli.ui import ui

    raise typer.Exit(ui(port))


@app.command()
def status(
    names: Names = None,
    check: Annotated[bool, typer.Option("--check", help="Exit 1 if any day needs attention.")] = False,
) -> None:
    """Show which days are stored, missing, held, outdated and about to expire."""
    from ad_assets.cli.status import status

    raise typer.Exit(int(status(names or []) and check))


@app.command()
def sql(
    query: Annotated[str, typer.Argument(help="In DuckDB's dialect, such as: FROM ads.daily")],
    output: Annotated[Literal["table", "csv", "json"], typer.Option("--format")] = "table",
) -> None:
    """Run SQL over the lake."""
    from ad_assets.cli.sql import run_query

    run_query(query, output)


@app.command("import")
def import_files(
    table: str,
    files: Annotated[list[Path], typer.Argument(exists=True, dir_okay=False)],
    account: Annotated[str | None, typer.Option(metavar="ID", help="The network code or profile id.")] = None,
    currency: Annotated[str | None, typer.Option(metavar="CODE", help="If the files do not say.")] = None,
    time_zone: Annotated[str | None, typer.Option(metavar="ZONE", help="Such as Europe/Berlin.")] = None,
    day: Annotated[datetime | None, _day_option("--date", "When an Amazon export was taken.")] = None,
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
    from ad_assets.sources.source import ImportOptions

    taken_on = str(day.date()) if day else None
    options = ImportOptions(account, currency and currency.upper(), time_zone, taken_on, date_order, decimal_mark)
    raise typer.Exit(import_files(table, files, options, replace, closed_account, dry_run))


@app.command()
def rebuild(names: Names = None, first: First = None, last: Last = None) -> None:
    """Restore tables from the archive, and bring Postgres level with the lake. Calls no vendor."""
    from ad_assets.cli.sync import rebuild

    raise typer.Exit(rebuild(names or [], _day(first), _day(last)))
