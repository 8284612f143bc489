"""The body of every group's step: sync, say what was done, and record it."""

import threading
import traceback
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import date

import dagster as dg

from ad_assets.credentials import scrub
from ad_assets.days import CURRENT
from ad_assets.engine.group import TableGroup
from ad_assets.engine.planner import SyncRequest
from ad_assets.engine.run import Observer, Run
from ad_assets.engine.states import FAILS_A_CHECK, State
from ad_assets.engine.status.describe import TableStatus, accounts_in_words, days_in_words, paragraphs
from ad_assets.engine.status.outcomes import Outcome, Verdict, outcomes
from ad_assets.engine.status.survey import survey_of
from ad_assets.errors import BadUsage, Problem
from ad_assets.interrupts import interrupts_restored
from ad_assets.lake.findings import Finding, Severity, notes, summarize
from ad_assets.lake.ledger import Published
from ad_assets.lake.table import Check, Table, in_order
from ad_assets.orchestration import recording
from ad_assets.orchestration.config import SyncConfig, partitions
from ad_assets.orchestration.names import asset_key, partition_key, run_tags
from ad_assets.orchestration.recording import AssetEvent, Record
from ad_assets.project import Project

_NO_RUN = ""


@dataclass
class Listener(Observer):
    """An observer that gathers a run's findings for the command line."""

    findings: list[Finding] = field(default_factory=list)
    misused: bool = False
    cleanup: ExitStack = field(default_factory=ExitStack)
    """Dagster abandons a step's generator if an interrupt comes while it stores an event."""

    def finished(self, days: Sequence[Outcome]) -> None:
        """Hears how one table's days have ended."""


def run_step(
    context: dg.AssetExecutionContext, config: SyncConfig, project: Project, group: TableGroup, listener: Listener
) -> Iterator[object]:
    context.instance.add_run_tags(context.run.run_id, run_tags(group.name))
    findings: list[Finding] = []
    try:
        with interrupts_restored(), listener.cleanup as held:
            run = held.enter_context(project.run(group, name=f"{context.run.run_id}.{group.name}"))
            held.enter_context(project.lake.shared_cache.collecting(project.context.forgotten))
            findings = run.findings
            yield from Step(context, run, listener).execute(config, project)
    except Problem as problem:
        listener.misused |= isinstance(problem, BadUsage)
        findings.append(Finding.of(Severity.FAILED, problem))
    except Exception:  # A library's error may quote a request, and Dagster would store it.
        findings.append(
            Finding.of(Severity.FAILED, f"Unexpected error, please report it:\n{scrub(traceback.format_exc())}")
        )
    listener.findings += findings
    for line in summarize(finding for finding in findings if finding.severity is not Severity.FAILED):
        context.log.warning(line)
    if failures := summarize(finding for finding in findings if finding.severity is Severity.FAILED):
        raise dg.Failure("\n".join(failures), allow_retries=False)
    # Dagster has each day's results by now, but it expects an output of each check too.
    for name, spec in context.assets_def.check_specs_by_output_name.items():
        if spec.key in context.selected_asset_check_keys:
            yield dg.Output(None, name)


class Step(Observer):
    """One execution of a group's step. It observes its own run, to tell Dagster how that is going."""

    def __init__(self, context: dg.AssetExecutionContext, run: Run, listener: Listener) -> None:
        self._context, self._run, self._listener = context, run, listener
        self._tables = [table for table in run.group.tables if asset_key(table) in context.selected_asset_keys]
        checked = {check.asset_key for check in context.selected_asset_check_keys} - context.selected_asset_keys
        self._only_checked = [table for table in run.group.tables if asset_key(table) in checked]
        self._partitions: list[date] = []
        run.observer = self

    def execute(self, config: SyncConfig, project: Project) -> Iterator[object]:
        run = self._run
        try:
            self._partitions = partitions(run.group, self._context.run.tags)
            request = config.request(run.group, self._tables, self._context.run.tags)
        except BadUsage as error:
            yield from self._refuse(error)
            raise
        if self._tables:
            project.sync(run, request)
            if request.days is None and not any(run.touched.values()):
                self._context.log.info(f"Nothing is due for {run.group.name}, so nothing was fetched.")
        statuses: list[TableStatus] = []
        tables = in_order([*self._tables, *self._only_checked])
        records = {table: Record(self._context.instance, run.group, table) for table in tables}
        with run.group.lake.reading_once(tables):
            by_table = {table: self._outcomes(table, request, records[table]) for table in tables}
        for table, found in by_table.items():
            self._listener.finished([day for day in found if request.days or day.day in run.touched[table]])
            yield from self._events(table, found, records[table], request)
            self._say_what_was_not_compared(table, found)
            statuses += [(table, s) for day in found for s in day.statuses if request.covers(table, s.account)]
        if self._tables and not self._partitions:
            yield from recording.views_to_record(self._context.instance, run.group)
        for paragraph in paragraphs(
            each for each in statuses if each[1].state.has_nothing_to_fetch and not each[1].entry
        ):
            self._context.log.info(f"Not fetched. {paragraph.text}")
        for paragraph in paragraphs(each for each in statuses if each[1].state in FAILS_A_CHECK):
            self._context.log.warning(paragraph.text)

    def progress(self, text: str) -> None:
        self._context.log.info(text)
        self._listener.progress(text)

    def published(self, table: Table, days: dict[date, Published]) -> None:
        """A day whose newest answer was rejected may be offered an older one, which is no news."""
        failures = (
            each for each in self._run.findings if each.table == table.name and each.severity is Severity.FAILED
        )
        rejected = {(day, each.account) for each in failures for day in each.days}
        offered = {(day, account) for day, each in days.items() for account in each.offers.keys() & each.after}
        taken = {(day, account): days[day].after[account] for day, account in offered - rejected}
        held = {key for key, entry in taken.items() if entry.is_held}
        changed = [day for day, each in days.items() if each.has_other_rows]
        if stored := taken.keys() - held:
            self._context.log.info(
                f"{table.name}: {'computed' if table.inputs else 'fetched'} {_in_words(stored)}. "
                f"{sum(taken[key].rows for key in stored):,} rows are stored. "
                + (f"New or changed: {days_in_words(changed)}." if changed else "None has changed.")
            )
        if held:
            rows = sum(taken[key].rows for key in held)
            self._context.log.info(f"{table.name}: kept the answer for {_in_words(held)} out. {rows:,} rows stay.")

    def finished_early(self, days: Sequence[Outcome], cancelled: threading.Event) -> None:
        """Records a table at once.

        A run of partitions ends in one result for its range, and the models are quick anyway.
        """
        shown = set() if self._partitions else set(self._run.group.context.days())
        if stored := [
            day for day in days if day.verdict is Verdict.STORED and day.day in shown and not day.table.inputs
        ]:
            table, context = stored[0].table, self._context
            record = Record(context.instance, self._run.group, table)
            for event in filter(self._is_selected, record.changes(self._run, stored, context.run.run_id)):
                if cancelled.is_set():
                    return
                recording.log_at_once(context, event)

    def _say_what_was_not_compared(self, table: Table, found: Sequence[Outcome]) -> None:
        days = [day.day for day in found if day.ledger and not day.compared]
        if days and self._run.group.witnesses(table):
            self._context.log.info(
                f"{table.name}: {Check.MATCHES_SUMMARY} has nothing to compare for {days_in_words(days)}. "
                "No other report of the whole day's money was made with this one."
            )

    def _refuse(self, error: BadUsage) -> Iterator[object]:
        """A refused run ends as canceled, since a failed one would turn the days of all its assets red.

        Its checks are given again as they stand, or Dagster would show them as skipped.
        """
        self._only_checked, self._tables = [*self._tables, *self._only_checked], []
        request = SyncRequest([], self._partitions)
        for table in self._only_checked if self._partitions else ():
            record = Record(self._context.instance, self._run.group, table)
            yield from self._events(table, self._outcomes(table, request, record), record, request)
        self._context.instance.report_run_canceling(self._context.run, f"The run is refused. {error}")

    def _outcomes(self, table: Table, request: SyncRequest, record: Record) -> list[Outcome]:
        """Returns the outcomes of the days that were asked for or touched.

        A run of what is due also mends Dagster's record.
        """
        run, group = self._run, self._run.group
        days, findings = set(run.touched[table]), run.findings
        if table in self._only_checked:
            # A rejected answer is not stored, so checks on their own repeat what was found in it.
            findings = [note for of_account in notes(group.lake, table).values() for note in of_account if note.check]
        if not table.partitioned:
            days = {CURRENT}
        elif request.days is None and table in self._tables:
            days |= record.suspect_days(survey_of(group, table))
        else:
            days |= set(request.days or group.context.days())
        return outcomes(group, table, days & {CURRENT, *(self._partitions or group.context.days())}, findings)

    def _events(self, table: Table, found: list[Outcome], record: Record, request: SyncRequest) -> Iterator[object]:
        context, run_id = self._context, self._context.run.run_id
        if table in self._tables and table.partitioned and not self._partitions:
            yield from filter(self._is_selected, record.changes(self._run, found, run_id))
            recording.plan_days(context, (day for day in found if day.verdict is Verdict.FAILED), run_id)
            return
        if table in self._tables:
            yield from self._materializations(table, found, request)
        yield from filter(self._is_selected, record.evaluations(found, run_id, anew={day.day for day in found}))

    def _materializations(self, table: Table, planned: list[Outcome], request: SyncRequest) -> Iterator[object]:
        """Dagster waits for each of these days, whether or not it has changed."""
        done = [day for day in planned if day.verdict is Verdict.STORED]
        empty = [day for day in planned if _has_nothing_to_fetch(day, request)]
        if "dagster/backfill" in self._context.run.tags or len(self._context.job_def.nodes) > 1:
            done += empty  # Otherwise Dagster would fail the backfill, or skip the steps that follow for all days.
        elif table.partitioned:
            recording.plan_days(self._context, empty, _NO_RUN)  # Another day's failure then leaves them grey.
        # Without partitions, Dagster cannot work out the provenance of a result whose inputs have some.
        if len(done) < len(planned) or (table.inputs and not self._partitions):
            yield from map(recording.materialization, done)
            return
        # Only a result lets the run's downstream steps go ahead, but it speaks for the whole range.
        for day in done:
            self._context.add_asset_metadata(recording.metadata(day), asset_key(table), partition_key(day.day))
        version = dg.DataVersion(recording.data_version(done[0])) if len(done) == 1 else None
        yield dg.MaterializeResult(asset_key=asset_key(table), data_version=version)

    def _is_selected(self, event: AssetEvent) -> bool:
        selected = self._context.selected_asset_check_keys
        return not isinstance(event, dg.AssetCheckEvaluation) or event.asset_check_key in selected


def _has_nothing_to_fetch(outcome: Outcome, request: SyncRequest) -> bool:
    """The day is not whole, and no run for these accounts could make it so now."""
    asked = (status for status in outcome.statuses if request.covers(outcome.table, status.account))
    awaited = (s for s in asked if s.state is State.FAILED or (s.is_gap and s.fetchable))
    return outcome.verdict in (Verdict.UNAVAILABLE, Verdict.INCOMPLETE) and not any(awaited)


def _in_words(answers: Collection[tuple[date, str]]) -> str:
    parts = (accounts_in_words(account for _, account in answers), days_in_words(day for day, _ in answers))
    return "; ".join(filter(None, parts))
