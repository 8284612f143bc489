"""The body of every source's step: sync, then record."""

import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import date

import dagster as dg
from pydantic import Field

from ad_assets.credentials import scrub
from ad_assets.days import CURRENT
from ad_assets.engine.group import TableGroup
from ad_assets.engine.outcomes import Outcome, outcomes
from ad_assets.engine.planner import SyncRequest, in_order
from ad_assets.engine.run import Observer, Run
from ad_assets.errors import BadUsage, Problem
from ad_assets.interrupts import interrupts_restored
from ad_assets.lake.findings import Finding, Severity, notes, summarize
from ad_assets.lake.table import Table
from ad_assets.orchestration.early import StepObserver
from ad_assets.orchestration.names import ONLY_DUE_TAG, asset_key, run_tags
from ad_assets.orchestration.recording import open_event_log, record_in_run, unrecorded
from ad_assets.project import Project


class SyncConfig(dg.Config):
    profiles: list[str] = Field(
        [], description="Only these Amazon profiles or AdX networks. Other accounts stay as they are."
    )
    accept_empty: bool = Field(False, description="Let a newer answer without rows empty a held day.")
    accept_figures: bool = Field(False, description="Vouch for the figures of the held and doubtful days.")
    first_day: str | None = Field(None, description="For a run without partitions: fetch from this day again.")
    last_day: str | None = Field(None, description="And up to this day. With neither, the run does what is due.")


@dataclass
class Listener(Observer):
    """What the command line wants to know of a run."""

    findings: list[Finding] = field(default_factory=list)
    misused: bool = False
    cleanup: ExitStack = field(default_factory=ExitStack)
    """Dagster abandons a step's generator if an interrupt comes while it stores an event."""

    def finished(self, days: Sequence[Outcome]) -> None:
        """Of one table."""


def run_step(
    context: dg.AssetExecutionContext,
    config: SyncConfig,
    project: Project,
    source: TableGroup,
    listener: Listener,
) -> Iterator[object]:
    context.instance.add_run_tags(context.run.run_id, run_tags(source.name))
    findings: list[Finding] = []
    name = f"{context.run.run_id}.{source.name}"
    with open_event_log(context.instance):
        try:
            with interrupts_restored(), listener.cleanup as held:
                observer = StepObserver(context, project.lake, listener.progress)
                run = held.enter_context(project.run(source, observer, name))
                findings = run.findings
                yield from _run(context, config, project, run, observer, listener)
        except Problem as problem:
            listener.misused |= isinstance(problem, BadUsage)
            findings.append(Finding.of(Severity.FAILED, problem))
        except Exception:  # a library's error may quote a request, and Dagster would store it
            findings.append(
                Finding.of(Severity.FAILED, f"Unexpected error, please report it:\n{scrub(traceback.format_exc())}")
            )
    listener.findings += findings
    for line in summarize(finding for finding in findings if finding.severity is not Severity.FAILED):
        context.log.warning(line)
    if failures := summarize(finding for finding in findings if finding.severity is Severity.FAILED):
        raise dg.Failure("\n".join(failures), allow_retries=False)


def _run(
    context: dg.AssetExecutionContext,
    config: SyncConfig,
    project: Project,
    run: Run,
    observer: StepObserver,
    listener: Listener,
) -> Iterator[object]:
    source = run.group
    tables = [table for table in source.tables if asset_key(table) in context.selected_asset_keys]
    partitions = days = _partitions(context, source)
    if config.first_day or config.last_day:
        days = _within(source, config.first_day, config.last_day)
    elif tables and not any(table.partitioned for table in tables) and ONLY_DUE_TAG not in context.run.tags:
        days = days or []  # current state that is asked for by hand is fetched again
    checked = {check.asset_key for check in context.selected_asset_check_keys}
    only_checked = [table for table in source.tables if asset_key(table) in checked and table not in tables]

    # Days that are recorded even if nothing is published for them count as touched.
    for table in (*tables, *only_checked):
        if days is None and table in tables:
            shown = unrecorded(context.instance, source, table)
        else:
            shown = set(source.context.days() if days is None else days) if table.partitioned else {CURRENT}
        run.touched[table].update(shown)
    # A run of partitions ends in one result for its whole range, so none of its days is recorded ahead.
    observer.days_to_record = set() if partitions else set(source.context.days())
    if tables:
        project.sync(run, SyncRequest(tables, days, config.profiles, config.accept_empty, config.accept_figures))
    valid = {CURRENT, *(partitions or source.context.days())}
    for table in (table for stage in in_order([*tables, *only_checked]) for table in stage):
        findings = run.findings + (_last_failures(source, table) if table in only_checked else [])
        found = outcomes(source, table, run.touched[table] & valid, findings)
        listener.finished(found)
        yield from record_in_run(context, project.lake, table, observer.not_yet_recorded(found), partitions or ())


def _last_failures(source: TableGroup, table: Table) -> list[Finding]:
    """A rejected answer is not stored, so checks on their own repeat what was found in it."""
    return [note for of_account in notes(source.lake, table).values() for note in of_account if note.check]


def _partitions(context: dg.AssetExecutionContext, source: TableGroup) -> list[date] | None:
    """Dagster does not check a run's range against the partitions."""
    tags = context.run.tags
    first = tags.get("dagster/asset_partition_range_start") or tags.get("dagster/partition")
    return _within(source, first, tags.get("dagster/asset_partition_range_end") or first) if first else None


def _within(source: TableGroup, first: str | None, last: str | None) -> list[date]:
    try:
        ends = date.fromisoformat(first or str(date.min)), date.fromisoformat(last or str(date.max))
    except ValueError:
        raise BadUsage(f"{first} to {last} is not a range of days. Write them as 2026-12-31.") from None
    return [day for day in source.context.days() if ends[0] <= day <= ends[1]]
