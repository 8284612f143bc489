"""What `sync`, `import` and `rebuild` do in Dagster, without its UI or daemon."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import dagster as dg

from ad_assets.days import CURRENT
from ad_assets.engine.group import TableGroup
from ad_assets.engine.planner import SyncRequest
from ad_assets.engine.run import Run
from ad_assets.engine.status.outcomes import Outcome
from ad_assets.engine.status.upkeep import note_upkeep
from ad_assets.errors import Problem
from ad_assets.interrupts import is_interrupt
from ad_assets.lake.findings import Finding, Severity
from ad_assets.lake.scratch import scratch_folder
from ad_assets.lake.table import Table
from ad_assets.orchestration.build import job, step
from ad_assets.orchestration.config import SyncConfig
from ad_assets.orchestration.instance import fail_if_open
from ad_assets.orchestration.names import ONLY_DUE_TAG, named
from ad_assets.orchestration.recording import AssetEvent, Record
from ad_assets.orchestration.resources import resources
from ad_assets.orchestration.step import Listener
from ad_assets.orchestration.work import selection, work_to_do
from ad_assets.project import Project


def sync(
    instance: dg.DagsterInstance, project: Project, group: TableGroup, request: SyncRequest, listener: Listener
) -> None:
    """Makes one Dagster run, unless nothing is due."""
    tables = request.tables
    if request.days is None and not request.accounts:
        with suppress(Problem):  # The run meets the problem again, and records it.
            group.discover_once()
            tables = work_to_do(instance, project, group, request).tables
    if not (assets := selection(group, tables)):
        note_upkeep(group)
        return
    # The run takes over this project, so that the group keeps what it has just discovered.
    its_job = job(group, step(project, group, lambda _: project, listener), resources(project.settings))
    with listener.cleanup:
        _execute(
            instance,
            project,
            listener,
            its_job,
            {"ops": {named(group.name, "sync"): {"config": SyncConfig.of(request).model_dump(exclude_defaults=True)}}},
            asset_selection=assets,
            tags={ONLY_DUE_TAG: "sync"} if request.days is None else {},
        )


def load_and_record(
    instance: dg.DagsterInstance,
    project: Project,
    group: TableGroup,
    listener: Listener,
    work: Callable[[Run], None],
) -> None:
    """Does work that asks no vendor. A Dagster run then only records what came of it."""
    with project.run(group, listener) as run:
        try:
            work(run)
        except Problem as problem:
            run.report(Severity.FAILED, problem)
    listener.findings += run.findings

    @dg.op(name=named(group.name, "record"), out={})
    def record(context: dg.OpExecutionContext) -> Iterator[Any]:
        for table in list(run.touched):
            listener.finished(found := run.outcomes(table))
            if table in group.tables:
                yield from record_in_op(context, run, table, found)

    if run.touched:
        recording = dg.GraphDefinition(named(group.name, "from_files"), node_defs=[record]).to_job()
        _execute(instance, project, listener, recording, {})


def record_in_op(context: dg.OpExecutionContext, run: Run, table: Table, found: list[Outcome]) -> Iterator[AssetEvent]:
    partitions = {CURRENT, *run.group.context.days()}
    days = [outcome for outcome in found if outcome.day in partitions]
    return Record(context.instance, run.group, table).changes(run, days, context.run.run_id)


def _execute(
    instance: dg.DagsterInstance,
    project: Project,
    listener: Listener,
    job: dg.JobDefinition,
    config: dict,
    **options: Any,
) -> None:
    quiet = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
    run_id = str(uuid.uuid4())
    with scratch_folder(project.lake.scratch, run_id):  # By this folder a later run can tell that this one was killed.
        try:
            result = job.execute_in_process(config | quiet, instance, run_id=run_id, raise_on_error=False, **options)
        finally:  # An interrupt can come while Dagster starts or ends the run.
            fail_if_open(instance, run_id, "It was interrupted")
    errors = [event.step_failure_data.error for event in result.get_step_failure_events()]
    if any(error and is_interrupt(error.cls_name or "") for error in errors):
        raise KeyboardInterrupt
    if not result.success and not any(finding.severity is Severity.FAILED for finding in listener.findings):
        cause = next((error.to_string() for error in errors if error), "See it in `ad-assets ui`.")
        listener.findings.append(Finding.of(Severity.FAILED, f"Run {run_id} failed. {cause}"))
