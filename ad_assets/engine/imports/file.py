"""What a source is given when it is to read a user's file."""

import uuid
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Literal

import pyarrow as pa

from ad_assets.errors import Problem
from ad_assets.lake.ledger import FORMAT, STRICT_FROM
from ad_assets.lake.table import Table


@dataclass(frozen=True)
class ImportOptions:
    """What the user says of a file. It is archived with the file."""

    account: str | None = None
    currency: str | None = None
    time_zone: str | None = None
    day: str | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    decimal_mark: Literal[".", ","] | None = None
    columns: dict[str, str] = field(default_factory=dict)
    """This maps a file's header to the table's column."""
    sheets: list[str] = field(default_factory=list)
    encoding: str | None = None
    ad_product: str | None = None
    marketplace: str | None = None


@dataclass(eq=False)
class ImportFile:
    """A user's file while it is read."""

    path: Path
    name: str
    """Messages call the file by this name."""
    options: ImportOptions
    known_accounts: Collection[str] | None = None
    """It is None if any account may be loaded."""
    forgotten: Collection[str] = ()
    is_archived: bool = False
    """It is being read again, so what has changed in the settings since is no ground to refuse it."""
    written_in: int = FORMAT
    """This is the storage format under which it was archived."""
    has_others_rows: bool = False
    """The reader has left rows out that may be another account's."""
    accounts: set[str] = field(default_factory=set)
    """These are all the accounts that `takes` was asked about."""
    warnings: list[str] = field(default_factory=list)
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:8])

    @property
    def is_lenient(self) -> bool:
        return self.written_in < STRICT_FROM

    def takes(self, account: str) -> bool:
        """Tells whether this account's rows are wanted. A reader asks for each account that the file holds."""
        self.accounts.add(account)
        if self.options.account not in (None, account) or account in self.forgotten:
            return False
        if self.known_accounts is not None and account not in self.known_accounts:
            raise Problem(f"{self.name}: {unknown_account(account, self.known_accounts)}")
        return True


Reader = Callable[[Table, ImportFile], Iterable[pa.Table]]
"""This is the type of a source's `read_import`."""


def unknown_account(account: str, known: Collection[str]) -> str:
    """Under a mistyped id a day would count twice, and no sync would replace it."""
    if not known:
        return (
            f"Account {account} cannot be checked, since no sync has listed the accounts yet. "
            "Run `ad-assets sync` first. If you are sure of the id, add --closed-account."
        )
    near = get_close_matches(account, known, n=1)
    hint = f"Did you mean {near[0]}?" if near else f"They are {', '.join(sorted(known))}."
    return f"Account {account} is not among those that the settings fetch. {hint} If it is right, add --closed-account."
