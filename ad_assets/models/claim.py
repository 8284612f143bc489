"""A second settings file on a machine is refused while the first still exists and keeps the lake in another currency.

The two would convert every day of `ads.*` back and forth. An edit, a move, a redeploy or a rollback is never refused.
"""

import socket
from pathlib import Path

import msgspec

from ad_assets.errors import BadUsage
from ad_assets.lake.lake import Lake

_STATE = "keeper"


class _Keeper(msgspec.Struct):
    host: str
    file: str
    lake: str
    currency: str


class Claim:
    """One settings file's claim to write to a lake."""

    def __init__(self, lake: Lake, file: Path | None, currency: str) -> None:
        self._lake, self._own = lake, _Keeper(socket.gethostname(), str(file or ""), lake.storage.url, currency)

    def check(self) -> None:
        own = self._own
        other = self._lake.state(_STATE, _Keeper).get(_STATE, own)
        is_beside = (other.host, other.lake) == (own.host, own.lake) and other.file != own.file
        if is_beside and other.currency != own.currency and Path(other.file).is_file():
            raise BadUsage(
                f"The lake {own.lake} is kept in {other.currency} by {other.file}, and these settings ask for "
                f"{own.currency}. Give each a `lake` of its own. To hand the lake over to these settings, stop using "
                "the others and run `ad-assets sync --take-over`."
            )

    def record(self, take_over: bool = False) -> None:
        if not take_over:
            self.check()
        self._lake.update_state(_STATE, _Keeper, lambda _: {_STATE: self._own})
