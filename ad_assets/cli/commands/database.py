"""The copy in Postgres."""

from typing import Annotated, Any

import typer


def take_over(
    clear: Annotated[bool, typer.Option("--clear", help="Also delete the rows that were copied so far.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Make the Postgres database the copy of this lake, in place of another."""
    from ad_assets.cli.database import take_over

    take_over(clear, yes)


def dbt_sources() -> None:
    """Print a dbt sources.yml for the tables in Postgres."""
    from ad_assets.cli.database import print_dbt_sources

    print_dbt_sources()


COMMANDS: dict[str, Any] = {"take-over-postgres": take_over, "dbt-sources": dbt_sources}
