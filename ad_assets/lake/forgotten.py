"""The ids of the accounts that were forgotten. They are all that is left of them, and keep them from coming back."""

from collections.abc import Callable
from datetime import datetime

import msgspec

from ad_assets.days import now
from ad_assets.errors import Problem
from ad_assets.lake.lake import ARCHIVED, Lake, retry_on_change
from ad_assets.lake.storage import ABSENT, Storage

_KEY = "raw/forgotten.json"
_RETURNS = f"{ARCHIVED}returns"
Forgotten = dict[str, set[str]]
"""The ids are listed by source."""


def forgotten(storage: Storage) -> Forgotten:
    return _read(storage)[0]


@retry_on_change
def change_forgotten(storage: Storage, accounts: Forgotten, change: Callable[[set[str], set[str]], set[str]]) -> None:
    """`change` is given each source's listed ids and these, and returns the new list."""
    known, tag = _read(storage)
    known |= {source: change(known.get(source, set()), ids) for source, ids in accounts.items()}
    storage.put(_KEY, msgspec.json.encode(known, order="deterministic"), expect=tag)


def allow_again(lake: Lake, accounts: Forgotten) -> None:
    lake.update_state(_RETURNS, datetime, lambda known: known | dict.fromkeys(accounts, now()))
    change_forgotten(lake.storage, accounts, set.difference)


def last_return(lake: Lake, source: str) -> datetime | None:
    """Returns when a forgotten account of the source was last let in again."""
    return lake.state(_RETURNS, datetime).get(source)


@retry_on_change
def _read(storage: Storage) -> tuple[Forgotten, str]:
    opened = storage.open(_KEY)
    try:
        return (msgspec.json.decode(opened.file.read(), type=Forgotten), opened.tag) if opened else ({}, ABSENT)
    except msgspec.DecodeError as error:
        raise Problem(f"{storage.url}/{_KEY} is damaged ({error}). Restore it from a backup.") from None
