"""Taking data out."""

from typing import Annotated, Any

import typer

DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask.")]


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
    from ad_assets.errors import BadUsage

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


COMMANDS: dict[str, Any] = {"forget": forget, "prune": prune}
