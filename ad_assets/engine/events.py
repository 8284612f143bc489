"""What a source yields while it fetches."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ad_assets.lake.archive import Manifest, Stream
from ad_assets.lake.findings import Finding
from ad_assets.lake.table import Table


@dataclass
class Answer:
    """What a vendor has said about some accounts' days of one table."""

    table: Table
    manifest: Manifest
    payloads: Sequence[Path | bytes] = ()
    """As they came. A path lies in the run's scratch folder, and is moved away."""
    suffix: str = ""
    """Of the payloads' names in the archive."""
    rows: Iterable[Stream] | None = None
    """If they have been decoded already."""
    ticket_key: str = ""
    """The key of a file in the working state, which is deleted once the answer is published."""


@dataclass
class Progress:
    """A line for whoever is watching."""

    text: str


@dataclass
class Publish:
    """Asks that all answers so far be published before the source goes on."""


@dataclass
class Finished:
    """No more answers will come for this table, so it need not wait for the others."""

    table: Table


Event = Answer | Finding | Progress | Publish | Finished
