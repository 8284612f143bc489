"""The one path of all data: plan, fetch, archive, decode, check, publish, replicate, record.

`sync`, `import` and `rebuild` differ only in where their answers come from.
"""

import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pyarrow as pa

from ad_assets.engine.events import Answer, Entitled, Event, Finished, Progress, Publish, Recall
from ad_assets.engine.imports.archived import decode_import
from ad_assets.engine.publish.publisher import Publisher
from ad_assets.engine.run import Run
from ad_assets.engine.source import Source
from ad_assets.errors import Problem
from ad_assets.lake.archive import Manifest, Stream
from ad_assets.lake.findings import Finding, Severity, update_notes
from ad_assets.lake.ledger import IMPORTED
from ad_assets.lake.table import Table


def run_stages(run: Run, tables: Sequence[Table], events: Iterable[Event], recount: bool = False) -> None:
    """Takes each answer as far as the lake's copies. `run` then holds how that went, for the caller to record.

    `events` is lazy: planning and fetching happen as it is read. With `recount`, the copies' rows are counted too.
    """
    with Publisher(run) as publisher, _Forwarder(run) as forwarder, _closing(events) as coming:
        for event in coming:
            match event:
                case Answer(table=table):
                    manifest, payloads = publisher.archive(event)
                    manifest = publisher.narrowed(table, manifest)
                    if any(scope.days for scope in manifest.scopes):
                        streams = _decode(run, table, manifest, payloads) if event.rows is None else event.rows
                        publisher.check(table, manifest, streams, event.is_replayed)
                case Recall():
                    publisher.recall(event)
                case Finished(table=table):
                    publisher.publish([table])
                    forwarder.forward(table, finished=True)
                case Publish():
                    publisher.publish()
                case Finding():
                    run.findings.append(event)
                case Entitled(table=table):
                    update_notes(run.group.lake, table, {}, event.accounts, [])
                case Progress():
                    run.observer.progress(event.text)
            for table in publisher.overdue():
                publisher.publish([table])
                forwarder.forward(table, finished=False)
        publisher.publish()
    _replicate(run, tables, recount)


def _decode(run: Run, table: Table, manifest: Manifest, payloads: Iterable[pa.NativeFile]) -> Iterator[Stream]:
    if manifest.format:
        source = run.group
        assert isinstance(source, Source)
        if manifest.format == IMPORTED:
            yield from decode_import(source.read_import, table, manifest, payloads, run.scratch)
        else:
            yield from source.decode(table, manifest, payloads)


def _replicate(run: Run, tables: Sequence[Table], recount: bool) -> None:
    """Brings the copies level. A failure is the run's and no day's, since the lake is published already."""
    views = [table for table in run.group.tables if table.sql]  # No run is ever asked for a view.
    tables = list(dict.fromkeys([*tables, *run.touched, *views]))
    for replica in () if run.dry_run else run.replicas:
        run.observer.progress(f"{run.group.name}: copying to {replica.label}")
        try:
            run.findings += replica.replicate(tables, run.group.view_schemas(), recount)
        except Problem as problem:
            run.report(Severity.FAILED, problem)


@contextmanager
def _closing(events: Iterable[Event]) -> Iterator[Iterable[Event]]:
    """Closes the events at the end, so that a source stops its threads at once when a stage fails."""
    try:
        yield events
    finally:
        getattr(events, "close", lambda: None)()


class _Forwarder:
    """Takes a published table on to Postgres and the observer while other answers are still awaited.

    Its errors are dropped: the end of the run does all that is left undone, and so meets them again.
    """

    def __init__(self, run: Run) -> None:
        self._run, self._worker, self._cancelled = run, ThreadPoolExecutor(1, "forward"), threading.Event()

    def __enter__(self) -> "_Forwarder":
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if error:
            self._cancelled.set()
        self._worker.shutdown(wait=not error, cancel_futures=True)

    def forward(self, table: Table, finished: bool) -> None:
        if not self._run.dry_run:
            self._worker.submit(self._forward, table, finished)

    def _forward(self, table: Table, finished: bool) -> None:
        run = self._run
        early = [replica for replica in run.replicas if replica.takes_tables_early]
        for replica in early:
            findings = replica.replicate([table], (), cancelled=self._cancelled)
            run.findings.extend(finding for finding in findings if finding.severity is Severity.WARNING)
        # The copies come first, since a materialization may set off a user's asset that reads one.
        if finished and len(early) == len(run.replicas):
            run.observer.finished_early(run.outcomes(table), self._cancelled)
