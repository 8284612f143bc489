"""Imports in the archive. Each manifest holds one account, so that an account can be removed alone."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path
from tempfile import NamedTemporaryFile

import pyarrow as pa
import pyarrow.parquet as pq

from ad_assets.engine.imports.file import ImportFile, ImportOptions, Reader
from ad_assets.lake.archive import Archive, Manifest, Stream
from ad_assets.lake.table import EXTRA, Table

_PAYLOAD = re.compile(r"(?P<stem>raw/(?P<source>[^/]+)/(?P<table>[^/]+)/[^/]+/[^/.]+_(?P<id>\w{8})\w{8})\.import\b.*")
_ROWS_AT_ONCE = 50_000


@dataclass
class ArchivedImport:
    """One file that was imported."""

    id: str
    table: str
    file: str
    imported_at: datetime
    manifests: dict[str, Manifest] = field(default_factory=dict)
    """They are listed by their keys in the archive."""

    @property
    def accounts(self) -> list[str]:
        return sorted({scope.account for manifest in self.manifests.values() for scope in manifest.scopes})

    @property
    def days(self) -> list[date]:
        return sorted({day for manifest in self.manifests.values() for scope in manifest.scopes for day in scope.days})


def list_imports(archive: Archive) -> list[ArchivedImport]:
    """Returns the imports, the oldest first."""
    keys = {listed.key for listed in archive.storage.list("raw/")}
    found: dict[str, ArchivedImport] = {}
    for payload in filter(None, map(_PAYLOAD.fullmatch, sorted(keys))):
        if (key := f"{payload['stem']}.manifest.json") not in keys:  # Its import was killed.
            continue
        manifest = archive.manifest(key)
        import_id = str(manifest.facts.get("id", payload["id"]))  # The first release gave none.
        table = f"{payload['source']}.{payload['table']}"
        new = ArchivedImport(import_id, table, manifest.facts["name"], manifest.fetched_at)
        found.setdefault(import_id, new).manifests[key] = manifest
    return sorted(found.values(), key=lambda each: (each.imported_at, each.file))


def decode_import(
    read: Reader, table: Table, manifest: Manifest, payloads: Iterable[pa.NativeFile], scratch: Path
) -> Iterator[Stream]:
    """The payload is the user's own file, unless the manifest's facts say that it was `split` by account."""
    (payload,), facts = payloads, manifest.facts
    if facts.get("split"):
        yield from read_split(table, payload)
        return
    with NamedTemporaryFile(dir=scratch) as copy:
        payload.download(copy.name, buffer_size=8 << 20)
        options = ImportOptions(**facts["options"])
        file = ImportFile(Path(copy.name), facts["name"], options, is_archived=True, written_in=manifest.storage_format)
        yield from ([rows] for rows in read(table, file))


def read_split(table: Table, payload: pa.NativeFile) -> Iterator[Stream]:
    """Returns one account's rows of a file, as Parquet under the table's own columns."""
    for batch in pq.ParquetFile(payload, read_dictionary=[EXTRA.name]).iter_batches(_ROWS_AT_ONCE):
        filled = [c.name for c in table.columns if c.required or batch[c.name].null_count < batch.num_rows]
        yield [pa.Table.from_batches([batch.select(filled)])]
