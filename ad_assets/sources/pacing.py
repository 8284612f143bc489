"""When the next call may go out, as learnt from a vendor's throttling."""

import heapq
import itertools
import math
from typing import Generic, TypeVar

from ad_assets.sources.faults import LONGEST_WAIT_IN_POLLS

T = TypeVar("T")


class PacedQueue(Generic[T]):
    """Items that each wait for a time of their own, and leave no closer together than the vendor bears."""

    def __init__(self, poll_seconds: float) -> None:
        self._poll = poll_seconds
        self._items: list[tuple[float, int, T]] = []
        self._order = itertools.count()
        self._gap = self._opens_at = self._told_to_wait_until = self._throttled_at = 0.0

    def __len__(self) -> int:
        return len(self._items)

    def push(self, item: T, not_before: float = 0) -> None:
        heapq.heappush(self._items, (not_before, next(self._order), item))

    def next_at(self) -> float:
        return max(self._items[0][0], self._opens_at, self._told_to_wait_until) if self._items else math.inf

    def pop(self, now: float) -> T:
        self._opens_at = now + self._gap
        return heapq.heappop(self._items)[2]

    def drain(self) -> list[T]:
        items, self._items = self._items, []
        return [item for _, _, item in items]

    def throttled(self, now: float, sent_at: float, retry_after: float) -> None:
        if sent_at >= self._throttled_at:  # calls that were already under way count as one refusal
            self._gap = min(max(self._gap * 2, self._poll / 16), self._poll * LONGEST_WAIT_IN_POLLS)
            self._throttled_at = now
        self._opens_at = now + self._gap
        self._told_to_wait_until = max(self._told_to_wait_until, now + retry_after)

    def accepted(self, now: float) -> None:
        self._gap = min(self._gap, self._poll) * 0.8
        self._opens_at = min(self._opens_at, now + self._gap)

    def reopen(self) -> None:
        """A place in the vendor's queue has come free."""
        self._gap = self._opens_at = 0
