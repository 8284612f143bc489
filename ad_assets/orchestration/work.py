"""Which of a group's tables need a run. `sync`, the sensors and the schedules all ask here."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import dagster as dg

from ad_assets.engine.group import TableGroup
from ad_assets.engine.planner import SyncRequest, witness_to_fetch
from ad_assets.engine.source import Source
from ad_assets.engine.states import DayStatus, Due
from ad_assets.engine.status.survey import Survey, survey_of
from ad_assets.errors import Problem
from ad_assets.lake.ledger import fingerprint
from ad_assets.lake.table import Table, in_order, without_views
from ad_assets.orchestration.names import asset_key
from ad_assets.orchestration.recording import Record
from ad_assets.orchestration.shown import recall_shown
from ad_assets.project import Project


@dataclass
class DueTables:
    """The tables that need a run, and why."""

    tables: list[Table] = field(default_factory=list)
    has_gaps: bool = False
    """The work is more than re-reads."""
    fingerprint: str = ""
    """It stays the same for as long as the same work stays undone."""


def work_to_do(instance: dg.DagsterInstance, project: Project, group: TableGroup, request: SyncRequest) -> DueTables:
    with group.lake.reading_once(group.surveyed_tables()):
        return _work(instance, project, group, request)


def _work(instance: dg.DagsterInstance, project: Project, group: TableGroup, request: SyncRequest) -> DueTables:
    tables = without_views(request.tables)
    work, behind = DueTables(), _behind_in_copies(project, group, request.tables)
    along: list[Table] = []
    for table in in_order(tables):
        if not {each.name for each in work.tables}.isdisjoint(table.inputs):
            work.tables.append(table)  # It follows what it is made from.
            continue
        survey = survey_of(group, table)
        due = [
            s
            for s in survey.open_statuses()
            if (s.due and request.covers(table, s.account)) or request.accepts_as_empty(table, s)
        ]
        lags = [] if due else Record(instance, group, table, recall_shown(instance, group, table)).lags(survey)
        if due or lags or table in behind:
            work.tables.append(table)
            work.has_gaps |= bool(lags) or table in behind or any(status.due is Due.GAP for status in due)
            work.fingerprint = fingerprint(work.fingerprint, table.name, [_facts(survey, s) for s in due], lags)
        if witness := witness_to_fetch(group, table, due):
            along.append(witness)
    daily = [table for table in tables if table.partitioned]
    if work.tables and not any(map(group.lake.files, daily)):
        along += daily  # A first run also records the tables that no account has.
    work.tables += [table for table in tables if table in along and table not in work.tables]
    return work


def _facts(survey: Survey, status: DayStatus) -> object:
    """Returns what would be different if a try had come to something, or the vendor had something new."""
    on_offer = status.fetchable and survey.policies[status.account].on_offer(status.day)
    return status.due, status.day, status.account, status.entry and status.entry.fetched_at, on_offer


def selection(group: TableGroup, tables: Sequence[Table]) -> list[dg.AssetKey]:
    """Adds the daily tables under these, since Dagster fails a run without partitions that leaves one out."""
    names = {table.name for table in without_views(tables)}
    daily = {table.name for table in without_views(group.tables) if table.partitioned}
    for table in reversed(in_order(group.tables)):
        if table.name in names:
            names |= daily.intersection(table.inputs)
    return list(map(asset_key, sorted(names)))


def _behind_in_copies(project: Project, group: TableGroup, tables: Sequence[Table]) -> Sequence[Table]:
    with suppress(Problem):
        schemas = [] if isinstance(group, Source) else group.view_schemas()  # Only the models serve clients.
        behind = [table for replica in project.replicas for table in replica.behind(tables, schemas)]
        # Any run of their group makes the views.
        return [*behind, *without_views(tables)[:1]] if any(table.sql for table in behind) else behind
    return without_views(tables)[:1]  # A run then fails with the cause.
