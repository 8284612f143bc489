"""Planted misbehaviour: which calls it strikes, and how often."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Literal

from ad_assets.sandbox.figures import Row

Effect = Literal[
    "drop",  # Close the connection before doing anything.
    "lose",  # Do the work, then close the connection with no answer.
    "stall",  # Send half of the answer, then nothing for `seconds`.
    "html",  # Send a proxy's error page, with `status` or 200.
    "echo",  # Send an error, with `status`, that quotes the request and so its secrets.
    "cut",  # Send half of the body, as if that were all.
    "corrupt",  # Send the body with bytes in its middle that no text has.
    "loop",  # Send a page token that leads back to the same page.
    "empty_page",  # Send a page that has no items, and has a successor.
    "fail",  # The report or export that this call starts ends as failed.
    "stuck",  # It never ends.
    "delete",  # The v1 report that this call starts ends as deleted.
    "twice",  # It lists its first part twice.
]


@dataclass(eq=False)
class Fault:
    """Strikes calls whose route matches the glob `route`. With `edit`, `route` is a glob of table names."""

    route: str
    account: str | None = None
    containing: str = ""  # Only calls whose body has this text are struck.
    times: int | None = None  # Strike this many calls, then stop.
    share: float = 1
    status: int | None = None
    body: Any = None
    headers: dict[str, str] = field(default_factory=dict)
    effect: Effect | None = None
    seconds: float = 600
    edit: Callable[[list[Row]], list[Row] | None] | None = None  # It returns new rows, or changes them in place.
    struck: int = 0


class Faults(list[Fault]):
    """The faults in force. Remove one, or clear them all, to cure the vendors."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._random = random.Random(seed)

    def reseed(self, seed: int) -> None:
        """Choose other calls for the faults that have a `share`."""
        self._random.seed(seed)

    def for_call(self, route: str, account: str | None, body: bytes) -> Fault | None:
        candidates = (fault for fault in self if not fault.edit and fault.containing.encode() in body)
        return next((fault for fault in candidates if self._strikes(fault, route, account)), None)

    def may_edit(self, table: str) -> bool:
        return any(fault.edit and fnmatchcase(table, fault.route) for fault in self)

    def edit(self, table: str, account: str | None, rows: list[Row]) -> list[Row]:
        for fault in self:
            if fault.edit and self._strikes(fault, table, account):
                edited = fault.edit(rows)
                rows = rows if edited is None else edited
        return rows

    def _strikes(self, fault: Fault, name: str, account: str | None) -> bool:
        strikes = (
            fnmatchcase(name, fault.route)
            and fault.account in (None, account)
            and (fault.times is None or fault.struck < fault.times)
            and self._random.random() < fault.share
        )
        fault.struck += strikes
        return strikes
