"""Records finished tables in Dagster while the run still waits for other reports."""

import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import date

import dagster as dg

from ad_assets.engine.outcomes import Outcome, Verdict
from ad_assets.engine.run import Observer
from ad_assets.lake.lake import Lake
from ad_assets.lake.table import Table
from ad_assets.orchestration.recording import record_at_once


class StepObserver(Observer):
    """Tells Dagster how a step is going."""

    def __init__(self, context: dg.AssetExecutionContext, lake: Lake, on_progress: Callable[[str], None]) -> None:
        self._context, self._lake, self._on_progress = context, lake, on_progress
        self.days_to_record: Collection[date] = ()
        self._recorded: dict[tuple[Table, date], Outcome] = {}

    def progress(self, text: str) -> None:
        self._context.log.info(text)
        self._on_progress(text)

    def finished_early(self, days: Sequence[Outcome], cancelled: threading.Event) -> None:
        wanted = (day for day in days if day.verdict is Verdict.STORED and day.day in self.days_to_record)
        if stored := self.not_yet_recorded(wanted):
            record_at_once(self._context, self._lake, stored[0].table, stored, cancelled)
            self._recorded |= {(day.table, day.day): day for day in stored}

    def not_yet_recorded(self, days: Iterable[Outcome]) -> list[Outcome]:
        def is_recorded(day: Outcome) -> bool:
            early = self._recorded.get((day.table, day.day))
            return early is not None and (early.ledger, early.findings) == (day.ledger, day.findings)

        return [day for day in days if not is_recorded(day)]
