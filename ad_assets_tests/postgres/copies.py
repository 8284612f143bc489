"""Reading Postgres, and comparing it with the lake."""

from collections import Counter

import psycopg

from ad_assets.lake.query import View, sql


def query(url, statement, parameters=None):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else None


def in_lake(lake, table, names=()):
    rows = sql(lake, f"FROM {table.name}", {table.name: View(table)})
    return Counter(tuple(row.values()) for row in rows.select(list(names or table.by_name)).to_pylist())


def in_postgres(url, table, names=()):
    columns = ", ".join(f'"{name}"' for name in names or table.by_name)
    return Counter(query(url, f"SELECT {columns} FROM {table.name}"))


def assert_level(url, lake, tables):
    for table in tables:
        rows = in_lake(lake, table)
        assert rows, f"{table.name} has nothing to compare"
        assert in_postgres(url, table) == rows, table.name
