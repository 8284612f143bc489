"""What passes between the engine and a source. Work items go in, and events come out."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from pathlib import Path

from ad_assets.engine.policy import FetchPolicy
from ad_assets.lake.archive import Journal, Manifest, Reviews, Scope, Stream
from ad_assets.lake.findings import Finding, Severity
from ad_assets.lake.ledger import Rank, version
from ad_assets.lake.table import Table


@dataclass
class WorkItem:
    """The days of one table that are to be fetched for one account."""

    table: Table
    policy: FetchPolicy
    days: list[date]
    accept_empty: bool = False
    """The user has said that rows which are gone are really gone."""
    edges: list[tuple[date, date]] = field(default_factory=list)
    """One answer should cover both days of each pair, so that it can confirm the empty one."""

    @property
    def account(self) -> str:
        return self.policy.account

    def within(self, first: date, last: date) -> "WorkItem":
        return replace(self, days=[day for day in self.days if first <= day <= last])

    def answer(self, payload: bytes, format: str, asked_at: datetime, rows: int | None = None) -> "Answer":
        """Wraps a payload that has all of the account's rows from the first of these days to the last."""
        policy, asked = self.policy, (self.days[0], self.days[-1])
        newness = version(Rank.VENDOR, asked_at)
        scope = Scope(self.account, self.days, newness, policy.input_hash, policy.open_from(asked_at))
        manifest = Manifest(scopes=[scope], fetched_at=asked_at, format=format, asked=asked, rows=rows)
        return Answer(self.table, manifest, [payload], f".{format}")

    def failed(self, cause: object) -> Finding:
        return Finding.of(Severity.FAILED, cause, self.table, self.account, self.days)


@dataclass
class Answer:
    """What a vendor has said about some accounts' days of one table."""

    table: Table
    manifest: Manifest
    payloads: Sequence[Path | bytes] = ()
    """These are the files as they came. A path lies in the run's scratch folder, and the archive moves it away."""
    suffix: str = ""
    """The payloads' names in the archive end with this."""
    rows: Iterable[Stream] | None = None
    """A source that has decoded the payloads already passes the rows here."""
    ticket_key: str = ""
    """The file of the working state with this key is deleted once the answer is published."""
    is_replayed: bool = False
    """It was judged when it first came. If it is unsound, that is no failure of this run."""


@dataclass
class Recall:
    """Tells the publisher what the archive knows of a table. It holds until the next `Publish`."""

    table: Table
    history: Journal = field(default_factory=dict)
    reviews: Reviews = field(default_factory=dict)
    """These holds and words take effect even on a day that gets no new answer."""
    damaged: set[date] = field(default_factory=set)
    """These days' files are archived and replaced. Any other damaged file fails its day."""


@dataclass
class Progress:
    """A line for whoever is watching."""

    text: str


@dataclass
class Publish:
    """Asks that all answers so far be published before the source goes on."""


@dataclass
class Finished:
    """No more answers will come for this table, so it need not wait for the others."""

    table: Table


@dataclass
class Entitled:
    """These accounts turn out to have the table's product, so an earlier refusal no longer excuses their days."""

    table: Table
    accounts: Collection[str]


@dataclass
class Overtaken:
    """This work has given way to that of a day which closed during the run. The engine plans again, once."""

    work: list[WorkItem]


Event = Answer | Finding | Recall | Progress | Publish | Finished | Entitled | Overtaken
