"""Keeping the tables up to date."""

from typing import Annotated, Any

import typer

from ad_assets.cli.commands.options import First, Last, Names, Port, as_day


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
    raise typer.Exit(sync(names or [], as_day(first), as_day(last), account or [], take_over, **word))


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
    """Restore tables from the archive, and let Postgres catch up with the lake. Calls no vendor."""
    from ad_assets.cli.sync import rebuild

    raise typer.Exit(rebuild(names or [], as_day(first), as_day(last)))


COMMANDS: dict[str, Any] = {"demo": demo, "sync": sync, "ui": ui, "status": status, "rebuild": rebuild}
