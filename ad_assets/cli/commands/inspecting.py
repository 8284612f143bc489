"""Looking into the set-up and the lake."""

from typing import Annotated, Any, Literal

import typer


def doctor() -> None:
    """Try every credential, bucket and database."""
    from ad_assets.cli.doctor import doctor

    raise typer.Exit(doctor())


def sql(
    query: Annotated[str, typer.Argument(help="In DuckDB's dialect, such as: FROM ads.daily")],
    output: Annotated[Literal["table", "csv", "json"], typer.Option("--format")] = "table",
) -> None:
    """Run SQL over the lake."""
    from ad_assets.cli.sql import run_query

    run_query(query, output)


COMMANDS: dict[str, Any] = {"doctor": doctor, "sql": sql}
