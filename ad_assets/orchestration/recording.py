"""Brings Dagster's record of a table's days up to date with the lake. Only what differs is recorded.

Dagster's public API gives one verdict for a run's whole range. One for each day takes hand-made events.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from datetime import date
from functools import cached_property
from typing import Any

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData,
)
from dagster._core.events import AssetMaterializationPlannedData

from ad_assets.days import CURRENT, DAY, today
from ad_assets.engine.group import TableGroup
from ad_assets.engine.run import Run
from ad_assets.engine.states import FAILS_A_CHECK, State
from ad_assets.engine.status.outcomes import Outcome, Verdict, outcomes
from ad_assets.engine.status.survey import Survey
from ad_assets.lake.ledger import LedgerSummary, row_count, sum_totals
from ad_assets.lake.table import Check, Table
from ad_assets.orchestration import explanations
from ad_assets.orchestration.names import asset_key, partition_key
from ad_assets.orchestration.shown import (
    MATERIALIZED,
    OUR_VERSION,
    VERSION_TAG,
    Results,
    Shown,
    event_ids,
    note_results,
    read_shown,
)
from ad_assets.orchestration.specs import checks_of

AssetEvent = dg.AssetMaterialization | dg.AssetCheckEvaluation
Result = tuple[Outcome, Check, bool]


class Record:
    """Dagster's record of one table's days and checks, as it stands. It makes the events that put it right."""

    def __init__(
        self, instance: dg.DagsterInstance, group: TableGroup, table: Table, shown: Shown | None = None
    ) -> None:
        self._instance, self._group, self._table, self._key = instance, group, table, asset_key(table)
        self._checks, shown = checks_of(group, table), shown or read_shown(instance, group, table)
        self._green, self._versions, self._passed = shown.green, shown.versions, shown.passed

    def suspect_days(self, survey: Survey) -> set[date]:
        """Returns at least the days whose record is wrong, as after a kill, a new home or a change of state."""
        stored = self._group.lake.summaries(self._table)
        days = {day for day, summary in stored.items() if not self._seems_right(day, summary, survey)}
        days |= {day for of_check in self._passed.values() for day, passed in of_check.items() if not passed}
        for day, summary in () if self._table.inputs else survey.summaries().items():
            if summary.states & FAILS_A_CHECK or (not summary.is_stored and self._lacks_blank(day, summary.states)):
                days.add(day)
        return days & {CURRENT, *self._group.context.days()}

    def lags(self, survey: Survey) -> list[date]:
        """Returns the days whose record is wrong."""
        found = outcomes(self._group, self._table, self.suspect_days(survey))
        return [outcome.day for outcome in found if self._is_new(outcome) or self._results(outcome, anew=False)]

    def changes(self, run: Run, days: Sequence[Outcome], run_id: str) -> Iterator[AssetEvent]:
        """Yields the events that put these days right. The caller must store each before it asks for the next."""
        if self._table.inputs:  # Dagster calls a day unsynced while it is older than its inputs, whatever its rows.
            renewed = run.touched[self._table]
        else:
            renewed = {day for day in run.changed[self._table] if day not in self._versions}
        new = [o for o in days if self._is_new(o) or (o.day in renewed and o.verdict is Verdict.STORED)]
        yield from map(materialization, new)
        yield from self.evaluations(days, run_id, anew={outcome.day for outcome in new})

    def evaluations(self, days: Sequence[Outcome], run_id: str, anew: Collection[date]) -> Iterator[AssetEvent]:
        """Yields the checks whose results have changed, and all checks on the days in `anew`."""
        self._green |= set(anew) & (materialized := self._materialized(anew)).keys()
        due = [(outcome, *each) for outcome in days for each in self._results(outcome, outcome.day in anew).items()]
        # An asset's overview shows each check's last result, whatever its day. So a failure comes last.
        due = sorted([*due, *self._standing_failures(due)], key=lambda each: not each[2])
        materialized = materialized or self._materialized(due)
        waits = self._waits([outcome.day for outcome, check, passed in due if check is Check.COMPLETE and not passed])
        results: Results = defaultdict(dict)
        for outcome, check, passed in due:
            # A check shows as missing unless it points at the day's last materialization.
            target = outcome.day in materialized and AssetCheckEvaluationTargetMaterializationData(
                storage_id=materialized[outcome.day], run_id=run_id, timestamp=time.time()
            )
            yield dg.AssetCheckEvaluation(
                self._key,
                check.value,
                passed=passed,
                metadata=self._explained(outcome, check, passed, waits.get(outcome.day, "")),
                target_materialization_data=target or None,
                severity=dg.AssetCheckSeverity.ERROR if check.blocks else dg.AssetCheckSeverity.WARN,
                partition=partition_key(outcome.day),
            )
            results[check][outcome.day] = passed
        note_results(self._instance, self._group, self._table, results)

    def _materialized(self, needed: Collection) -> dict[date, int]:
        return event_ids(self._instance, self._table, MATERIALIZED) if needed else {}

    def _standing_failures(self, due: Sequence[Result]) -> Iterator[Result]:
        """Yields another day's failure again, for each check whose new results are all passes."""
        for check in {check for _, check, _ in due} - {check for _, check, passed in due if not passed}:
            renewed = {outcome.day for outcome, other, _ in due if other is check}
            failed = [day for day, passed in self._passed[check].items() if not passed and day not in renewed]
            for outcome in outcomes(self._group, self._table, sorted(failed)[-1:]):
                if self._complaints(outcome, check):
                    yield outcome, check, False

    def _seems_right(self, day: date, summary: LedgerSummary, survey: Survey) -> bool:
        has_other_rows = day in self._versions and summary.digest not in self._versions[day]
        may_lack = {Check.MATCHES_SUMMARY: day not in survey.compared, Check.COMPLETE: day >= today() - DAY}
        checks = (check for check in self._checks if not may_lack.get(check))
        return day in self._green and not has_other_rows and all(day in self._passed[check] for check in checks)

    def _is_new(self, outcome: Outcome) -> bool:
        if outcome.verdict is Verdict.UNAVAILABLE:
            return self._lacks_blank(outcome.day, {status.state for status in outcome.statuses})
        differs = outcome.day in self._versions and self._versions[outcome.day] != data_version(outcome)
        return outcome.verdict is Verdict.STORED and (differs or outcome.day not in self._green)

    def _lacks_blank(self, day: date, states: Set[State]) -> bool:
        """A day that was never meant to have rows is materialized without, or it would look like a gap."""
        if day in self._green or self._table.inputs or not self._first_day:
            return False
        return all(state.complete for state in states) or self._is_before_snapshots(day)

    def _is_before_snapshots(self, day: date) -> bool:
        return self._table.is_snapshot and day < (self._first_day or date.max)

    @cached_property
    def _first_day(self) -> date | None:
        """This is the table's first stored day, or else that of the group's other tables.

        It is None while all are empty.
        """
        daily = (table for table in (self._table, *self._group.tables) if table.partitioned)
        return next((min(files) for table in daily if (files := self._group.lake.files(table))), None)

    def _results(self, outcome: Outcome, anew: bool) -> dict[Check, bool]:
        """A day that is not whole passes no check, but for one that it no longer fails."""
        has_failed = outcome.verdict is Verdict.FAILED or any(s.state is State.FAILED for s in outcome.statuses)
        results = {}
        for check in self._checks:
            passed, shown = not self._complaints(outcome, check), self._passed[check].get(outcome.day)
            if not passed and check is Check.COMPLETE and self._group.is_under_way(outcome.day):
                continue
            has_run = outcome.verdict is Verdict.STORED and (check is not Check.MATCHES_SUMMARY or outcome.compared > 0)
            applies = not passed or has_run or (shown is False and not has_failed)
            if applies and (anew or passed != shown):
                results[check] = passed
        return results

    def _complaints(self, outcome: Outcome, check: Check) -> list[str]:
        """Returns the reasons for which the check fails, if it does."""
        if check is Check.COMPLETE:
            return ["It is not complete." for entry in outcome.ledger.values() if entry.partial]
        # A backfill has to materialize a day that it could not fetch.
        is_green = outcome.day in self._green and not self._is_before_snapshots(outcome.day)
        return outcome.complaints(check) + (explanations.gap(outcome) if is_green and check is Check.CONTINUITY else [])

    def _explained(self, outcome: Outcome, check: Check, passed: bool, waiting_for: str) -> explanations.Metadata:
        if passed:
            return explanations.of_a_pass(outcome, check)
        if check is Check.COMPLETE:
            return explanations.of_a_wait(waiting_for)
        return explanations.of_a_failure(outcome, check, self._complaints(outcome, check))

    def _waits(self, days: list[date]) -> dict[date, str]:
        first_rows = self._group.lake.of_files(self._table, days, lambda file: file.head(1, ["waiting_for"]), {})
        return {day: row["waiting_for"] or "" for day, rows in first_rows.items() for row in rows}


def materialization(outcome: Outcome) -> dg.AssetMaterialization:
    return dg.AssetMaterialization(
        asset_key(outcome.table),
        partition=partition_key(outcome.day),
        metadata=metadata(outcome),
        tags={VERSION_TAG: data_version(outcome)},
    )


def data_version(outcome: Outcome) -> str:
    """It changes with the rows, and when the day has ended."""
    is_partial = any(entry.partial for entry in outcome.ledger.values())
    return f"{OUR_VERSION}{LedgerSummary.of(outcome.ledger).digest}{' partial' if is_partial else ''}"


def metadata(outcome: Outcome) -> dict[str, Any]:
    """The money comes first. It holds no row and no name, so that `forget` can leave it."""
    ledger = outcome.ledger
    if not ledger:
        states = Counter(status.state for status in outcome.statuses)
        counted = ", ".join(f"{n} {state}" if outcome.table.account else state for state, n in states.items())
        return {"state": counted or "no account has it"}
    money = {
        f"{column} {currency}": float(amount)
        for currency, amounts in sum_totals(ledger).items()
        for column, amount in amounts.items()
        if amount is not None
    }
    facts = {"dagster/row_count": row_count(ledger)}
    facts |= {"accounts": len(ledger)} if outcome.table.account else {}
    return money | facts | ({"partial": True} if any(entry.partial for entry in ledger.values()) else {})


def log_at_once(context: dg.AssetExecutionContext, event: AssetEvent) -> None:
    """Logs the event from any thread, without waiting for the step to yield."""
    op = context.op_execution_context
    if isinstance(event, dg.AssetCheckEvaluation):  # `log_event` does not take these.
        dg.DagsterEvent.asset_check_evaluation(op.get_step_execution_context(), event)
    else:
        op.log_event(event)


def plan_days(context: dg.AssetExecutionContext, days: Iterable[Outcome], run_id: str) -> None:
    """Dagster shows a day red if the last run to plan it failed without materializing it."""
    step = context.op_execution_context.get_step_execution_context().step.key
    for outcome in days:
        planned = AssetMaterializationPlannedData(asset_key(outcome.table), str(outcome.day), None)
        event = dg.DagsterEvent.build_asset_materialization_planned_event(context.job_name, step, planned)
        context.instance.report_dagster_event(event, run_id)


def views_to_record(instance: dg.DagsterInstance, group: TableGroup) -> Iterator[dg.AssetMaterialization]:
    """A view never runs. Each of its days is recorded once, when its inputs have it, or it would seem to be missing."""
    for view in (table for table in group.tables if table.sql):
        stored = {day for table in group.tables if table.name in view.inputs for day in group.lake.files(table)}
        days = stored.intersection(group.context.days()) if view.partitioned else {CURRENT} if stored else set()
        for day in sorted(days - event_ids(instance, view, MATERIALIZED).keys()):
            yield dg.AssetMaterialization(asset_key(view), partition=partition_key(day))
