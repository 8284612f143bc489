"""The money of some rows, by account, slice and currency."""

from decimal import Decimal
from typing import Any

import pyarrow as pa

from ad_assets.engine.checks.figures import SEPARATOR
from ad_assets.lake.table import Table


def money_by_slice(table: Table, rows: pa.Table) -> dict[tuple[str, str], Decimal]:
    """By account and slice, without zeros."""
    groups = (group for group in summed(table, rows).to_pylist() if group[table.money])
    return {(group.get(table.account, ""), slice_name(table, group)): group[table.money] for group in groups}


def keys_of_sums(table: Table) -> list[str]:
    return [name for name in (table.account, *table.sliced_by, table.currency) if name]


def summed(table: Table, rows: pa.Table, *more_keys: str) -> pa.Table:
    """The totals and the traffic by account, slice and currency, in a form that can be summed again."""
    present = set(rows.column_names)
    keys = [name for name in keys_of_sums(table) if name in present]
    figures = [name for name in (*table.totals, table.traffic) if name in present]
    groups = rows.select([*more_keys, *keys, *figures]).group_by([*more_keys, *keys], use_threads=False)
    sums = groups.aggregate([(name, "sum") for name in figures])
    columns = {name: sums[name] for name in more_keys} | {name: sums[name].cast(pa.string()) for name in keys}
    return pa.table(columns | {name: sums[f"{name}_sum"] for name in figures})


def slice_name(table: Table, group: dict[str, Any]) -> str:
    return SEPARATOR.join(group.get(name) or "" for name in (*table.sliced_by, table.currency))
