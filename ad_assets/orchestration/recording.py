"""Records each day's outcome and checks in Dagster. All use of its internals is here.

Dagster's public API gives one verdict for a run's whole range. One for each day takes hand-made events.
"""

import sqlite3
import threading
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import date
from functools import cache
from itertools import chain
from typing import Any

import dagster as dg
import sqlalchemy
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData,
)
from dagster._core.events import AssetMaterializationPlannedData
from dagster._core.storage.event_log import SqliteEventLogStorage

from ad_assets.days import CURRENT
from ad_assets.engine.group import TableGroup
from ad_assets.engine.outcomes import Outcome, Verdict
from ad_assets.lake.lake import Lake
from ad_assets.lake.table import Table
from ad_assets.orchestration.metadata import days_metadata, states_metadata
from ad_assets.orchestration.names import asset_key, partition_key

Event = dg.AssetMaterialization | dg.AssetObservation | dg.AssetCheckEvaluation
_NO_RUN = ""


def record_in_run(
    context: dg.AssetExecutionContext,
    lake: Lake,
    table: Table,
    days: Sequence[Outcome],
    partitions: Collection[date],
) -> Iterator[Event | dg.MaterializeResult]:
    key = asset_key(table)
    if key in context.selected_asset_keys:
        whole = {outcome.day for outcome in days if outcome.verdict is Verdict.STORED}
        if whole == set(partitions or [CURRENT]):
            # Only a result lets the run's downstream steps go ahead, but it speaks for the whole range.
            for day, metadata in days_metadata(lake, table, days).items():
                context.add_asset_metadata(metadata, key, partition_key(day))
            yield dg.MaterializeResult(asset_key=key)
        else:
            yield from _day_events(lake, table, days)
            for outcome in days if table.partitioned else ():
                if outcome.verdict is Verdict.FAILED and not partitions:
                    _plan_day(context, outcome, context.run.run_id)
                elif outcome.verdict is Verdict.UNAVAILABLE and partitions:
                    _plan_day(context, outcome, _NO_RUN)  # so that another day's failure leaves it grey
    yield from _selected_evaluations(context, table, days)


def record_at_once(
    context: dg.AssetExecutionContext, lake: Lake, table: Table, days: Sequence[Outcome], cancelled: threading.Event
) -> None:
    """Stored days, from any thread: these events do not wait for the step to yield."""
    op = context.op_execution_context
    for event in chain(_day_events(lake, table, days), _selected_evaluations(context, table, days)):
        if cancelled.is_set():
            return
        if isinstance(event, dg.AssetCheckEvaluation):  # which `log_event` does not take
            op._events.append(dg.DagsterEvent.asset_check_evaluation(op.get_step_execution_context(), event))
        else:
            op.log_event(event)


def record_in_op(context: dg.OpExecutionContext, lake: Lake, table: Table, days: Sequence[Outcome]) -> Iterator[Event]:
    yield from _day_events(lake, table, days)
    yield from _evaluations(context.instance, context.run.run_id, table, days)


def unrecorded(instance: dg.DagsterInstance, source: TableGroup, table: Table) -> set[date]:
    """Stored days that Dagster does not know, or on which its last word is a run that never got to them."""
    stored = source.lake.files(table).keys() & {CURRENT, *source.context.days()}
    if not stored:
        return set()
    done, planned = _materializations(instance, table), _plans(instance, table)
    return {day for day in stored if done.get(key := partition_key(day), 0) <= planned.get(key, 0)}


def _day_events(lake: Lake, table: Table, days: Sequence[Outcome]) -> Iterator[Event]:
    stored = days_metadata(lake, table, [outcome for outcome in days if outcome.verdict is Verdict.STORED])
    for outcome in days:
        key, partition = asset_key(table), partition_key(outcome.day)
        if outcome.day in stored:
            yield dg.AssetMaterialization(key, partition=partition, metadata=stored[outcome.day])
        elif outcome.verdict is Verdict.INCOMPLETE or outcome.findings:
            yield dg.AssetObservation(key, partition=partition, metadata=states_metadata(outcome))


def _plan_day(context: dg.AssetExecutionContext, outcome: Outcome, run_id: str) -> None:
    """Dagster shows a day red if the last run to plan it failed without materializing it."""
    planned = AssetMaterializationPlannedData(asset_key(outcome.table), str(outcome.day), None)
    step = context.op_execution_context.get_step_execution_context().step.key
    event = dg.DagsterEvent.build_asset_materialization_planned_event(context.job_name, step, planned)
    context.instance.report_dagster_event(event, run_id)


def _selected_evaluations(context: dg.AssetExecutionContext, table: Table, days: Sequence[Outcome]) -> Iterator[Event]:
    selected = context.selected_asset_check_keys
    for evaluation in _evaluations(context.instance, context.run.run_id, table, days):
        if evaluation.asset_check_key in selected:
            yield evaluation


def _evaluations(
    instance: dg.DagsterInstance, run_id: str, table: Table, days: Sequence[Outcome]
) -> Iterator[dg.AssetCheckEvaluation]:
    storage_ids = _materializations(instance, table) if table.checks and days else {}
    for outcome in days:
        partition = partition_key(outcome.day)
        # A passing check shows as missing unless it points at its materialization.
        storage_id = storage_ids.get(partition)
        target = storage_id and AssetCheckEvaluationTargetMaterializationData(
            storage_id=storage_id, run_id=run_id, timestamp=time.time()
        )
        for check in table.checks:
            complaints = outcome.complaints(check)
            if complaints or outcome.verdict is Verdict.STORED:
                yield dg.AssetCheckEvaluation(
                    asset_key(table),
                    check.value,
                    passed=not complaints,
                    metadata={"cause": dg.MetadataValue.text("\n".join(complaints))} if complaints else {},
                    target_materialization_data=target or None,
                    severity=dg.AssetCheckSeverity.ERROR if check.blocks else dg.AssetCheckSeverity.WARN,
                    partition=partition,
                )


def _materializations(instance: dg.DagsterInstance, table: Table) -> Mapping[Any, int]:
    """The latest one's event id, by partition."""
    key = asset_key(table)
    if table.partitioned:
        return instance.get_latest_storage_id_by_partition(key, dg.DagsterEventType.ASSET_MATERIALIZATION)
    latest = instance.fetch_materializations(key, limit=1).records
    return {None: latest[0].storage_id} if latest else {}


def _plans(instance: dg.DagsterInstance, table: Table) -> Mapping[Any, int]:
    """The same for the events with which runs announce what they will materialize."""
    key, kind = asset_key(table), dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED
    if table.partitioned:
        return instance.get_latest_storage_id_by_partition(key, kind)
    latest = instance.get_latest_planned_materialization_info(key)
    return {None: latest.storage_id} if latest else {}


@contextmanager
def open_event_log(instance: dg.DagsterInstance) -> Iterator[None]:
    """For every event Dagster opens SQLite anew and looks up its tables, which is most of the event's cost."""
    storage = instance.event_log_storage
    if not isinstance(storage, SqliteEventLogStorage) or "_connect" in vars(storage):
        yield
        return
    connect_afresh, engines = storage._connect, {}

    @contextmanager
    def connect(shard: str) -> Iterator[sqlalchemy.Connection]:
        if shard not in engines:
            with connect_afresh(shard):  # creates the tables
                engines[shard] = engine = sqlalchemy.create_engine(
                    storage.conn_string_for_shard(shard), connect_args={"timeout": 60}
                )
            sqlalchemy.event.listen(engine, "connect", _sync_at_checkpoints)
            closing.callback(engine.dispose)
        with engines[shard].begin() as connection:
            yield connection

    with ExitStack() as closing:
        for name, stand_in in (("_connect", connect), ("has_table", cache(storage.has_table))):
            vars(storage)[name] = stand_in
            closing.callback(vars(storage).pop, name)
        yield


def _sync_at_checkpoints(connection: sqlite3.Connection, _: object) -> None:
    """A power cut may lose the last events, which the next run records again from the lake."""
    connection.execute("PRAGMA synchronous = NORMAL")
