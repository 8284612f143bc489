"""How a call to a vendor can fail. Any other `Problem` is final for the account that it concerns."""

from collections.abc import Callable
from typing import TypeVar

import msgspec
from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_random_exponential

from ad_assets.errors import Problem
from ad_assets.store.table import Check

T = TypeVar("T")
TRIES = 8
_TRIES_WHEN_THROTTLED = 16
LONGEST_WAIT_IN_POLLS = 30
_LONGEST_RETRY_AFTER = 3600


class Transient(Problem):
    """The same call may well work in a moment."""


class Throttled(Transient):
    def __init__(self, message: str, retry_after: str | None = None) -> None:
        super().__init__(message)
        self.retry_after = (
            min(int(retry_after), _LONGEST_RETRY_AFTER) if (retry_after or "").isdecimal() else 0
        )


class JobFailed(Problem):
    """The report is lost, and a new request may succeed."""

    def __init__(self, message: str, check: Check | None = None) -> None:
        super().__init__(message)
        self.check = check


class NotEnabled(Problem):
    """The account may not use this product. That is no failure."""


class Postponed(Problem):
    """Old history that can wait for a later run. Its days stay missing, and the run does not fail."""


class LoginDead(Problem):
    """Final for every account of one login."""


def patiently(call: Callable[[], T], poll_seconds: float) -> T:
    """For calls outside the report loop, which schedules its own retries."""
    backoff = wait_random_exponential(
        poll_seconds / 2, max=poll_seconds * LONGEST_WAIT_IN_POLLS, min=poll_seconds / 4
    )

    def error(state: RetryCallState) -> BaseException | None:
        return state.outcome.exception() if state.outcome else None

    return Retrying(
        retry=retry_if_exception_type(Transient),
        wait=lambda state: max(backoff(state), getattr(error(state), "retry_after", 0)),
        stop=lambda state: (
            state.attempt_number >= (_TRIES_WHEN_THROTTLED if isinstance(error(state), Throttled) else 5)
        ),
        reraise=True,
    )(call)


def parsed(body: bytes, shape: type[T], vendor: str) -> T:
    """A proxy's HTML page, or half an answer, is worth another try."""
    try:
        return msgspec.json.decode(body, type=shape, strict=False)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        raise Transient(
            f"{vendor}'s answer is not the JSON that it documents ({error}). Try again later."
        ) from None


MOST_PAGES = 100_000


class PageGuard:
    """Stops paging that would never end."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._seen: set[str] = set()

    def follow(self, token: str | None) -> bool:
        """True if there is a next page."""
        if not token:
            return False
        if token in self._seen or len(self._seen) >= MOST_PAGES:
            cause = "a page token came twice" if token in self._seen else f"over {MOST_PAGES} pages came"
            raise JobFailed(
                f"The pages of {self._what} do not end: {cause}. Try again later.", Check.ROW_COUNT
            )
        self._seen.add(token)
        return True
