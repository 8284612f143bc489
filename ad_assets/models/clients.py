"""The clients' own currencies and budgets, and `ads.pacing`."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

import pyarrow as pa

from ad_assets.engine.feeds import Frame
from ad_assets.lake.lake import Lake
from ad_assets.lake.table import ColumnType
from ad_assets.models import conversion, tables
from ad_assets.models.inputs import Inputs, table_of
from ad_assets.models.queries import query

PACING = replace(tables.PACING, sql=query("pacing"), inputs=(tables.CLIENT_DAILY.name,))
_BUDGETS = pa.schema({"date": pa.date32(), "client": pa.string(), "monthly_budget": ColumnType.MONEY.arrow})


def rates(inputs: Inputs) -> Frame:
    """Returns the rates into each currency that a client has."""

    def frames() -> list[Frame]:
        codes = sorted({client.currency or inputs.currency for client in inputs.served.values()})
        return [conversion.rates(replace(inputs, currency=code)) for code in codes]

    def fingerprints(days: Sequence[date]) -> dict[date, list[object]]:
        found = [frame.fingerprints(days) for frame in frames()]
        return {day: [each.get(day) for each in found] for day in days}

    def rows(days: Sequence[date]) -> pa.Table:
        return pa.concat_tables(frame.rows(days) for frame in frames())

    return Frame("rates", fingerprints, rows, [tables.FX_RATES])


def budgets(inputs: Inputs) -> Frame:
    """Returns the budget of each day's month, for each client."""

    def fingerprints(days: Sequence[date]) -> dict[date, list[object]]:
        months = {day.replace(day=1) for day in days}
        found: dict[date, list[object]] = {m: [each.budget(m) for each in inputs.served.values()] for m in months}
        return {day: found[day.replace(day=1)] for day in days}

    def rows(days: Sequence[date]) -> pa.Table:
        return table_of(
            ((day, name, each.budget(day)) for day in days for name, each in inputs.served.items()), _BUDGETS
        )

    return Frame("budgets", fingerprints, rows)


def pacing(lake: Lake, client_days: pa.Table) -> list[dict]:
    """Returns the rows with a budget that `ads.pacing` has for these rows of `ads.client_daily`."""
    from ad_assets.lake.query import sql  # DuckDB is slow to import.

    text = f"CREATE SCHEMA ads; CREATE VIEW ads.client_daily AS FROM client_days;\n{PACING.sql}"
    rows = sql(lake, text, {}, frames={"client_days": client_days}).cast(PACING.schema).sort_by("client")
    return [row for row in rows.to_pylist() if row["budget"] is not None]
