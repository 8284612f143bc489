"""Looking into the set-up and the lake."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer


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


COMMANDS: dict[str, Any] = {"doctor": doctor, "sql": sql}
