"""Keeps one table equal to its files: sees which have changed, and answers for the days that they touch."""

import hashlib
import time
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
from ad_assets.engine.events import Answer, Event, Progress, WorkItem
from ad_assets.engine.group import Context
from ad_assets.errors import Problem
from ad_assets.lake.archive import Manifest, Scope
from ad_assets.lake.conform import stamp
from ad_assets.lake.dayfile import DayFile
from ad_assets.lake.findings import Finding, Severity
from ad_assets.lake.forgotten import last_return
from ad_assets.lake.ledger import FORMAT, Rank, fingerprint, version
from ad_assets.lake.storage import Listed
from ad_assets.sources.files import faults
from ad_assets.sources.files.inventory import Inventory, SeenFile
from ad_assets.sources.files.matching import MatchingFiles
from ad_assets.sources.files.reading import OWN_NAME, SCHEMA, BadRow, Reading, as_own_parquet, read_file
from ad_assets.sources.files.settings import FileTableSettings
from ad_assets.sources.files.tables import declare

_CUT_OFF_SECONDS = 60


class _Content(NamedTuple):
    payload: bytes
    digest: str
    reading: Reading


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
        """All days are read again once a forgotten account is let in again."""
        returned = last_return(self._lake, self.table.source)
        rules = fingerprint(self._format, FORMAT, returned) if returned else fingerprint(self._format, FORMAT)
        return Inventory(self._lake.state(self._state, SeenFile), rules)

    def look(self) -> None:
        """Reads the files that have changed since the last look."""
        files = self._seen()
        self._lake.update_state(self._state, SeenFile, lambda _: files)
        self.inventory = Inventory(files, self.inventory.input_hash)

    def diagnose(self) -> str:
        files = self._seen()
        problems = (text for file in files.values() for text in (file.problem, *(r.message for r in file.bad_rows)))
        if problem := next(filter(None, problems), ""):
            raise Problem(problem)
        days = {day for file in files.values() for day in file.days}
        return f"{len(files)} found, with {f'rows from {min(days)} to {max(days)}' if days else 'no rows'}"

    def fetch(self, item: WorkItem) -> Iterator[Event]:
        inventory, table = self.inventory, self.table
        stored = {day: ledger[""] for day, ledger in self._lake.ledgers(table, item.days, damaged={}).items()}
        bad = {day: list(inventory.bad_rows(day)) for day in item.days}

        def is_wanted(day: date) -> bool:
            accounts = {row.account for row in bad[day]}
            made_from = inventory.hash_without(day, {account or "" for account in accounts})
            return None not in accounts and (day not in stored or stored[day].input_hash != made_from)

        days = list(filter(is_wanted, item.days))
        try:
            rows = pa.concat_tables(
                [SCHEMA.empty_table(), *(self._unchanged(name).reading.rows for name in self._names(days))]
            )
        except Problem as problem:
            yield item.failed(problem)
            return
        rows = without_accounts(
            table, rows.filter(pc.is_in(rows["date"], pa.array(days, pa.date32()))), self._forgotten
        )
        if not item.accept_empty:
            gone = ~pc.field("file").isin(pa.array(list(inventory.files), pa.string()))
            orphans = self._stored_rows([day for day in days if day in stored], gone)
            for day, name in faults.vanished(orphans, rows, [day for day in days if day not in stored]):
                cure = f"Put it back, or, to remove them, run `ad-assets sync {table.name} --accept-empty`."
                bad[day].append(BadRow(day, None, f"{name} is gone, and its stored rows stay. {cure}"))
        for day, message in faults.overlaps(rows):
            bad[day].append(BadRow(day, None, message))
        if sound := [day for day in days if not bad[day]]:
            yield from (Finding.of(Severity.WARNING, remark, table) for remark in inventory.remarks())
            yield Progress(f"{table.name}: reading {self.settings.path}")
            yield self._answer(sound, rows)
        spoilt = {day: {row.account or "" for row in bad[day]} for day in days if bad[day]}
        if spoilt := {day: accounts for day, accounts in spoilt.items() if "" not in accounts}:
            yield self._answer_without(spoilt, rows)
        by_cause = defaultdict(list)
        for day in (day for day in item.days if bad[day]):
            by_cause[bad[day][0].message].append(day)
        yield from (Finding.of(Severity.FAILED, cause, table, "", some) for cause, some in by_cause.items())

    def _answer(self, days: list[date], rows: pa.Table) -> Answer:
        """A sheet may hold a forgotten account's rows, so while there are any, only the others' are archived."""
        names, hashes = self._names(days), {day: self.inventory.on_offer(day) for day in days}
        if self._forgotten:
            return self._own_answer(hashes, rows.filter(pc.field("date").isin(pa.array(days, pa.date32()))))
        suffixes = {PurePosixPath(name).suffix.lower() for name in names}
        suffix = suffixes.pop() if len(suffixes) == 1 else ""
        manifest = self._manifest(hashes, names)
        payloads = [self._contents[name].payload for name in names]
        return Answer(self.table, manifest, payloads, suffix if suffix[1:].isalnum() else "", [[rows]])

    def _answer_without(self, spoilt: dict[date, set[str]], rows: pa.Table) -> Answer:
        """These days' other accounts go ahead, and the spoilt ones keep their stored rows. No file has just that."""
        parts, stored = [], self._stored_rows(list(spoilt), pc.scalar(True))
        for day, accounts in spoilt.items():
            of_day, theirs = pc.field("date") == day, pc.field("account_id").isin(accounts)
            parts += [rows.filter(of_day & ~theirs), stored.filter(of_day & theirs)]
        hashes = {day: self.inventory.hash_without(day, accounts) for day, accounts in spoilt.items()}
        return self._own_answer(hashes, pa.concat_tables(parts))

    def _own_answer(self, hashes: dict[date, str], rows: pa.Table) -> Answer:
        return Answer(self.table, self._manifest(hashes, [OWN_NAME]), [as_own_parquet(rows)], ".parquet")

    def _manifest(self, hashes: dict[date, str], names: list[str]) -> Manifest:
        """A day whose rows were deleted from the files is emptied, and not held."""
        moment = now()
        return Manifest(
            scopes=[
                Scope("", [day], version(Rank.VENDOR, moment), made_from, today()) for day, made_from in hashes.items()
            ],
            fetched_at=moment,
            format="sheet" if names else "",
            facts={"files": names, "format": self._format},
            storage_format=FORMAT,
            empties_days=True,
        )

    @property
    def _forgotten(self) -> set[str]:
        return self._context.forgotten.get(self.table.source, set())

    def _seen(self) -> dict[str, SeenFile]:
        """A problem of the whole `path` is that of a file without a name."""
        self._contents.clear()
        known = self.inventory.files
        try:
            files = self._matching.at_rest()
        except Problem as problem:
            return known | {"": SeenFile(problem=str(problem))}
        if not files:
            cure = "Put the files there, or correct `path`. To remove all rows, leave a file with a header alone."
            return {"": SeenFile(problem=f"No file matches {self.settings.path}. Any stored rows stay. {cure}")}
        return {name: self._see(file, known.get(name, SeenFile())) for name, file in files.items()}

    def _see(self, file: Listed, before: SeenFile) -> SeenFile:
        tag = fingerprint(file.tag, self.settings.path, self._format, FORMAT, sorted(self._forgotten))
        if tag == before.tag:
            return before
        try:
            payload, digest, (rows, bad_rows) = self._read(file.key)
            _check_not_cut_off(file, payload, before)
        except Problem as problem:
            return SeenFile(days=before.days, problem=str(problem), size=before.size)
        bad_rows = [row for row in bad_rows if row.account not in self._forgotten]
        # A row whose date is spoilt may have been the file's first or last.
        days = set(rows["date"].unique().to_pylist()) | set(before.days if any(not row.day for row in bad_rows) else ())
        return SeenFile(tag, digest, sorted(days), "", len(payload), bad_rows)

    def _read(self, name: str) -> _Content:
        if name not in self._contents:
            payload = self._matching.content(name)
            reading = read_file(payload, name, self.settings.format)
            self._contents[name] = _Content(payload, hashlib.sha256(payload).hexdigest(), reading)
        return self._contents[name]

    def _unchanged(self, name: str) -> _Content:
        content = self._read(name)
        if content.digest != self.inventory.files[name].digest:
            self._lake.update_state(self._state, SeenFile, lambda files: files | {name: SeenFile()})
            raise Problem(f"{name} was changed while it was read. Try again.")
        return content

    def _names(self, days: list[date]) -> list[str]:
        return sorted({name for day in days for name in self.inventory.names(day)})

    def _stored_rows(self, days: list[date], wanted: pc.Expression) -> pa.Table:
        def of_day(file: DayFile) -> list[pa.Table]:
            return [rows.filter(wanted) for rows in file.batches()]

        found = self._lake.of_files(self.table, days, of_day, damaged={})
        dated = (stamp(rows, {"date": day}) for day, batches in found.items() for rows in batches)
        return pa.concat_tables([SCHEMA.empty_table(), *(rows.select(SCHEMA.names).cast(SCHEMA) for rows in dated)])


def _check_not_cut_off(file: Listed, payload: bytes, before: SeenFile) -> None:
    """A slow save can stall for longer than is waited for. Other kinds of file than text show that by themselves."""
    is_text, is_recent = (
        not payload.startswith((b"PK", b"PAR1", b"\x1f\x8b")),
        abs(time.time() - file.modified) < _CUT_OFF_SECONDS,
    )
    if (
        is_text
        and is_recent
        and len(payload) < before.size
        and not payload.rstrip(b"\0").endswith((b"\n", b"\r", b"]"))
    ):
        raise Problem(
            f"{file.key} has just shrunk, and ends in mid-line, as if it were being saved. Try again in a minute."
        )
