"""What every simulated API is built from: jobs, limits, tokens and pages."""

import base64
import secrets
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Generic, Literal, TypeVar

from ad_assets.sandbox import clock
from ad_assets.sandbox.behaviour import Behaviour
from ad_assets.sandbox.faults import Faults
from ad_assets.sandbox.figures import stable_hash
from ad_assets.sandbox.messages import Refuse, Request
from ad_assets.sandbox.world import SECRET_MARKER, World

T = TypeVar("T")
State = Literal["PENDING", "PROCESSING", "COMPLETED", "FAILED"]


class Job(Generic[T]):
    """A report or export. Its result is as of the moment it finished, however late it is collected."""

    def __init__(self, request: Request, seconds: float, generate: Callable[[datetime], T]) -> None:
        self.created = clock.now()
        self.finished = self.created + timedelta(seconds=seconds)
        self.cancelled = False
        self._effect = request.effect
        self._generate = generate

    @property
    def state(self) -> State:
        now = clock.now()
        if self.cancelled:
            return "FAILED"
        if self._effect == "stuck":
            return "PENDING"
        # A job from before the clock was set back counts as finished, or it would hold its slot for ever.
        if self.created <= now < self.finished:
            return "PENDING" if now - self.created < self.finished - now else "PROCESSING"
        return "FAILED" if self._effect == "fail" else "COMPLETED"

    @property
    def running(self) -> bool:
        return self.state in ("PENDING", "PROCESSING")

    def finish(self) -> None:
        if self.running:
            self.finished = clock.now()
            self._effect = None if self._effect == "stuck" else self._effect

    @cached_property
    def result(self) -> T:
        return self._generate(self.finished)


class Slots:
    """The jobs that are running, by whose limit they count against."""

    def __init__(self) -> None:
        self._jobs: dict[Hashable, list[Job]] = defaultdict(list)

    def full(self, owner: Hashable, limit: int | None) -> bool:
        self._jobs[owner] = [job for job in self._jobs[owner] if job.running]
        return limit is not None and len(self._jobs[owner]) >= limit

    def take(self, owner: Hashable, job: Job) -> None:
        self._jobs[owner].append(job)


class RateLimit:
    """A sliding window of calls. Refused calls do not count."""

    def __init__(self, seconds: float = 1) -> None:
        self._window = timedelta(seconds=seconds)
        self._calls: dict[Hashable, deque[datetime]] = defaultdict(deque)

    def allows(self, owner: Hashable, limit: int | None) -> bool:
        now, calls = clock.now(), self._calls[owner]
        while calls and not now - self._window < calls[0] <= now:
            calls.popleft()
        if limit is not None and len(calls) >= limit:
            return False
        calls.append(now)
        return True


class Tokens(Generic[T]):
    """Secrets that stand for something until they expire."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix
        self._issued: dict[str, tuple[T, datetime]] = {}

    def issue(self, meaning: T, seconds: float) -> str:
        token = f"{self._prefix}{SECRET_MARKER}{secrets.token_hex(16)}"
        self._issued[token] = meaning, clock.now() + timedelta(seconds=seconds)
        return token

    def get(self, token: str) -> T | None:
        issued = self._issued.get(token)
        return issued[0] if issued and clock.now() < issued[1] else None

    def redeem(self, token: str) -> T | None:
        meaning = self.get(token)
        self._issued.pop(token, None)
        return meaning


@dataclass
class Backend:
    """The state that all the APIs share."""

    url: str
    world: World
    behaviour: Behaviour
    faults: Faults
    jobs: list[Job] = field(default_factory=list)

    def job(self, request: Request, accounts: Iterable[str], generate: Callable[[datetime], T]) -> Job[T]:
        """A job takes as long as its slowest account."""
        usual, special = self.behaviour.report_seconds, self.behaviour.report_seconds_by_account
        job = Job(request, max(special.get(account, usual) for account in accounts), generate)
        self.jobs.append(job)
        return job

    def page(
        self, request: Request, items: Sequence[T], size: int, token: str | None, listing: str, refuse: Refuse
    ) -> tuple[Sequence[T], str | None]:
        """Returns one page, and the next one's token if there is more. A token is good for its `listing` only."""
        start, turn = 0, 0
        if token:
            try:
                check, start, turn = map(int, base64.urlsafe_b64decode(token).split())
            except ValueError:
                check = None
            if check != stable_hash(listing):
                raise refuse(400, "The page token is not valid for this request")
        size = 0 if request.effect == "empty_page" else min(size, self.behaviour.page_size or size)
        following = (start, turn) if request.effect == "loop" else (start + size, turn + 1)
        if size and following[0] >= len(items) and request.effect != "loop":
            return items[start:], None
        text = f"{stable_hash(listing)} {following[0]} {following[1]}"
        return items[start : start + size], base64.urlsafe_b64encode(text.encode()).decode()
