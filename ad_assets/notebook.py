"""Tables as pandas frames."""

from datetime import date

import pandas as pd
import pyarrow as pa

from ad_assets.errors import BadUsage
from ad_assets.lake.query import View, sql
from ad_assets.lake.table import ColumnType, Table
from ad_assets.project import Project

_FOR_PANDAS = {ColumnType.MONEY: "DOUBLE", ColumnType.DATE: "TIMESTAMP"}


def read(name: str, start: date | str | None, end: date | str | None) -> pd.DataFrame:
    project = Project.open()
    table, first, last = project.table(name), _day(start or date.min), _day(end or date.max)
    if first > last:
        raise BadUsage(f"The start, {first}, is after the end, {last}. Swap them.")
    return frame(project, table, first, last)


def frame(project: Project, table: Table, first: date, last: date) -> pd.DataFrame:
    span = f"date BETWEEN DATE '{first}' AND DATE '{last}'" if table.partitioned else "true"
    columns = ", ".join(f'"{c.name}"::{_FOR_PANDAS.get(c.kind, c.kind.sql)} AS "{c.name}"' for c in table.columns)
    rows = sql(
        project.lake,
        f'SELECT {columns} FROM "{table.source}"."{table.short_name}" WHERE {span}',
        {name: View(each) for name, each in project.tables.items()},
    )
    # A count with nulls would otherwise turn into floats.
    return rows.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)


def _day(value: date | str) -> date:
    try:
        return date.fromisoformat(value) if isinstance(value, str) else date(value.year, value.month, value.day)
    except ValueError:
        raise BadUsage(f"{value!r} is not a day. Write it as 2026-12-31.") from None
