"""Reporting v1's allowance for one client id, counted across runs."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from ad_assets.days import DAY, now
from ad_assets.engine.calls import Postponed, Throttled
from ad_assets.lake.lake import Lake
from ad_assets.lake.ledger import fingerprint
from ad_assets.sources.amazon.settings import AmazonSettings
from ad_assets.sources.amazon.v1_budget import Priority

_STATE = "amazon/v1_quota"
_WORTH_WAITING = timedelta(minutes=30)


class Quota:
    """A call a second, and so many reports in any 24 hours, of which some are kept for money."""

    def __init__(self, lake: Lake, client_id: str, settings: AmazonSettings) -> None:
        self.kept_for_money = 0
        self._lake, self._limit = lake, settings.v1_reports_per_day
        self._other_key, self._money_key = fingerprint(client_id), fingerprint(client_id, "money")
        self._spacing, self._last_call = min(1.0, settings.poll_seconds / 5), 0.0
        self._calling, self._ordering = threading.Lock(), threading.Lock()

    def wait_turn(self) -> None:
        with self._calling:
            time.sleep(max(0, self._last_call + self._spacing - time.monotonic()))
            self._last_call = time.monotonic()

    @contextmanager
    def one_report(self, priority: Priority) -> Iterator[None]:
        """Counts a report if the block orders it, and raises if there is no room for one."""
        key = self._money_key if priority is Priority.MONEY else self._other_key
        with self._ordering:
            self._check_room(priority)
            yield
            self._lake.update_state(
                _STATE, list[datetime], lambda used: used | {key: [*_recent(used.get(key, [])), now()]}
            )

    def _check_room(self, priority: Priority) -> None:
        used = self._lake.state(_STATE, list[datetime])
        money, other = (_recent(used.get(key, [])) for key in (self._money_key, self._other_key))
        wait = _until_room(money + other, self._limit)
        if priority is not Priority.MONEY:
            wait = max(wait, _until_room(other, self._limit - self.kept_for_money))
        if not wait:
            return
        said = "Reporting v1's quota for the day is spent"
        # Each day's reports take the places of yesterday's, and may come a little early for them.
        if priority is not Priority.HISTORY and wait <= _WORTH_WAITING:
            raise Throttled(said, str(wait.seconds + 1))
        raise Postponed(f"{said}. A later sync carries on; see `v1_reports_per_day`.")


def is_in_use(lake: Lake) -> bool:
    """Whether v1 has been asked for reports. What is counted stays until the next is."""
    return bool(lake.state(_STATE, list[datetime]))


def _recent(moments: list[datetime]) -> list[datetime]:
    return [moment for moment in moments if now() - moment < DAY]


def _until_room(ordered: list[datetime], limit: int) -> timedelta:
    if limit <= 0:
        return DAY
    return sorted(ordered)[-limit] + DAY - now() if len(ordered) >= limit else timedelta()
