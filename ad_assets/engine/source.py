"""What a source supplies: answers, and the decoding of their payloads. The engine does the rest."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa

from ad_assets.engine.events import Answer, Event
from ad_assets.engine.feeds import AccountDetails, Feed
from ad_assets.engine.group import Context, TableGroup
from ad_assets.engine.imports.file import ImportFile
from ad_assets.engine.policy import FetchPolicy
from ad_assets.errors import BadUsage
from ad_assets.lake.archive import Manifest, Scope, Stream
from ad_assets.lake.findings import Finding, Severity
from ad_assets.lake.ledger import Rank, version
from ad_assets.lake.table import Table
from ad_assets.sections import Section


class SourceSettings(Section):
    """A section of the settings that switches a source on."""


@dataclass
class WorkItem:
    """The days of one table that are to be fetched for one account."""

    table: Table
    policy: FetchPolicy
    days: list[date]
    accept_empty: bool = False
    """The user has said that rows which are gone are really gone."""
    edges: list[tuple[date, date]] = field(default_factory=list)
    """One answer should cover both days of each pair, so that it can confirm the empty one."""

    @property
    def account(self) -> str:
        return self.policy.account

    def answer(self, payload: bytes, format: str, asked_at: datetime, rows: int | None = None) -> Answer:
        """For a vendor that answers at once: all that it has from the first of these days to the last."""
        policy, asked = self.policy, (self.days[0], self.days[-1])
        newness = version(Rank.VENDOR, asked_at)
        scope = Scope(self.account, self.days, newness, policy.input_hash, policy.open_from(asked_at))
        manifest = Manifest(scopes=[scope], fetched_at=asked_at, format=format, asked=asked, rows=rows)
        return Answer(self.table, manifest, [payload], f".{format}")

    def failed(self, cause: object) -> Finding:
        return Finding.of(Severity.FAILED, cause, self.table, self.account, self.days)


class Source(TableGroup):
    """A vendor, or any other place that figures come from. It is made from its settings and a `Context`."""

    asks_when_removed = False
    """A table that leaves the settings may only have been renamed. Its days are incomplete until the user says."""
    switched_off: Collection[str] = ()
    """The names of such tables whose history the settings say counts."""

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
        """An answer's rows. Any type will do that converts to the declared one without loss."""

    def feeds(self) -> Iterable[Feed]:
        """Which tables count in `ads.*`, and how. Those that are switched off too: their stored days still count."""
        return ()

    def account_details(self) -> Iterable[AccountDetails]:
        """Names and the like, as far as they are stored. It asks no vendor."""
        return ()

    def replay(self, table: Table, days: list[date]) -> Iterable[Event]:
        """The answers that `rebuild` cannot find in the lake's archive, without calling an API."""
        return ()

    def redacted(
        self, table: Table, manifest: Manifest, payloads: Iterable[pa.NativeFile], scratch: Path
    ) -> Answer | None:
        """An archived answer without any trace of the `forgotten` accounts, or None if it has none.

        Only a source whose payloads hold several accounts needs it. The engine removes their scopes.
        """
        return None

    def out_of_reach(self) -> list[str]:
        """Where its data stays after `forget`, for the receipt."""
        return []

    def read_import(self, table: Table, file: ImportFile) -> Iterable[pa.Table]:
        """The rows of a file that the user already has, for each account that `file.takes`."""
        raise BadUsage(f"{table.name} takes no imported files.")
