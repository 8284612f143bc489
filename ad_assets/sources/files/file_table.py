"""Keeps one table equal to its files: sees which have changed, and answers for the days that they touch."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ad_assets.days import now, today
from ad_assets.engine.checks.rows import without_accounts
from ad_assets.engine.events import Answer, Event, Progress
from ad_assets.engine.group import Context
from ad_assets.engine.source import WorkItem
from ad_assets.errors import Problem
from ad_assets.lake.archive import Manifest, Scope
from ad_assets.lake.conform import stamp
from ad_assets.lake.dayfile import DayFile
from ad_assets.lake.findings import Finding, Severity
from ad_assets.lake.ledger import Rank, fingerprint, version
from ad_assets.sources.files import faults
from ad_assets.sources.files.inventory import Inventory, SeenFile
from ad_assets.sources.files.matching import MatchingFiles
from ad_assets.sources.files.reading import SCHEMA, read_file
from ad_assets.sources.files.settings import FileTableSettings
from ad_assets.sources.files.tables import declare


class _Content(NamedTuple):
    payload: bytes
    digest: str
    rows: pa.Table


class FileTable:
    """One `[files.NAME]` section: its table, and the files that fill it."""

    def __init__(self, name: str, settings: FileTableSettings, context: Context) -> None:
        self.table, self.settings, self._lake = declare(name, settings), settings, context.lake
        self._context = context
        self._matching, self._state = MatchingFiles(settings, context), f"files/{name}"
        self._format = settings.format.model_dump(exclude_none=True)
        self._contents: dict[str, _Content] = {}

    @cached_property
    def inventory(self) -> Inventory:
        return Inventory(self._lake.state(self._state, SeenFile), fingerprint(self._format))

    def look(self) -> None:
        """Reads the files that have changed since the last look."""
        files = self._seen()
        self._lake.update_state(self._state, SeenFile, lambda _: files)
        self.inventory = Inventory(files, self.inventory.input_hash)

    def diagnose(self) -> str:
        files = self._seen()
        if problem := next((file.problem for file in files.values() if file.problem), ""):
            raise Problem(problem)
        days = {day for file in files.values() for day in file.days}
        return f"{len(files)} found, with {f'rows from {min(days)} to {max(days)}' if days else 'no rows'}"

    def fetch(self, item: WorkItem) -> Iterator[Event]:
        inventory, table = self.inventory, self.table
        stored = {day: ledger[""] for day, ledger in self._lake.ledgers(table, item.days, damaged={}).items()}
        causes = {day: problem for day in item.days if (problem := inventory.problem(day))}
        days = [d for d in item.days if d not in causes and (d not in stored or inventory.outdated(d, stored[d]))]
        try:
            rows = pa.concat_tables([SCHEMA.empty_table(), *(self._unchanged(name).rows for name in self._names(days))])
        except Problem as problem:
            yield item.failed(problem)
            return
        rows = rows.filter(pc.is_in(rows["date"], pa.array(days, pa.date32())))
        rows = without_accounts(table, rows, self._context.forgotten.get(table.source, ()))
        if not item.accept_empty:
            orphans = self._orphans([day for day in days if day in stored])
            for day, name in faults.vanished(orphans, rows, [day for day in days if day not in stored]):
                causes[day] = (
                    f"{name} is gone, and its stored rows stay. Put it back, or, to remove them, run "
                    f"`ad-assets sync {table.name} --accept-empty`."
                )
        for day, cause in (*faults.empty_amounts(rows), *faults.overlaps(rows)):
            causes.setdefault(day, cause)
        by_cause = defaultdict(list)
        for day, cause in causes.items():
            by_cause[cause].append(day)
        yield from (Finding.of(Severity.FAILED, cause, table, "", some) for cause, some in by_cause.items())
        if sound := [day for day in days if day not in causes]:
            yield from (Finding.of(Severity.WARNING, remark, table) for remark in inventory.remarks())
            yield Progress(f"{table.name}: reading {self.settings.path}")
            yield self._answer(sound, rows)

    def _answer(self, days: list[date], rows: pa.Table) -> Answer:
        """It is accepted beforehand, so that a day whose rows were deleted is emptied and not held."""
        names, moment = self._names(days), now()
        scopes = [Scope("", [d], version(Rank.VENDOR, moment), self.inventory.on_offer(d), today()) for d in days]
        manifest = Manifest(
            scopes=scopes,
            fetched_at=moment,
            format="sheet" if names else "",
            facts={"files": names, "format": self._format},
            accepted=True,
        )
        suffixes = {PurePosixPath(name).suffix.lower() for name in names}
        suffix = suffixes.pop() if len(suffixes) == 1 else ""
        payloads = [self._contents[name].payload for name in names]
        return Answer(self.table, manifest, payloads, suffix if suffix[1:].isalnum() else "", [[rows]])

    def _seen(self) -> dict[str, SeenFile]:
        """A problem of the whole `path` is that of a file without a name."""
        self._contents.clear()
        known = self.inventory.files
        try:
            tags = self._matching.tags()
        except Problem as problem:
            return known | {"": SeenFile(problem=str(problem))}
        if not tags:
            cure = "Put the files there, or correct `path`. To remove all rows, leave a file with a header alone."
            return {"": SeenFile(problem=f"No file matches {self.settings.path}. Any stored rows stay. {cure}")}
        return {name: self._see(name, tag, known.get(name, SeenFile())) for name, tag in tags.items()}

    def _see(self, name: str, tag: str, before: SeenFile) -> SeenFile:
        tag = fingerprint(tag, self.settings.path, self._format)
        if tag == before.tag:
            return before
        try:
            content = self._read(name)
        except Problem as problem:
            return SeenFile(days=before.days, problem=str(problem))
        return SeenFile(tag, content.digest, sorted(content.rows["date"].unique().to_pylist()))

    def _read(self, name: str) -> _Content:
        if name not in self._contents:
            payload = self._matching.content(name)
            rows = read_file(payload, name, self.settings.format)
            self._contents[name] = _Content(payload, hashlib.sha256(payload).hexdigest(), rows)
        return self._contents[name]

    def _unchanged(self, name: str) -> _Content:
        content = self._read(name)
        if content.digest != self.inventory.files[name].digest:
            self._lake.update_state(self._state, SeenFile, lambda files: files | {name: SeenFile()})
            raise Problem(f"{name} was changed while it was read. Try again.")
        return content

    def _names(self, days: list[date]) -> list[str]:
        return sorted({name for day in days for name in self.inventory.names(day)})

    def _orphans(self, days: list[date]) -> pa.Table:
        """The stored rows of files that `path` no longer matches."""
        present = pa.array(list(self.inventory.files), pa.string())

        def of_day(file: DayFile) -> list[pa.Table]:
            return [rows.filter(pc.invert(pc.is_in(rows["file"], present))) for rows in file.batches()]

        found = self._lake.of_files(self.table, days, of_day, damaged={})
        dated = (stamp(rows, {"date": day}) for day, batches in found.items() for rows in batches)
        return pa.concat_tables([SCHEMA.empty_table(), *(rows.select(SCHEMA.names).cast(SCHEMA) for rows in dated)])
