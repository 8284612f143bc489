"""The command `dbt-sources` describes the tables in Postgres or the warehouse as a dbt `sources.yml`."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

import yaml

from ad_assets.errors import BadUsage
from ad_assets.lake.table import ColumnType, Table
from ad_assets.project import Project

_POSTGRES = {kind: kind.sql for kind in ColumnType}


def print_dbt_sources(for_warehouse: bool) -> None:
    project = Project.open()
    if for_warehouse and project.warehouse is None:
        raise BadUsage("The settings have no [warehouse]. Add it, or leave out --warehouse.")
    driver = project.warehouse.driver() if project.warehouse and (for_warehouse or not project.postgres) else None
    types, spelled = (driver.types, driver.spelled) if driver else (_POSTGRES, str)
    # A DuckDB file is the profile's own database, whatever its name.
    database = {"database": driver.settings.database} if driver and driver.settings.kind != "duckdb" else {}
    sources = [
        {"name": name, **database, "tables": [_table(table, types, spelled) for table in group.tables]}
        for name, group in project.groups.items()
        if group.tables
    ]
    yaml.safe_dump({"version": 2, "sources": sources}, sys.stdout, sort_keys=False, width=120)


def _table(table: Table, types: Mapping[ColumnType, str], spelled: Callable[[str], str]) -> dict[str, Any]:
    columns = [
        {
            "name": spelled(each.name),
            "description": _text(each.description),
            "data_type": types[each.kind],
            "quote": True,
        }
        for each in table.columns
    ]
    freshness = {} if table.sql else {"config": {"loaded_at_field": "loaded_at"}}
    return {"name": table.short_name, "description": _text(table.description), **freshness, "columns": columns}


def _text(description: str) -> str:
    """dbt renders a description as Jinja, and one can hold the header of a user's file."""
    return description.replace("{", "{{ '{' }}")
