"""Reading a warehouse, and comparing it with the lake."""

from dataclasses import replace

import pytest

from ad_assets.lake.query import View, sql
from ad_assets.lake.table import ColumnType


def execute(project, statement):
    """`{ads.spend}` stands for that table's name as the warehouse spells it."""
    driver = project.warehouse.driver()
    for name in project.tables:
        statement = statement.replace(f"{{{name}}}", driver.table(*name.split(".")))
    with driver.connected():
        return driver.execute(statement)


def assert_level(project, tables=None):
    """Returns how many rows are equal. A day is not copied again for the sake of where its rows came from."""
    driver, count = project.warehouse.driver(), 0
    views = {name: View(each) for name, each in project.tables.items()}
    switched_on = [table for group in project.groups.values() for table in group.tables]
    with driver.connected():
        for whole in switched_on if tables is None else tables:
            table = replace(whole, columns=tuple(column for column in whole.columns if not column.provenance))
            copied = _sorted(table, _rows(driver, table))
            in_lake = sql(project.lake, f"FROM {table.name}", views).select(list(table.by_name))
            wanted = _sorted(table, (row.values() for row in in_lake.to_pylist()))
            assert len(copied) == len(wanted), table.name
            # BigQuery's emulator casts to three decimal places, where BigQuery keeps nine. Only views cast.
            is_rough = table.sql and project.settings.warehouse.kind == "bigquery"
            for (others, money), (wanted_others, wanted_money) in zip(copied, wanted, strict=True):
                assert others == wanted_others, (table.name, others, wanted_others)
                assert money == (pytest.approx(wanted_money, abs=0.005) if is_rough else wanted_money), (
                    table.name,
                    money,
                    wanted_money,
                )
            count += len(copied)
    return count


def _rows(driver, table):
    """Snowflake's emulator sends a null time as 1970, so the query also says which values are null."""
    nulls = ", ".join(f"{driver.quoted(name)} IS NULL" for name in table.by_name)
    name, count = driver.table(table.source, table.short_name), len(table.columns)
    for row in driver.execute(f"SELECT {driver.names(table.by_name)}, {nulls} FROM {name} AS copied"):
        yield [None if is_null else value for value, is_null in zip(row[:count], row[count:], strict=True)]


def _sorted(table, rows):
    """Returns each row's other values, and its money."""
    is_money = [column.kind is ColumnType.MONEY for column in table.columns]
    parted = [
        tuple([value for value, flag in zip(row, is_money, strict=True) if flag is wanted] for wanted in (False, True))
        for row in rows
    ]
    return sorted(parted, key=lambda row: [[(value is None, value) for value in part] for part in row])
