"""How a table and its checks are declared to Dagster."""

import warnings
from collections.abc import Container
from datetime import timedelta

import dagster as dg

from ad_assets.engine.group import TableGroup
from ad_assets.engine.source import Source
from ad_assets.lake.table import Check, Table
from ad_assets.orchestration.names import asset_key
from ad_assets.orchestration.resources import IO_MANAGER

_FRESHNESS = dg.FreshnessPolicy.time_window(fail_window=timedelta(hours=48), warn_window=timedelta(hours=30))
_CHECKS = {
    Check.HEADER: "Required columns are there, and every value fits its type. Otherwise the day is not published.",
    Check.ROW_COUNT: "The answer is whole, and holds only the days asked for. Otherwise the day is not published.",
    Check.CONTINUITY: "No account is lost, no figures are missing, and the newest answer is plausible beside the "
    "stored one and the neighbouring days.",
    Check.MATCHES_SUMMARY: "The money agrees with the vendor's other reports of the same day. A day with nothing to "
    "compare has no result.",
    Check.COMPLETE: "Every account that feeds the day has a sound answer for the whole of it, and a rate. A day "
    "that is still under way has no result.",
}


def checks_of(group: TableGroup, table: Table) -> list[Check]:
    tied_out = [Check.MATCHES_SUMMARY] if group.witnesses(table) else []
    return list(dict.fromkeys([*table.checks, *tied_out]))


def asset_spec(group: TableGroup, table: Table, assets: Container[str], kinds: set[str]) -> dg.AssetSpec:
    """`assets` names the tables that are switched on: what is left of any other is no asset."""
    columns = [dg.TableColumn(column.name, column.kind.sql, column.description) for column in table.columns]
    # A model without days is computed only when its inputs change, which may be months apart.
    is_daily = not table.sql and (table.partitioned or isinstance(group, Source))
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):  # Virtual assets are a preview.
        return dg.AssetSpec(
            asset_key(table),
            description=table.description,
            group_name=table.source,
            kinds={"view"} if table.sql else kinds,
            deps=[asset_key(name) for name in table.inputs if name in assets],
            partitions_def=_partitions(group, table),
            metadata={"dagster/column_schema": dg.TableSchema(columns), "dagster/table_name": table.name},
            freshness_policy=_FRESHNESS if is_daily else None,
            skippable=not table.sql,  # Otherwise a step that returns would mark the days that it left out as done.
            is_virtual=bool(table.sql),
        ).with_io_manager_key(IO_MANAGER)


def check_specs(group: TableGroup, table: Table) -> list[dg.AssetCheckSpec]:
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):  # Checks for each day are a preview.
        return [
            dg.AssetCheckSpec(
                check.value,
                asset=asset_key(table),
                description=_CHECKS[check],
                blocking=check.blocks,
                partitions_def=_partitions(group, table),
            )
            for check in checks_of(group, table)
        ]


def _partitions(group: TableGroup, table: Table) -> dg.PartitionsDefinition | None:
    return dg.DailyPartitionsDefinition(str(group.context.start_date), end_offset=1) if table.partitioned else None
