"""How a call to a vendor can fail. Any other `Problem` is final for the account that it concerns."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import msgspec
from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_random_exponential

from ad_assets.errors import Problem, Transient
from ad_assets.lake.findings import FailedCheck
from ad_assets.lake.table import Check

T = TypeVar("T")
TRIES = 8
_TRIES_IN_A_CALL, _TRIES_WHEN_THROTTLED = 5, 16
MOST_PAGES = 100_000
LONGEST_WAIT_IN_POLLS = 30
_LONGEST_RETRY_AFTER = 3600


class Throttled(Transient):
    """A refusal because of too many calls."""

    def __init__(self, message: str, retry_after: str = "") -> None:
        super().__init__(message)
        self.retry_after = min(int(retry_after), _LONGEST_RETRY_AFTER) if retry_after.isdecimal() else 0


class JobFailed(FailedCheck):
    """The loss of a report, after which a new request may succeed."""


class NotEnabled(Problem):
    """A refusal because the account does not have the product. It fails no run."""


class Postponed(Problem):
    """Work that can wait for a later run. Its days stay as they are, and the run does not fail."""


class LoginDead(Problem):
    """A refusal of the credentials, which is final for all of their accounts."""


def patiently(call: Callable[[], T], poll_seconds: float, longest_seconds: float = 3600) -> T:
    """Makes a call outside the report loop, and tries again while that may help."""
    backoff = wait_random_exponential(poll_seconds / 2, max=poll_seconds * LONGEST_WAIT_IN_POLLS, min=poll_seconds / 4)

    def error(state: RetryCallState) -> BaseException | None:
        return state.outcome.exception() if state.outcome else None

    def exhausted(state: RetryCallState) -> bool:
        tries = _TRIES_WHEN_THROTTLED if isinstance(error(state), Throttled) else _TRIES_IN_A_CALL
        return state.attempt_number >= tries or state.idle_for + state.upcoming_sleep > longest_seconds

    return Retrying(
        retry=retry_if_exception_type(Transient),
        wait=lambda state: max(backoff(state), getattr(error(state), "retry_after", 0)),
        stop=exhausted,
        reraise=True,
    )(call)


def parsed(body: bytes, of_type: type[T], vendor: str) -> T:
    """A proxy's HTML page, or half an answer, is worth another try."""
    try:
        # It is decoded as text, since msgspec does not check the bytes of the fields that it skips or keeps raw.
        return msgspec.json.decode(body.decode(), type=of_type, strict=False)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        raise Transient(f"{vendor}'s answer is not the JSON that it documents ({error}). Try again later.") from None


def paged(what: str, fetch: Callable[[str | None], tuple[T, str | None]]) -> Iterator[T]:
    """`fetch` takes a page's token, and returns the page and the next token. Paging that would never end is stopped."""
    token: str | None = None
    seen: set[str] = set()
    while True:
        page, token = fetch(token)
        yield page
        if not token:
            return
        if token in seen or len(seen) >= MOST_PAGES:
            cause = "a page token came twice" if token in seen else f"over {MOST_PAGES} pages came"
            raise JobFailed(f"The pages of {what} do not end: {cause}. Try again later.", Check.ROW_COUNT)
        seen.add(token)
