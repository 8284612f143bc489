"""Writing the settings."""

import sys
from typing import Annotated, Any

import typer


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


COMMANDS: dict[str, Any] = {"init": init}
