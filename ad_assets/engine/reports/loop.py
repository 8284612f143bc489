"""The one loop that submits, polls and downloads, with many reports in flight."""

import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from ad_assets.engine.events import Answer, Event, Finished, Progress
from ad_assets.engine.reports.calls import LONGEST_WAIT_IN_POLLS, TRIES, JobFailed, NotEnabled, Postponed, Throttled
from ad_assets.engine.reports.job import ApiSettings, Job, Lane, Ticket, Tickets
from ad_assets.engine.reports.pacing import PacedQueue, Polling
from ad_assets.errors import Problem, Transient
from ad_assets.lake.findings import Finding, Severity
from ad_assets.lake.storage import StorageDown
from ad_assets.lake.table import Table

_CALLS_AT_ONCE, _CALLS_AT_ONCE_IN_A_LANE, _DOWNLOADS_AT_ONCE = 24, 12, 6
PROGRESS_EVERY_SECONDS = 5
_SEVERITIES: dict[type, Severity] = {NotEnabled: Severity.UNAVAILABLE, Postponed: Severity.POSTPONED}


class _LaneState:
    """The queues and free places of the jobs that share one of the vendor's limits."""

    def __init__(self, lane: Lane, poll_seconds: float, now: float) -> None:
        self.in_order = lane.in_order
        self.moved_at = now
        """This is when the vendor last took or finished a report."""
        self.to_submit: PacedQueue[_Task] = PacedQueue(poll_seconds)
        self.to_poll: PacedQueue[_Task] = PacedQueue(poll_seconds)
        self.free_places = lane.in_flight
        self.calls = 0
        self.polling = Polling(poll_seconds)
        self.refused: set[Table] = set()
        """These tables were refused since a place last came free.

        Others go first, since the vendor may refuse these alone.
        """

    def pop(self, queue: PacedQueue["_Task"], now: float) -> "_Task":
        task = queue.pop(now, lambda task: task.ticket is not None or task.job.table not in self.refused)
        if not task.ticket and task.job.table in self.refused:
            self.refused.clear()  # Each has had its turn.
        self.calls += 1
        return task

    def retry(self, task: "_Task", now: float, wait: float) -> None:
        if task.ticket:
            self.to_poll.push(task, now + wait)
        elif self.in_order:  # The others wait with it.
            self.to_submit.throttled(now, now, wait)
            self.to_submit.push(task, place=task.position)
        else:
            self.to_submit.push(task, now + wait)

    def open_queues(self) -> list[PacedQueue["_Task"]]:
        if self.calls >= _CALLS_AT_ONCE_IN_A_LANE:
            return []
        # Polls go first, so that finished reports are worked on while the others are still being ordered.
        return [self.to_poll, self.to_submit] if self.free_places > 0 else [self.to_poll]


@dataclass
class _Task:
    """A job under way, with its ticket and its attempts so far."""

    job: Job
    lane: _LaneState
    position: int
    ticket: Ticket | None = None
    last_unready: float = 0
    """This is the report's age when the vendor was last seen at work on it."""
    refusals: int = 0
    holds_place: bool = False
    attempt: int = 1
    errors: int = 0
    last_refusal: str = ""

    def hold_place(self, holds: bool) -> None:
        self.lane.free_places += self.holds_place - holds
        self.holds_place = holds


class ReportLoop:
    """Runs jobs side by side, and yields their answers. One thread makes all decisions, and the pools only wait."""

    def __init__(
        self,
        name: str,
        settings: ApiSettings,
        tickets: Tickets,
        scratch: Path,
        clock: Callable[[], float] | None = None,
    ) -> None:
        self._name, self._tickets, self._scratch = name, tickets, scratch
        self._clock = clock or time.time
        self._poll, self._timeout = settings.poll_seconds, settings.report_timeout_seconds
        self._lanes: dict[Lane, _LaneState] = {}
        self._results: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._calls = ThreadPoolExecutor(_CALLS_AT_ONCE, "call")
        self._downloads = ThreadPoolExecutor(_DOWNLOADS_AT_ONCE, "download")
        self._events: SimpleQueue[Event | Future[None]] = SimpleQueue()
        self._stopped = threading.Event()
        self._unfinished: Counter[Table] = Counter()
        self._jobs_left = 0
        self._started = self._clock()

    def run(self, jobs: Sequence[Job]) -> Iterator[Event]:
        """The vendor is kept busy while the caller works on an answer."""
        scheduler = ThreadPoolExecutor(1, "reports")
        try:
            scheduler.submit(self._schedule, jobs).add_done_callback(self._events.put)
            while not isinstance(event := self._events.get(), Future):
                yield event
            event.result()
        finally:
            self._stopped.set()
            for pool in (scheduler, self._calls, self._downloads):
                pool.shutdown(wait=False, cancel_futures=True)

    def _schedule(self, jobs: Sequence[Job]) -> None:
        for position, job in enumerate(jobs):
            self._enter(job, position)
        reported = self._clock()
        while self._jobs_left and not self._stopped.is_set():
            self._settle_next(self._dispatch())
            for lane in self._lanes.values():
                if self._clock() - lane.moved_at > self._timeout:
                    self._abandon_unsubmitted(lane)
            if self._clock() - reported > PROGRESS_EVERY_SECONDS:
                reported, done = self._clock(), len(jobs) - self._jobs_left
                self._events.put(Progress(f"{self._name}: {done} of {len(jobs)} reports done"))

    def _settle_next(self, longest_wait: float) -> None:
        with suppress(Empty):
            self._results.get(timeout=longest_wait)()

    def _enter(self, job: Job, position: int) -> None:
        lane = self._lanes.setdefault(job.lane, _LaneState(job.lane, self._poll, self._clock()))
        task = _Task(job, lane, position, self._tickets.of(job))
        self._unfinished.update(job.tables)
        self._jobs_left += 1
        if task.ticket:
            job.request = task.ticket.request
            task.attempt = 0  # An earlier run's report may be long gone, which is not this run's failure.
            task.hold_place(True)
        (lane.to_poll if task.ticket else lane.to_submit).push(task, place=position)

    def _dispatch(self) -> float:
        """Starts the calls whose time has come, and returns how long it is until the next."""
        now, next_at = self._clock(), self._clock() + 1
        for lane in self._lanes.values():
            while queue := next((queue for queue in lane.open_queues() if queue.next_at() <= now), None):
                task = lane.pop(queue, now)
                if task.ticket:
                    self._start(self._calls, task, partial(task.job.poll, task.ticket.id), self._polled, queue)
                else:
                    task.hold_place(True)
                    self._start(self._calls, task, partial(self._submit, task.job), self._submitted, queue)
            next_at = min([next_at, *(queue.next_at() for queue in lane.open_queues())])
        return max(next_at - self._clock(), 0)

    def _start(
        self,
        pool: ThreadPoolExecutor,
        task: _Task,
        work: Callable[[], Any],
        then: Callable[[_Task, Any], None],
        queue: PacedQueue | None = None,
    ) -> None:
        sent_at = self._clock()

        def settle(done: Future) -> None:
            task.lane.calls -= queue is not None
            try:
                result = done.result()
                if queue is not None:
                    queue.accepted(self._clock())
                then(task, result)
            except StorageDown:
                raise
            except Problem as problem:
                self._recover(task, problem, sent_at)

        pool.submit(work).add_done_callback(lambda done: self._results.put(partial(settle, done)))

    def _submit(self, job: Job) -> Ticket | None:
        submitted_at = datetime.fromtimestamp(self._clock(), UTC)
        if (report_id := job.submit()) is None:
            return None
        ticket = Ticket(job.series, *job.span, report_id, submitted_at, job.request)
        self._tickets.keep(ticket)
        return ticket

    def _submitted(self, task: _Task, ticket: Ticket | None) -> None:
        task.ticket, task.errors, task.last_unready = ticket, 0, 0
        if ticket:
            task.lane.moved_at = self._clock()
            task.lane.to_poll.push(task, self._clock() + task.lane.polling.first_wait())
        else:
            self._finish(task)

    def _polled(self, task: _Task, result: object) -> None:
        assert task.ticket
        lane, age = task.lane, self._clock() - task.ticket.submitted_at.timestamp()
        if result is not None:
            task.hold_place(False)
            lane.moved_at = self._clock()
            lane.to_submit.let_one_pass()
            lane.refused.clear()
            lane.polling.ready(age, task.last_unready)
            self._start(
                self._downloads,
                task,
                partial(task.job.collect, result, task.ticket, self._scratch),
                self._collected,
            )
            return
        if age <= self._timeout:
            task.errors, task.last_unready = 0, age
            lane.to_poll.push(task, self._clock() + lane.polling.next_wait(age))
            return
        with suppress(Problem):
            task.job.cancel(task.ticket.id)  # Otherwise the vendor would take the next request for a duplicate of it.
        raise Problem(
            f"Report {task.ticket.id} for account {', '.join(task.job.accounts)} timed out: it is not ready after "
            f"{timedelta(seconds=round(age))}. The next sync asks anew; `report_timeout_seconds` allows longer."
        )

    def _collected(self, task: _Task, collected: Answer | list[Answer]) -> None:
        assert task.ticket
        answers = collected if isinstance(collected, list) else [collected]
        answers[-1].ticket_key = self._tickets.key(task.ticket)
        for answer in answers:
            self._events.put(answer)
        self._finish(task)

    def _recover(self, task: _Task, problem: Problem, sent_at: float) -> None:
        now, lane = self._clock(), task.lane
        queue = lane.to_poll if task.ticket else lane.to_submit
        task.hold_place(task.holds_place and task.ticket is not None)
        if isinstance(problem, Throttled):
            if (
                task.ticket
                and now + problem.retry_after > max(task.ticket.submitted_at.timestamp(), self._started) + self._timeout
            ):
                self._fail(
                    task, Problem(f"{problem}, for longer than `report_timeout_seconds`. The next sync carries on.")
                )
            else:
                task.last_refusal = str(problem)
                queue.throttled(now, sent_at, problem.retry_after)
                if task.ticket:
                    queue.push(task, now)
                elif lane.in_order:
                    queue.push(task, place=task.position)
                else:  # Each refusal moves the job further back, so that it holds up no other.
                    lane.refused.add(task.job.table)
                    task.refusals += 1
                    queue.push(task, place=task.position + task.refusals**2)
            return
        if isinstance(problem, Transient):
            task.errors += 1
            if task.errors < TRIES:
                lane.retry(task, now, self._backoff(task.errors))
            else:
                self._fail(task, problem)  # The ticket stays, so that the next run resumes the report.
            return
        if task.ticket:
            self._tickets.drop(task.ticket)
        if not task.attempt or (isinstance(problem, JobFailed) and task.attempt < task.job.attempts):
            task.hold_place(False)
            task.ticket, task.attempt = None, task.attempt + 1
            lane.retry(task, now, self._backoff(task.attempt))
        else:
            self._fail(task, problem)

    def _backoff(self, failures: int) -> float:
        return min(2**failures / 2, LONGEST_WAIT_IN_POLLS) * self._poll * random.uniform(0.25, 1)

    def _abandon_unsubmitted(self, lane: _LaneState) -> None:
        """The queue has stood still for as long as a report may take. What was never tried has not failed."""
        waited = timedelta(seconds=round(self._timeout))
        for task in lane.to_submit.drain():
            cause = task.last_refusal or "the reports before it took that long"
            kind = Problem if task.last_refusal or task.errors or task.attempt > 1 else Postponed
            self._fail(task, kind(f"No report could be ordered within {waited}: {cause}. The next sync carries on."))

    def _fail(self, task: _Task, problem: Problem) -> None:
        severity = _SEVERITIES.get(type(problem), Severity.FAILED)
        for item in task.job.work:
            self._events.put(Finding.of(severity, problem, item.table, item.account, item.days))
        self._finish(task)

    def _finish(self, task: _Task) -> None:
        task.hold_place(False)
        for warning in task.job.warnings:
            self._events.put(Finding.of(Severity.WARNING, warning, task.job.table))
        for finding in task.job.findings:
            self._events.put(finding)
        self._unfinished.subtract(task.job.tables)
        self._jobs_left -= 1
        for table in task.job.tables:
            if self._jobs_left and not self._unfinished[table]:
                self._events.put(Finished(table))
