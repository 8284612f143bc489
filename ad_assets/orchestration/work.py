"""Which of a group's tables need a run. `sync`, the sensors and the schedules all ask here."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import dagster as dg

from ad_assets.engine.group import TableGroup
from ad_assets.engine.planner import SyncRequest, in_order, witness_to_fetch
from ad_assets.engine.states import DayStatus, Due
from ad_assets.engine.survey import Survey, survey_of
from ad_assets.errors import Problem
from ad_assets.lake.ledger import fingerprint
from ad_assets.lake.table import Table
from ad_assets.orchestration.names import asset_key
from ad_assets.orchestration.recording import Record
from ad_assets.project import Project


@dataclass
class DueTables:
    """The tables that need a run, and why."""

    tables: list[Table] = field(default_factory=list)
    has_gaps: bool = False
    """More than re-reads."""
    fingerprint: str = ""
    """The same for as long as the same work stays undone."""


def stored_tables(tables: Sequence[Table]) -> list[Table]:
    """A view has no files, and is never run."""
    return [table for table in tables if not table.sql]


def work_to_do(instance: dg.DagsterInstance, project: Project, group: TableGroup, request: SyncRequest) -> DueTables:
    with group.lake.reading_once(group.surveyed_tables()):
        return _work(instance, project, group, request)


def _work(instance: dg.DagsterInstance, project: Project, group: TableGroup, request: SyncRequest) -> DueTables:
    tables = stored_tables(request.tables)
    work, behind = DueTables(), _behind_in_postgres(project, request.tables)
    along: list[Table] = []
    for table in (table for stage in in_order(tables) for table in stage):
        if not {each.name for each in work.tables}.isdisjoint(table.inputs):
            work.tables.append(table)  # it follows what it is made from
            continue
        survey = survey_of(group, table)
        due = [
            s
            for s in survey.open_statuses()
            if (s.due and request.covers(table, s.account)) or request.accepts_as_empty(table, s)
        ]
        lags = [] if due else Record(instance, group, table).lags(survey)
        if due or lags or table in behind:
            work.tables.append(table)
            work.has_gaps |= bool(lags) or table in behind or any(status.due is Due.GAP for status in due)
            work.fingerprint = fingerprint(work.fingerprint, table.name, [_facts(survey, s) for s in due], lags)
        if witness := witness_to_fetch(group, table, due):
            along.append(witness)
    daily = [table for table in tables if table.partitioned]
    if work.tables and not any(map(group.lake.files, daily)):
        along += daily  # so that a first run also records the tables that no account has
    work.tables += [table for table in tables if table in along and table not in work.tables]
    return work


def _facts(survey: Survey, status: DayStatus) -> object:
    """What would be different if a try had come to something, or the vendor had something new."""
    on_offer = status.fetchable and survey.policies[status.account].on_offer(status.day)
    return status.due, status.day, status.account, status.entry and status.entry.fetched_at, on_offer


def selection(group: TableGroup, tables: Sequence[Table]) -> list[dg.AssetKey]:
    """With the daily tables under them, since Dagster fails a run without partitions that leaves one out."""
    names = {table.name for table in stored_tables(tables)}
    daily = {table.name for table in stored_tables(group.tables) if table.partitioned}
    for stage in reversed(in_order(group.tables)):
        names |= {name for table in stage if table.name in names for name in table.inputs} & daily
    return list(map(asset_key, sorted(names)))


def _behind_in_postgres(project: Project, tables: Sequence[Table]) -> Sequence[Table]:
    with suppress(Problem):
        behind = project.postgres.behind(tables) if project.postgres else []
        # Any run of their group makes the views.
        return [*behind, *stored_tables(tables)[:1]] if any(table.sql for table in behind) else behind
    return stored_tables(tables)[:1]  # so that a run fails with the cause
