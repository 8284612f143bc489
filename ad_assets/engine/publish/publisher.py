"""Archives answers, has them checked, and publishes them a whole day at a time."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import date
from pathlib import Path

import pyarrow as pa
from msgspec.structs import replace

from ad_assets.engine.checks.rows import DayChecker
from ad_assets.engine.events import Answer, Recall
from ad_assets.engine.publish.gather import Gatherer
from ad_assets.engine.publish.judge import Judge
from ad_assets.engine.publish.write import PendingDay
from ad_assets.engine.run import Run
from ad_assets.engine.status.evidence import Evidence, evidence_of
from ad_assets.engine.status.witnesses import note_disputed
from ad_assets.errors import Problem
from ad_assets.lake.archive import Manifest, Scope, Stream
from ad_assets.lake.findings import FailedCheck, Severity
from ad_assets.lake.ledger import Ledger, Published
from ad_assets.lake.scratch import no_room
from ad_assets.lake.storage import StorageDown
from ad_assets.lake.table import Check, Table

PUBLISH_EVERY_SECONDS = 60
"""Accounts are gathered so that a day is written once for many, but none waits long for a slow one."""

Versions = dict[tuple[date, str], str]


class Publisher:
    """The only writer of day files in one run."""

    def __init__(self, run: Run) -> None:
        self._run, self._lake, self._archive = run, run.group.lake, run.group.context.archive
        self._gatherer = Gatherer(self._lake, run.scratch)
        self._under_way: dict[Table, list[tuple[DayChecker, Severity]]] = defaultdict(list)
        """Each answer that is being checked has the severity with which its faults are reported."""
        self._recalled: dict[Table, Recall] = {}
        self._archiving: list[Future[None]] = []
        self._tickets: dict[Table, list[str]] = defaultdict(list)
        self._waiting_since: dict[Table, float] = {}
        self._newest_sound: dict[Table, Versions] = defaultdict(dict)
        self._newest_with_rows: dict[Table, Versions] = defaultdict(dict)
        self._published: set[Table] = set()
        self._unwitnessed: dict[Table, dict[date, Ledger]] = {}
        self._evidence: dict[Table, Evidence] = {}
        self._writers = ThreadPoolExecutor(self._lake.requests_at_once, "publish")

    def __enter__(self) -> "Publisher":
        return self

    def __exit__(self, *_: object) -> None:
        self._writers.shutdown(cancel_futures=True)
        self._gatherer.close()

    def recall(self, event: Recall) -> None:
        self._recalled[event.table] = Recall(event.table, event.history, event.reviews, set(event.damaged))

    def archive(self, answer: Answer) -> tuple[Manifest, Iterable[pa.NativeFile]]:
        """Returns the payloads, open. A new answer is archived while it is decoded, and before it is published."""
        self._waiting_since.setdefault(answer.table, time.monotonic())
        self._tickets[answer.table] += [answer.ticket_key] if answer.ticket_key else []
        if answer.manifest.origin:
            return answer.manifest, self._archive.payloads(answer.manifest)
        key, manifest = self._archive.addressed(answer.table, answer.manifest, len(answer.payloads), answer.suffix)
        files = [pa.OSFile(str(each)) if isinstance(each, Path) else pa.BufferReader(each) for each in answer.payloads]
        if not self._run.dry_run:
            self._archiving.append(self._writers.submit(self._archive.keep, key, manifest, answer.payloads))
        return manifest, files

    def narrowed(self, table: Table, manifest: Manifest) -> Manifest:
        """Keeps the days that the answer can still win: no newer answer of this run has rows for them, and no hold
        covers it.
        """
        if self._gatherer.has_rows_for(table, manifest):
            self._offer(table)
        newest, reviews = self._newest_with_rows[table], self._recall(table).reviews

        def can_win(day: date, scope: Scope) -> bool:
            review = reviews.get(day, {}).get(scope.account)
            is_held = review and review.keeps_out(scope.version, scope.input_hash)
            return (
                scope.account not in self._run.group.forgotten
                and scope.version >= newest.get((day, scope.account), "")
                and not is_held
            )

        scopes = [replace(scope, days=[day for day in scope.days if can_win(day, scope)]) for scope in manifest.scopes]
        return replace(manifest, scopes=scopes)

    def check(self, table: Table, manifest: Manifest, streams: Iterable[Stream], is_replayed: bool) -> None:
        """The days that pass wait to be published. The others are reported."""
        if self._gatherer.has_rows_for(table, manifest):
            self._wait_for_archive()
            self._publish_table(table, may_wait=False)
        checker = DayChecker(table, manifest, self._run.group.forgotten)
        self._under_way[table].append((checker, Severity.WARNING if is_replayed else Severity.FAILED))
        self._gatherer.read(checker, streams, may_reuse=not is_replayed)

    def overdue(self) -> list[Table]:
        return [table for table, at in self._waiting_since.items() if at <= time.monotonic() - PUBLISH_EVERY_SECONDS]

    def publish(self, tables: Collection[Table] | None = None) -> None:
        """Publishes these tables, or all."""
        self._wait_for_archive()
        for table in list(self._waiting_since | self._recalled) if tables is None else tables:
            self._publish_table(table, may_wait=self._published.isdisjoint(self._run.group.witnesses(table)))
            self._published.add(table)
            list(self._writers.map(self._lake.storage.delete, self._tickets.pop(table, ())))
            self._waiting_since.pop(table, None)
        for table in list(self._unwitnessed):
            if tables is None or not self._published.isdisjoint(self._run.group.witnesses(table)):
                self._publish_table(table, may_wait=False)
        if tables is None:
            self._recalled.clear()
            self._newest_sound.clear()
            self._newest_with_rows.clear()

    def _wait_for_archive(self) -> None:
        archiving, self._archiving = self._archiving, []
        for archived in archiving:
            archived.result()

    def _publish_table(self, table: Table, may_wait: bool) -> None:
        """With `may_wait`, a day whose money has moved waits for a witness, by which it could still be held."""
        recalled = self._recall(table)
        self._offer(table)
        for day in recalled.reviews:
            self._gatherer.day(table, day)
        self._unwitnessed.pop(table, None)
        if not (days := self._gatherer.take(table)):
            return
        judge = Judge(
            self._run.group, table, [pending.day for pending in days], self._evidence_before(table), self._unwitnessed
        )
        if may_wait and self._run.group.witnesses(table):
            stored = self._lake.ledgers(table, [pending.day for pending in days], damaged={})
            for pending in list(days):
                if any(judge.has_moved(stored.get(pending.day, {}).get(a), each) for a, each in pending.offers.items()):
                    days.remove(pending)
                    self._gatherer.put_back(pending)
                    self._unwitnessed.setdefault(table, {})[pending.day] = pending.offers
        results = self._writers.map(lambda pending: self._publish_day(pending, judge, recalled), days)
        published = {pending.day: result for pending, result in zip(days, results, strict=True) if result}
        self._lake.remember(table, {each.day: (each.tag, published[each.day].after) for each in days if each.tag})
        self._run.note_published(table, published)
        if self._run.dry_run:
            return
        recalled.damaged.difference_update(published)
        if changes := {day: result.changes for day, result in published.items() if result.changes}:
            self._archive.keep_changes(table, changes)
        if holds := {day: result.holds for day, result in published.items() if result.holds}:
            self._archive.keep_reviews(table, holds)

    def _evidence_before(self, table: Table) -> Evidence:
        """It is taken before this run publishes the table or a witness, so that no two answers vouch for each other."""
        group = self._run.group
        if not table.money:
            return Evidence({}, [])
        if unknown := [each for each in (table, *group.witnesses(table)) if each not in self._evidence]:
            with self._lake.reading_once(unknown):
                for each in unknown:
                    self._evidence[each] = found = evidence_of(group, each)
                    if group.witnesses(each) and not self._run.dry_run:
                        note_disputed(group, each, found.disputed, found.compared)
        return self._evidence[table]

    def _publish_day(self, pending: PendingDay, judge: Judge, recalled: Recall) -> Published | None:
        try:
            is_reviewed = pending.day in recalled.reviews and pending.day not in recalled.damaged
            return pending.publish(judge, recalled, self._run.dry_run) if pending.offers or is_reviewed else None
        except StorageDown:
            raise
        except OSError as error:
            raise no_room(self._run.scratch, error) from None
        except Problem as problem:
            for account in pending.offers:
                self._run.report(Severity.FAILED, problem, pending.table, account, [pending.day])
            return None
        finally:
            pending.discard()

    def _recall(self, table: Table) -> Recall:
        return self._recalled.get(table) or Recall(table)

    def _offer(self, table: Table) -> None:
        """Ends the checks of the table's answers so far."""
        self._gatherer.finish(table)
        for checker, severity in self._under_way.pop(table, ()):
            for day, account, entry in checker.entries():
                self._gatherer.day(table, day).offer(account, entry)
                self._run.answered[table].add(account)
                _note_newest(self._newest_sound[table], day, account, entry.version)
                if entry.rows:
                    _note_newest(self._newest_with_rows[table], day, account, entry.version)
            self._report(checker, severity)

    def _report(self, checker: DayChecker, severity: Severity) -> None:
        table, origin = checker.table, checker.manifest.origin
        spoilt: dict[tuple[str, Check | None, str], list[date]] = {}
        for (day, account), scope in checker.scopes.items():
            is_outdone = self._newest_sound[table].get((day, account), "") > scope.version
            if (rejection := checker.rejected.get(day)) and not is_outdone:
                spoilt.setdefault((account, rejection.check, str(rejection)), []).append(day)
        for (account, check, cause), days in spoilt.items():
            message = (
                f"{origin}{f' (account {account})' if account else ''} fails the {check} check: {cause}. "
                "What was stored stays. Sync again once the vendor has sent a sound one."
            )
            self._run.report(severity, FailedCheck(message, check), table, account, days)
        if checker.unknown_columns:
            names = ", ".join(sorted(checker.unknown_columns))
            self._run.report(Severity.WARNING, f"Unknown columns are kept as JSON in `extra`: {names}.", table)


def _note_newest(newest: Versions, day: date, account: str, version: str) -> None:
    newest[day, account] = max(version, newest.get((day, account), ""))
