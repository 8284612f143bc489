"""Reporting v1's allowance for one client id, counted across runs."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from ad_assets.days import DAY, now
from ad_assets.engine.reports.calls import Postponed, Throttled
from ad_assets.lake.lake import Lake
from ad_assets.lake.ledger import fingerprint
from ad_assets.sources.amazon.reports.v1.budget import Priority
from ad_assets.sources.amazon.settings import AmazonSettings

_STATE = "amazon/v1_quota"
_WORTH_WAITING = timedelta(minutes=30)


class Quota:
    """A call a second, and so many reports in any 24 hours, of which some are kept for money."""

    def __init__(self, lake: Lake, client_id: str, settings: AmazonSettings) -> None:
        self.kept_for_money = 0
        self._lake, self._limit = lake, settings.v1_reports_per_day
        self._other_key, self._money_key = fingerprint(client_id), fingerprint(client_id, "money")
        self._out_of_step_key = fingerprint(client_id, "out of step")
        self._spacing, self._last_call = min(1.0, settings.poll_seconds / 5), 0.0
        self._calling, self._ordering = threading.Lock(), threading.Lock()

    def wait_turn(self) -> None:
        with self._calling:
            time.sleep(max(0, self._last_call + self._spacing - time.monotonic()))
            self._last_call = time.monotonic()

    @contextmanager
    def one_report(self, priority: Priority) -> Iterator[None]:
        """Counts a report if the block orders it, and raises if there is no room for one."""
        is_money = priority is Priority.MONEY
        with self._ordering:
            used = self._lake.state(_STATE, list[datetime])
            wait = self._until_room(used, is_money)
            if is_money and (wait > _WORTH_WAITING or self._money_key not in used):
                self._note(self._out_of_step_key)
            said = "Reporting v1's quota for the day is spent"
            # Each day's reports take the places of yesterday's, and may come a little early for them.
            if wait and priority is not Priority.HISTORY and wait <= _WORTH_WAITING:
                raise Throttled(said, str(wait.seconds + 1))
            if wait:
                raise Postponed(f"{said}. A later sync carries on; see `v1_reports_per_day`.")
            yield
            self._note(self._money_key if is_money else self._other_key)

    def _until_room(self, used: dict[str, list[datetime]], is_money: bool) -> timedelta:
        """Money that is ordered late holds its places past the time when tomorrow's is due.

        So after a first sync, or once money has had to wait, the other reports leave room for it twice.
        """
        keys = self._money_key, self._other_key, self._out_of_step_key
        money, other, out_of_step = (_recent(used.get(key, [])) for key in keys)
        if is_money:
            return _until_fewer(money + other, self._limit)
        counted = other + money if out_of_step else other
        return max(_until_fewer(money + other, self._limit), _until_fewer(counted, self._limit - self.kept_for_money))

    def _note(self, key: str) -> None:
        self._lake.update_state(_STATE, list[datetime], lambda used: used | {key: [*_recent(used.get(key, [])), now()]})


def is_in_use(lake: Lake) -> bool:
    """Tells whether v1 has been asked for reports. What is counted stays until the next is."""
    return bool(lake.state(_STATE, list[datetime]))


def _recent(moments: list[datetime]) -> list[datetime]:
    return [moment for moment in moments if now() - moment < DAY]


def _until_fewer(ordered: list[datetime], limit: int) -> timedelta:
    if limit <= 0:
        return DAY
    return sorted(ordered)[-limit] + DAY - now() if len(ordered) >= limit else timedelta()
