"""Which of a source's tables need a run. `sync`, the sensors and the schedules all ask here."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import dagster as dg

from ad_assets.engine.group import TableGroup
from ad_assets.engine.outcomes import Verdict, outcomes
from ad_assets.engine.planner import SyncRequest, in_order
from ad_assets.engine.states import Due
from ad_assets.engine.survey import Survey
from ad_assets.errors import Problem
from ad_assets.lake.ledger import fingerprint
from ad_assets.lake.table import Table
from ad_assets.orchestration.names import asset_key
from ad_assets.orchestration.recording import unrecorded
from ad_assets.project import Project


@dataclass
class Work:
    tables: list[Table] = field(default_factory=list)
    has_gaps: bool = False
    """More than re-reads."""
    fingerprint: str = ""
    """The same for as long as the same work stays undone."""


def work_to_do(instance: dg.DagsterInstance, project: Project, source: TableGroup, request: SyncRequest) -> Work:
    with source.lake.listed(source.surveyed_tables()):
        return _work(instance, project, source, request)


def _work(instance: dg.DagsterInstance, project: Project, source: TableGroup, request: SyncRequest) -> Work:
    work, behind = Work(), _behind_in_postgres(project, request.tables)
    for table in (table for stage in in_order(request.tables) for table in stage):
        if not {each.name for each in work.tables}.isdisjoint(table.inputs):
            work.tables.append(table)  # it follows what it is made from
            continue
        survey = Survey(source, table)
        due = [
            (
                cell.due,
                cell.day,
                cell.account,
                cell.entry and cell.entry.fetched_at,
                cell.fetchable and survey.policies[cell.account].on_offer(cell.day),
            )
            for cell in survey.open_statuses()
            if (cell.due and request.covers(table, cell.account)) or request.accepts(table, cell)
        ]
        lags = table in behind or (not due and _dagster_lags(instance, source, table))
        if due or lags:
            work.tables.append(table)
            work.has_gaps |= lags or any(reason is Due.GAP for reason, *_ in due)
            work.fingerprint = fingerprint(work.fingerprint, table.name, due)
    return work


def selection(source: TableGroup, tables: Sequence[Table]) -> list[dg.AssetKey]:
    """With the daily tables under them, since Dagster fails a run without partitions that leaves one out."""
    names, daily = {table.name for table in tables}, {table.name for table in source.tables if table.partitioned}
    for stage in reversed(in_order(source.tables)):
        names |= {name for table in stage if table.name in names for name in table.inputs} & daily
    return list(map(asset_key, sorted(names)))


def _dagster_lags(instance: dg.DagsterInstance, source: TableGroup, table: Table) -> bool:
    found = outcomes(source, table, unrecorded(instance, source, table))
    return any(outcome.verdict is Verdict.STORED for outcome in found)


def _behind_in_postgres(project: Project, tables: Sequence[Table]) -> Sequence[Table]:
    with suppress(Problem):
        return project.postgres.behind(tables) if project.postgres else []
    return tables[:1]  # so that a run fails with the cause
