"""Options that several commands take."""

from datetime import date, datetime
from typing import Annotated, Any

import typer


def day_option(flag: str, help_text: str) -> Any:
    return typer.Option(flag, formats=["%Y-%m-%d"], metavar="DAY", help=help_text)


def as_day(moment: datetime | None) -> date | None:
    return moment.date() if moment else None


Names = Annotated[list[str] | None, typer.Argument(metavar="NAME", help="Sources or tables. Default: all.")]
First = Annotated[datetime | None, day_option("--from", "The first day, as 2026-12-31.")]
Last = Annotated[datetime | None, day_option("--to", "The last day, included.")]
Port = Annotated[int, typer.Option(help="Of Dagster's UI.")]
