"""The program: its commands, and the exit status of a failure."""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from ad_assets.cli.commands import COMMANDS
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
    pretty_exceptions_enable=False,  # Typer would print local variables, and with them secrets.
    rich_markup_mode=None,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"ad-assets {version('ad_assets')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


for name, command in COMMANDS.items():
    app.command(name)(command)
