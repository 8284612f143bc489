"""How tables, days and groups are named in Dagster."""

from datetime import date

import dagster as dg

from ad_assets.days import CURRENT
from ad_assets.lake.table import Table

OUR_RUN_TAG = "ad_assets/run"
ONLY_DUE_TAG = "ad_assets/due"
"""This tag marks a run that does what is due. The tries of the same work share its value."""


def named(*parts: str) -> str:
    """Returns the name of a job, step, pool, resource, sensor or schedule."""
    return "_".join(("ad_assets", *parts))


def run_tags(group: str) -> dict[str, str]:
    return {OUR_RUN_TAG: "true", f"ad_assets/{group}": "true"}


def asset_key(table: Table | str) -> dg.AssetKey:
    return dg.AssetKey((table if isinstance(table, str) else table.name).split("."))


def partition_key(day: date) -> str | None:
    return None if day == CURRENT else str(day)


def day_of(partition: str | None) -> date:
    return date.fromisoformat(partition) if partition else CURRENT
