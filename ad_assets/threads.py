"""Calls that mostly wait, made side by side."""

from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
REQUESTS_AT_ONCE = 10  # the connections of one boto3 client


def side_by_side(
    read: Callable[[Item], Result], items: Collection[Item], at_once: int = REQUESTS_AT_ONCE
) -> list[Result]:
    """For calls that change nothing, so that an interrupt need not wait for one that is stalled."""
    pool = ThreadPoolExecutor(at_once)
    try:
        return list(pool.map(read, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
