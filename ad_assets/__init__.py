"""Advertising money as checked daily partitions in Dagster."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import dagster
    import pandas

    from ad_assets.settings import Settings

__all__ = ["build_definitions", "read"]


def read(table: str, start: date | str | None = None, end: date | str | None = None) -> "pandas.DataFrame":
    """Returns a table's rows from `start` to `end`, both included, with real dates and money as floats."""
    from ad_assets.notebook import read

    return read(table, start, end)


def build_definitions(
    settings: "Settings | Path | str | None" = None, resources: Mapping[str, object] | None = None
) -> "dagster.Definitions":
    """Returns the assets, checks, jobs, sensors, schedules and resources, to merge into a Dagster project.

    `resources` replaces ours of the same keys.
    """
    from ad_assets.orchestration.build import build_definitions
    from ad_assets.settings import Settings

    return build_definitions(settings if isinstance(settings, Settings) else Settings.load(settings), resources)
