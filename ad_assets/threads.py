"""Calls that mostly wait, made side by side."""

import os
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
WORKERS = min(os.cpu_count() or 1, 8)
REQUESTS_AT_ONCE = 10  # One boto3 client has so many connections.


def side_by_side(
    read: Callable[[Item], Result], items: Collection[Item], at_once: int = REQUESTS_AT_ONCE
) -> dict[Item, Result]:
    """Makes calls that change nothing side by side. An interrupt does not wait for one that is stalled."""
    pool = ThreadPoolExecutor(at_once)
    try:
        return dict(zip(items, pool.map(read, items), strict=True))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
