"""What a source supplies: answers, and the decoding of their payloads. The engine does the rest."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import pyarrow as pa

from ad_assets.engine.events import Answer, Event, WorkItem
from ad_assets.engine.feeds import AccountDetails, Feed
from ad_assets.engine.group import Context, TableGroup
from ad_assets.engine.imports.file import ImportFile
from ad_assets.errors import BadUsage
from ad_assets.lake.archive import Manifest, Stream
from ad_assets.lake.table import Table
from ad_assets.sections import Section


class SourceSettings(Section):
    """A section of the settings that switches a source on."""


class Source(TableGroup):
    """A vendor, or any other place that figures come from. It is made from its settings and a `Context`."""

    asks_when_removed = False
    """A table that leaves the settings may only have been renamed. Its days are incomplete until the user says."""
    switched_off: Collection[str] = ()
    """These are the names of such tables whose history the settings say counts."""

    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__(context)
        self.settings = settings

    @abstractmethod
    def fetch(self, work: Sequence[WorkItem], scratch: Path) -> Iterable[Event]:
        """Yields answers as they come. One account's failure is yielded too, not raised.

        Where several answers speak for a day, yield the newest first: the others are then read only if it is unsound.
        """

    @abstractmethod
    def decode(self, table: Table, manifest: Manifest, payloads: Iterable[pa.NativeFile]) -> Iterable[Stream]:
        """Returns an answer's rows. Any type will do that converts to the declared one without loss."""

    def feeds(self) -> Iterable[Feed]:
        """Says which tables count in `ads.*`, and how.

        That includes those that are switched off, whose stored days count.
        """
        return ()

    def account_details(self) -> Iterable[AccountDetails]:
        """Returns the accounts' names and the like, as far as they are stored. It asks no vendor."""
        return ()

    def replay(self, table: Table, days: list[date]) -> Iterable[Event]:
        """Returns the answers that `rebuild` cannot find in the lake's archive, without calling an API."""
        return ()

    def redacted(
        self, table: Table, manifest: Manifest, payloads: Iterable[pa.NativeFile], scratch: Path
    ) -> Answer | None:
        """Returns an archived answer without any trace of the `forgotten` accounts, or None if it has none.

        Only a source whose payloads hold several accounts needs it. The engine removes their scopes.
        """
        return None

    def out_of_reach(self) -> list[str]:
        """Names the places where the source's data stays after `forget`, for the receipt."""
        return []

    def read_import(self, table: Table, file: ImportFile) -> Iterable[pa.Table]:
        """Returns the rows of a file that the user already has, for each account that `file.takes`."""
        raise BadUsage(f"{table.name} takes no imported files.")
