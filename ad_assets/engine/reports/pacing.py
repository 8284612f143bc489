"""When the next call may go out, as learnt from a vendor's throttling and from how long its reports take."""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

from ad_assets.engine.reports.calls import LONGEST_WAIT_IN_POLLS

T = TypeVar("T")


class PacedQueue(Generic[T]):
    """Items that each wait for a time of their own, and leave no closer together than the vendor bears."""

    def __init__(self, poll_seconds: float) -> None:
        self._poll = poll_seconds
        self._items: list[tuple[float, int, int, T]] = []
        self._order = itertools.count()
        self._gap = self._opens_at = self._told_to_wait_until = self._throttled_at = 0.0
        self._passes = 0

    def push(self, item: T, not_before: float = 0, place: int = 0) -> None:
        heapq.heappush(self._items, (not_before, place, next(self._order), item))

    def next_at(self) -> float:
        opens_at = 0 if self._passes else self._opens_at
        return max(self._items[0][0], opens_at, self._told_to_wait_until) if self._items else math.inf

    def pop(self, now: float, preferred: Callable[[T], bool]) -> T:
        """Takes the first preferred item whose time has come, or else the first."""
        self._opens_at, self._passes = now + self._gap, max(self._passes - 1, 0)
        if preferred(self._items[0][-1]):
            return heapq.heappop(self._items)[-1]
        first = min((each for each in self._items if each[0] <= now and preferred(each[-1])), default=self._items[0])
        self._items = sorted(each for each in self._items if each is not first)
        return first[-1]

    def drain(self) -> list[T]:
        items, self._items = self._items, []
        return [item for *_, item in items]

    def throttled(self, now: float, sent_at: float, retry_after: float) -> None:
        if sent_at >= self._throttled_at:  # Calls that were already under way count as one refusal.
            self._gap = min(max(self._gap * 2, self._poll / 16), self._poll * LONGEST_WAIT_IN_POLLS)
            self._throttled_at = now
        self._opens_at = now + self._gap
        self._told_to_wait_until = max(self._told_to_wait_until, now + retry_after)

    def accepted(self, now: float) -> None:
        self._gap = min(self._gap, self._poll) * 0.8
        self._opens_at = min(self._opens_at, now + self._gap)

    def let_one_pass(self) -> None:
        """A place in the vendor's queue has come free. More calls would be refused, and use up the rate limit."""
        self._passes += 1


class Polling:
    """When to ask after a report: with few calls, and never much later than it is ready."""

    def __init__(self, poll_seconds: float) -> None:
        self._poll = poll_seconds
        self._took_over: deque[float] = deque(maxlen=8)

    def first_wait(self) -> float:
        return self._bounded(min(self._took_over, default=0))

    def next_wait(self, age: float) -> float:
        return self._bounded(age / 16)

    def ready(self, age: float, last_unready: float) -> None:
        """A report that was ready at the first call tells only that the wait may be too long."""
        self._took_over.append(last_unready or min(age, self.first_wait()) * 0.9)

    def _bounded(self, seconds: float) -> float:
        return min(max(seconds, self._poll), self._poll * LONGEST_WAIT_IN_POLLS)
