"""Takes what is published on to Postgres and Dagster while the run still waits for other reports."""

import threading
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import dagster as dg

from ad_assets.engine.outcomes import Outcome, Verdict, outcomes
from ad_assets.engine.publisher import Loader
from ad_assets.engine.source import Source
from ad_assets.lake.findings import Severity
from ad_assets.lake.table import Table
from ad_assets.orchestration.recording import record_at_once
from ad_assets.project import Project


class EarlyResults:
    """Its errors are dropped: the end of the run does all that is left undone, and so meets them again."""

    def __init__(
        self,
        context: dg.AssetExecutionContext,
        project: Project,
        source: Source,
        loader: Loader,
        days_to_record: Collection[date],
    ) -> None:
        self._context, self._postgres, self._source, self._loader = context, project.postgres, source, loader
        self._days_to_record = days_to_record
        self._recorded: dict[tuple[Table, date], Outcome] = {}
        self._worker, self._cancelled = ThreadPoolExecutor(1, "early"), threading.Event()

    def __enter__(self) -> "EarlyResults":
        self._loader.on_early = lambda table, finished: self._worker.submit(self._follow, table, finished)
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if error:
            self._cancelled.set()
        self._worker.shutdown(wait=not error, cancel_futures=True)

    def not_yet_recorded(self, days: Iterable[Outcome]) -> list[Outcome]:
        def is_recorded(day: Outcome) -> bool:
            early = self._recorded.get((day.table, day.day))
            return early is not None and (early.ledger, early.findings) == (day.ledger, day.findings)

        return [day for day in days if not is_recorded(day)]

    def _follow(self, table: Table, finished: bool) -> None:
        # Postgres comes first, since a materialization may set off a user's asset that reads it.
        for finding in self._postgres.replicate([table], (), cancelled=self._cancelled) if self._postgres else ():
            if finding.severity is Severity.WARNING:
                self._loader.report(finding.severity, finding.message)
        if finished:
            days = self._loader.touched.get(table, set()).intersection(self._days_to_record)
            found = outcomes(self._source, table, days, self._loader.findings)
            stored = self.not_yet_recorded(day for day in found if day.verdict is Verdict.STORED)
            record_at_once(self._context, self._source.lake, table, stored, self._cancelled)
            self._recorded |= {(table, day.day): day for day in stored}
