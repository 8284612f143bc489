"""Takes forgotten profiles out of the payloads that hold several: lists of profiles, and v1 reports."""

import uuid
from collections.abc import Collection, Iterable
from pathlib import Path

import msgspec
import pyarrow as pa
from isal import igzip
from msgspec.structs import replace

from ad_assets.engine.events import Answer
from ad_assets.errors import Problem
from ad_assets.lake.archive import Manifest, unzipped
from ad_assets.lake.table import Table
from ad_assets.sources.amazon.api.json_array import chunks
from ad_assets.sources.amazon.reports.v1.fields import ENTITY


class _Row(msgspec.Struct):
    entity: object = msgspec.field(name=ENTITY, default=None)


def redacted_listing(
    table: Table, manifest: Manifest, payloads: Iterable[pa.NativeFile], forgotten: Collection[str]
) -> Answer | None:
    [listed] = (msgspec.json.decode(payload.read()) for payload in payloads)
    kept = [profile for profile in listed if profile["profile_id"] not in forgotten]
    return None if kept == listed else Answer(table, manifest, [msgspec.json.encode(kept)], ".json")


def redacted_report(
    table: Table, manifest: Manifest, payloads: Iterable[pa.NativeFile], forgotten: Collection[str], scratch: Path
) -> Answer | None:
    """Every marketplace that the answer is not read for goes, since nothing says which of them is forgotten."""
    profiles = {each: facts for each, facts in manifest.facts["profiles"].items() if each not in forgotten}
    unread = set(manifest.facts["entities"]) - {facts["entity"] for facts in profiles.values()}
    if not unread:
        return None
    parts, dropped = list[Path](), False
    for payload in payloads:
        parts.append(scratch / uuid.uuid4().hex)
        dropped |= _copy_without(unread, payload, parts[-1])
    if not dropped and profiles == manifest.facts["profiles"]:
        return None
    return Answer(table, replace(manifest, facts=manifest.facts | {"profiles": profiles}), parts, ".json.gz")


def _copy_without(entities: set[str], payload: pa.NativeFile, target: Path) -> bool:
    """Returns whether anything was left out.

    The copy of a part that cannot be read ends there, and is as unreadable.
    """
    dropped, separator = False, b""
    with igzip.open(target, "wb") as copy:
        copy.write(b"[")
        try:
            with unzipped(payload) as file:
                for chunk in chunks(file):
                    rows = msgspec.json.decode(chunk, type=list[msgspec.Raw])
                    kept = [row for row in rows if str(msgspec.json.decode(row, type=_Row).entity) not in entities]
                    dropped |= len(kept) < len(rows)
                    if kept:
                        copy.write(separator + b",".join(kept))
                        separator = b","
        except (Problem, msgspec.DecodeError):
            return True
        copy.write(b"]")
    return dropped
