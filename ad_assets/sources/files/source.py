"""The files source: each day holds just the rows that the files have for it now."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from ad_assets.engine.events import Event
from ad_assets.engine.feeds import Feed
from ad_assets.engine.group import Context
from ad_assets.engine.source import Source, WorkItem
from ad_assets.lake.archive import Manifest, Stream
from ad_assets.lake.table import Table
from ad_assets.sources.files.file_table import FileTable
from ad_assets.sources.files.inventory import Inventory
from ad_assets.sources.files.reading import read_file
from ad_assets.sources.files.settings import FileFormat, FilesSettings
from ad_assets.sources.files.tables import feed


class Files(Source):
    """One table for each `[files.NAME]` section."""

    name, label = "files", "Files"

    def __init__(self, settings: FilesSettings, context: Context) -> None:
        super().__init__(settings, context)
        own = (FileTable(name, section, context) for name, section in settings.tables.items())
        self._own = {each.table: each for each in own}
        self.tables = list(self._own)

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

    def status_lines(self) -> list[str]:
        return [f"{table.name}: {remark}" for table, own in self._own.items() for remark in own.inventory.remarks()]

    def diagnose(self) -> list[tuple[str, Callable[[], str]]]:
        return [(f"Files {own.settings.path}", own.diagnose) for own in self._own.values()]

    def fetch(self, work: Sequence[WorkItem], scratch: Path) -> Iterator[Event]:
        for item in work:
            yield from self._own[item.table].fetch(item)

    def decode(self, table: Table, manifest: Manifest, payloads: Iterable[pa.NativeFile]) -> Iterator[Stream]:
        form = FileFormat(**manifest.facts["format"])
        for name, payload in zip(manifest.facts["files"], payloads, strict=True):
            yield [read_file(payload.read(), name, form)]
