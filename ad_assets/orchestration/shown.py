"""What Dagster shows of a table's days and checks."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import dagster as dg
import msgspec
from dagster._core.storage.event_log import SqlEventLogStorage

from ad_assets.days import CURRENT
from ad_assets.engine.group import TableGroup
from ad_assets.lake.table import Check, Table
from ad_assets.orchestration.names import asset_key, day_of
from ad_assets.orchestration.specs import checks_of

VERSION_TAG, OUR_VERSION = "dagster/data_version", "rows "
MATERIALIZED, _PLANNED = dg.DagsterEventType.ASSET_MATERIALIZATION, dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED
Results = dict[Check, dict[date, bool]]
"""By check and day, this is whether it has passed."""


class Shown(msgspec.Struct):
    """Dagster's last word on each day of one table."""

    green: set[date]
    """These days were materialized, and no later run has planned them in vain."""
    versions: dict[date, str]
    passed: Results


def read_shown(instance: dg.DagsterInstance, group: TableGroup, table: Table) -> Shown:
    done, planned = (event_ids(instance, table, kind) for kind in (MATERIALIZED, _PLANNED))
    green = {day for day, event_id in done.items() if event_id > planned.get(day, 0)}
    return Shown(green, _versions(instance, table), _results(instance, group, table, green))


def recall_shown(instance: dg.DagsterInstance, group: TableGroup, table: Table) -> Shown:
    """Reads it again only if the instance has changed. Otherwise this would take most of an idle sync or tick."""
    if not isinstance(instance.event_log_storage, SqlEventLogStorage):
        return read_shown(instance, group, table)
    tags = {CURRENT: f"{group.lake.once(_tag, instance)} {checks_of(group, table)}"}
    known = group.lake.derived(table, "shown", Shown, tags, lambda _: {CURRENT: read_shown(instance, group, table)})
    return known[CURRENT]


def note_results(instance: dg.DagsterInstance, group: TableGroup, table: Table, results: Results) -> None:
    """Where the instance does not tell which days have failed a check, the lake keeps that."""

    def change(failed: dict[str, set[date]]) -> dict[str, set[date]]:
        for check, by_day in results.items():
            still = failed.get(check, set()) - by_day.keys()
            failed[check.value] = still | {day for day, passed in by_day.items() if not passed}
        return failed

    if results and not _tells_results(instance):
        group.lake.update_state(_failed_checks(table), set[date], change)


def event_ids(instance: dg.DagsterInstance, table: Table, kind: dg.DagsterEventType) -> dict[date, int]:
    """Returns the id of each day's last event of this kind."""
    key = asset_key(table)
    if table.partitioned:
        return {day_of(each): number for each, number in instance.get_latest_storage_id_by_partition(key, kind).items()}
    last = instance.get_latest_planned_materialization_info(key) if kind is _PLANNED else _last(instance, table)
    return {CURRENT: last.storage_id} if last else {}


def _tag(instance: dg.DagsterInstance) -> str:
    """Whatever changes the record adds an event, except for deleting a run."""
    return f"{instance.event_log_storage.get_maximum_record_id()} {instance.get_runs_count()}"


def _versions(instance: dg.DagsterInstance, table: Table) -> dict[date, str]:
    """A run of several partitions gives them all one version of Dagster's, which says nothing of the rows."""
    tags: Mapping[Any, Mapping[str, str]]
    if table.partitioned:
        tags = instance.event_log_storage.get_latest_tags_by_partition(asset_key(table), MATERIALIZED, [VERSION_TAG])
    else:
        tags = {None: last.asset_materialization.tags or {}} if (last := _last(instance, table)) else {}
    versions = {day_of(partition): of_day.get(VERSION_TAG, "") for partition, of_day in tags.items()}
    return {day: version for day, version in versions.items() if version.startswith(OUR_VERSION)}


def _results(instance: dg.DagsterInstance, group: TableGroup, table: Table, green: set[date]) -> Results:
    passed: Results = {check: {} for check in checks_of(group, table)}
    if not _tells_results(instance):
        failed = group.lake.state(_failed_checks(table), set[date])
        return {check: dict.fromkeys(green, True) | dict.fromkeys(failed.get(check, ()), False) for check in passed}
    keys = [dg.AssetCheckKey(asset_key(table), check.value) for check in passed]
    for info in instance.event_log_storage.get_asset_check_partition_info(keys) if keys else ():
        if (status := info.latest_execution_status.value) != "PLANNED" and info.is_current:
            passed[Check(info.check_key.name)][day_of(info.partition_key)] = status == "SUCCEEDED"
    return passed


def _tells_results(instance: dg.DagsterInstance) -> bool:
    """Dagster+ does not."""
    try:
        instance.event_log_storage.get_asset_check_partition_info([])
    except NotImplementedError:
        return False
    return True


def _failed_checks(table: Table) -> str:
    return f"failed_checks/{table.name}"


def _last(instance: dg.DagsterInstance, table: Table) -> Any:
    return next(iter(instance.fetch_materializations(asset_key(table), limit=1).records), None)
