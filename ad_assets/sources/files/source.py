"""The files source: each day holds just the rows that the files have for it now."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa
from msgspec.structs import replace

from ad_assets.engine.checks.rows import without_accounts
from ad_assets.engine.events import Answer, Event, WorkItem
from ad_assets.engine.feeds import Feed
from ad_assets.engine.group import Context
from ad_assets.engine.source import Source
from ad_assets.lake.archive import Manifest, Stream
from ad_assets.lake.conform import stamp
from ad_assets.lake.table import Table
from ad_assets.sources.files.file_table import FileTable
from ad_assets.sources.files.inventory import Inventory
from ad_assets.sources.files.reading import OWN_NAME, SCHEMA, Reading, as_own_parquet, read_archived
from ad_assets.sources.files.settings import FileFormat, FilesSettings
from ad_assets.sources.files.tables import feed

_NAMES = dict.fromkeys(("network", "campaign", "file"), pa.scalar(None, pa.string()))


class Files(Source):
    """One table for each `[files.NAME]` section."""

    name, label = "files", "Files"
    asks_when_removed = True

    def __init__(self, settings: FilesSettings, context: Context) -> None:
        super().__init__(settings, context)
        own = (FileTable(name, section, context) for name, section in settings.tables.items())
        self._own = {each.table: each for each in own}
        self.tables = list(self._own)
        self.switched_off = [f"files.{name}" for name in settings.switched_off]

    def feeds(self) -> list[Feed]:
        return [feed(table, own.settings) for table, own in self._own.items()]

    def schedules(self) -> dict[str, Sequence[Table]]:
        return {}

    def discover(self) -> None:
        for own in self._own.values():
            own.look()

    discover_recent = discover

    def policies(self, table: Table) -> list[Inventory]:
        return [self._own[table].inventory]

    def status_lines(self, due: Iterable[WorkItem]) -> list[str]:
        return [f"{table.name}: {remark}" for table, own in self._own.items() for remark in own.inventory.remarks()]

    def diagnose(self) -> list[tuple[str, Callable[[], str]]]:
        return [(f"Files {own.settings.path}", own.diagnose) for own in self._own.values()]

    def fetch(self, work: Sequence[WorkItem], scratch: Path) -> Iterator[Event]:
        for item in work:
            yield from self._own[item.table].fetch(item)

    def redacted(
        self, table: Table, manifest: Manifest, payloads: Iterable[pa.NativeFile], scratch: Path
    ) -> Answer | None:
        """A sheet cannot be edited, and any of its tabs and columns may name an account. Parquet takes its place."""
        kept = [without_accounts(table, each.rows, self.forgotten) for each in _readings(manifest, payloads)]
        own = self._own.get(table)
        if own and own.settings.columns.account and "account" not in manifest.facts["format"]["columns"]:
            # It was read before the accounts were told apart, so its names may be anyone's.
            kept = [stamp(rows.drop_columns(list(_NAMES)), _NAMES).select(SCHEMA.names) for rows in kept]
        facts = manifest.facts | {"files": [OWN_NAME] * len(kept)}
        return Answer(table, replace(manifest, facts=facts), list(map(as_own_parquet, kept))) if kept else None

    def decode(self, table: Table, manifest: Manifest, payloads: Iterable[pa.NativeFile]) -> Iterator[Stream]:
        """The days that a bad row spoils are not among the answer's."""
        return ([reading.rows] for reading in _readings(manifest, payloads))


def _readings(manifest: Manifest, payloads: Iterable[pa.NativeFile]) -> Iterator[Reading]:
    form = FileFormat(**manifest.facts["format"])
    for name, payload in zip(manifest.facts["files"], payloads, strict=True):
        yield read_archived(payload.read(), name, form, manifest.storage_format)
