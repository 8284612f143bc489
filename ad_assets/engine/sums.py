"""The money of some rows, by account, slice and currency."""

from decimal import Decimal
from typing import Any

import pyarrow as pa

from ad_assets.lake.table import Table


def money_by_slice(table: Table, rows: pa.Table) -> dict[tuple[str, str], Decimal]:
    """By account and slice, without zeros."""
    groups = (group for group in summed(table, rows).to_pylist() if group[table.money])
    return {(group.get(table.account, ""), slice_name(table, group)): group[table.money] for group in groups}


def keys_of_sums(table: Table) -> list[str]:
    return [name for name in (table.account, *table.sliced_by, table.currency) if name]


def summed(table: Table, rows: pa.Table, *more_keys: str) -> pa.Table:
    """The totals by account, slice and currency, in a form that can be summed again."""
    present = set(rows.column_names)
    keys, money = ([name for name in names if name in present] for names in (keys_of_sums(table), table.totals))
    groups = rows.select([*more_keys, *keys, *money]).group_by([*more_keys, *keys], use_threads=False)
    sums = groups.aggregate([(name, "sum") for name in money])
    columns = {name: sums[name] for name in more_keys} | {name: sums[name].cast(pa.string()) for name in keys}
    return pa.table(columns | {name: sums[f"{name}_sum"] for name in money})


def slice_name(table: Table, group: dict[str, Any]) -> str:
    return " / ".join(group.get(name) or "" for name in (*table.sliced_by, table.currency))
