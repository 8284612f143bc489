"""The answers that imported files amount to."""

import shutil
import uuid
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import replace

from ad_assets.days import now
from ad_assets.engine.events import Answer
from ad_assets.engine.group import TableGroup
from ad_assets.engine.imports.archived import read_split
from ad_assets.engine.imports.gaps import Gap, gaps
from ad_assets.engine.imports.split import AccountRows
from ad_assets.lake.archive import Manifest, Scope
from ad_assets.lake.ledger import IMPORTED, Rank, version
from ad_assets.lake.table import Table


@dataclass
class Offer:
    """What a file says of one account's days."""

    rows: AccountRows
    manifest: Manifest
    is_empty: bool = False
    """It holds only the gaps that the file does not vouch for."""

    @property
    def days(self) -> list[date]:
        return sorted(day for scope in self.manifest.scopes for day in scope.days)

    def of_days(self, days: Collection[date]) -> "Offer":
        scopes = [replace(scope, days=[day for day in scope.days if day in days]) for scope in self.manifest.scopes]
        return Offer(self.rows, replace(self.manifest, scopes=[scope for scope in scopes if scope.days]), self.is_empty)

    def answer(self, table: Table, dry_run: bool) -> Answer:
        original, payload, suffix = self.rows.file.path, self.rows.path, ".parquet"
        if self.is_empty:
            pq.write_table(table.schema.empty_table(), payload := self._new_path())
        rows = read_split(table, pa.OSFile(str(payload)))  # It is opened now, since the archive moves it away.
        if not self.manifest.facts["split"] and not dry_run:
            payload = shutil.copyfile(original, self._new_path())
            suffix = "".join(part for part in original.suffixes[-2:] if part[1:].isalnum())
        return Answer(table, self.manifest, [payload], f".import{suffix}", rows)

    def _new_path(self) -> Path:
        return self.rows.path.with_name(uuid.uuid4().hex)


def offers(source: TableGroup, table: Table, files: Sequence[AccountRows], rank: Rank) -> Iterator[Offer]:
    found = list(_gaps(source, table, files))
    for rows in files:
        pauses, unexplained = (
            [day for gap in found if gap.beside is rows and gap.is_a_pause == wanted for day in gap.days]
            for wanted in (True, False)
        )
        file, moment = rows.file, now()
        today, lowest = moment.astimezone(ZoneInfo(rows.time_zone)).date(), version(Rank.IMPORT, moment)
        scopes = [Scope(rows.account, sorted(rows.days), version(rank, moment), open_from=today)]
        scopes += [Scope(rows.account, pauses, lowest)] if pauses else []
        # A file is archived as it came unless it holds other accounts too.
        facts = {"id": file.id, "name": file.path.name, "split": len(file.accounts) > 1 or file.has_others_rows}
        facts |= {} if facts["split"] else {"options": asdict(file.options) | {"account": rows.account}}
        manifest = Manifest(scopes=scopes, fetched_at=moment, format=IMPORTED, facts=facts)
        yield Offer(rows, manifest)
        if unexplained:  # In an answer that has money on other days, they would count as confirmed.
            scopes = [Scope(rows.account, unexplained, lowest)]
            yield Offer(rows, replace(manifest, scopes=scopes, facts=facts | {"split": True}), is_empty=True)


def _gaps(source: TableGroup, table: Table, files: Sequence[AccountRows]) -> Iterator[Gap]:
    if table.totals and table in source.tables:  # Between two snapshots, nothing is known.
        ledgers = source.lake.ledgers(table, damaged={})
        for policy in source.policies(table):
            own = [rows for rows in files if rows.account == policy.account]
            stored = {day: ledger[policy.account] for day, ledger in ledgers.items() if policy.account in ledger}
            yield from gaps(policy, stored, own)
