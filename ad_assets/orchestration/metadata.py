"""What Dagster shows of a table and of each of its days."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, timedelta

import dagster as dg

from ad_assets.engine.outcomes import Outcome
from ad_assets.errors import Problem
from ad_assets.lake.dayfile import DayFile
from ad_assets.lake.findings import Severity, listed
from ad_assets.lake.lake import Lake
from ad_assets.lake.ledger import sum_totals
from ad_assets.lake.table import Check, Table
from ad_assets.orchestration.names import asset_key

Metadata = dict[str, dg.MetadataValue]

_PREVIEW_ROWS, _PREVIEW_COLUMNS = 3, 6
_CHECKS = {
    Check.HEADER: "Required columns are there, and every value fits its type. Otherwise the day is not published.",
    Check.ROW_COUNT: "The answer is whole, and holds only the days asked for. Otherwise the day is not published.",
    Check.CONTINUITY: "No newer answer emptied the day, or lost most of an app's cost at a network.",
    Check.MATCHES_SUMMARY: "The detail and the summary of one delivery hold the same cost.",
}


def asset_spec(table: Table, days: dg.PartitionsDefinition, kinds: set[str]) -> dg.AssetSpec:
    return dg.AssetSpec(
        asset_key(table),
        description=table.description,
        group_name=table.source,
        kinds=kinds,
        deps=[asset_key(name) for name in table.inputs],
        partitions_def=days if table.partitioned else None,
        metadata={"dagster/column_schema": _schema(table), "dagster/table_name": table.name},
        freshness_policy=dg.FreshnessPolicy.time_window(
            fail_window=timedelta(hours=48), warn_window=timedelta(hours=30)
        ),
        skippable=True,  # or a step that returns would mark the days that it left out as done
    )


def check_specs(table: Table, days: dg.PartitionsDefinition) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(
            check.value,
            asset=asset_key(table),
            description=_CHECKS[check],
            partitions_def=days if table.partitioned else None,
        )
        for check in table.checks
    ]


def days_metadata(lake: Lake, table: Table, stored: Sequence[Outcome]) -> dict[date, Metadata]:
    """A schema takes ten times the room of all the rest in Dagster's log, so one day of a run carries it."""
    metadata = {outcome.day: _day_metadata(outcome) for outcome in stored}
    with_rows = [outcome.day for outcome in stored if any(entry.rows for entry in outcome.ledger.values())]
    with suppress(Problem):  # a day is recorded even without its preview
        for day, preview in lake.of_files(table, with_rows, _preview, damaged={}).items():
            metadata[day]["preview"] = preview
    if stored:
        metadata[stored[-1].day]["dagster/column_schema"] = dg.MetadataValue.table_schema(_schema(table))
    return metadata


def _day_metadata(outcome: Outcome) -> Metadata:
    table, ledger = outcome.table, outcome.ledger
    metadata: Metadata = {
        "dagster/row_count": dg.MetadataValue.int(sum(entry.rows for entry in ledger.values())),
        "columns": dg.MetadataValue.text(", ".join(table.by_name)),
        "origin": dg.MetadataValue.text(listed(dict.fromkeys(entry.origin for entry in ledger.values()))),
        **states_metadata(outcome),
    }
    for currency, amounts in sum_totals(ledger).items():
        metadata |= {
            f"{name} {currency}": dg.MetadataValue.float(float(a)) for name, a in amounts.items() if a is not None
        }
    return metadata


def states_metadata(outcome: Outcome) -> Metadata:
    states = Counter(status.state for status in outcome.statuses)
    texts = {
        "accounts" if outcome.table.account else "state": ", ".join(
            f"{count} {state}" if outcome.table.account else state for state, count in states.items()
        ),
        "warnings": listed(dict.fromkeys(f.message for f in outcome.findings if f.severity is not Severity.FAILED)),
    }
    return {name: dg.MetadataValue.text(text) for name, text in texts.items() if text}


def _schema(table: Table) -> dg.TableSchema:
    return dg.TableSchema([dg.TableColumn(c.name, c.kind.sql, c.description) for c in table.columns])


def _preview(file: DayFile) -> dg.MetadataValue:
    """As JSON, which the UI never takes for markup."""
    columns = list(dict.fromkeys([*file.table.file_schema.names[:_PREVIEW_COLUMNS], *file.table.totals]))
    rows = file.head(_PREVIEW_ROWS, columns)
    return dg.MetadataValue.json([{k: v if v is None else str(v) for k, v in row.items()} for row in rows])
