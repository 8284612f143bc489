"""The tables' declarations as a dbt `sources.yml`."""

from collections.abc import Sequence
from typing import Any

from ad_assets.lake.table import Column, Table


def dbt_sources(tables: Sequence[Table]) -> dict[str, Any]:
    schemas = dict.fromkeys(table.source for table in tables)
    sources = [{"name": name, "tables": [_table(t) for t in tables if t.source == name]} for name in schemas]
    return {"version": 2, "sources": sources}


def _table(table: Table) -> dict[str, Any]:
    described = {"name": table.short_name, "description": _text(table.description)}
    freshness = {} if table.sql else {"config": {"loaded_at_field": "loaded_at"}}
    return described | freshness | {"columns": list(map(_column, table.columns))}


def _column(column: Column) -> dict[str, Any]:
    return {"name": column.name, "description": _text(column.description), "data_type": column.kind.sql, "quote": True}


def _text(description: str) -> str:
    """dbt renders a description as Jinja, and one can hold the header of a user's file."""
    return description.replace("{", "{{ '{' }}")
