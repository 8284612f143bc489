"""Where the answers of an import come from: the user's files. A dry run of the stages tells what they would do."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from itertools import chain, combinations
from pathlib import Path

from ad_assets.days import describe, now, today
from ad_assets.engine.events import Event, Progress, Recall
from ad_assets.engine.imports.file import ImportFile
from ad_assets.engine.imports.offers import Offer, offers
from ad_assets.engine.imports.split import AccountRows, split_by_account
from ad_assets.engine.policy import FetchPolicy
from ad_assets.engine.run import Run, Trial
from ad_assets.engine.source import Source
from ad_assets.engine.stages import run_stages
from ad_assets.engine.states import DayStatus
from ad_assets.engine.status.decide import AccountFacts, decide_state
from ad_assets.engine.status.evidence import evidence_if
from ad_assets.errors import BadUsage, Problem
from ad_assets.lake.archive import Reviews
from ad_assets.lake.ledger import Entry, Published, Rank, Review, Word
from ad_assets.lake.storage import StorageDown
from ad_assets.lake.table import Table


class Effect(StrEnum):
    """What an import does to an account's day."""

    NEW = "new"
    REPLACES = "replaces"
    UNCHANGED = "unchanged"
    OUTRANKED = "outranked"
    HELD = "held"
    EMPTY = "empty"


@dataclass
class ImportedDay:
    """One account's day in one file."""

    file: ImportFile
    account: str
    day: date
    published: Published

    @property
    def offered(self) -> Entry:
        return self.published.offers[self.account]

    @property
    def before(self) -> Entry | None:
        return self.published.before.get(self.account)

    @property
    def after(self) -> Entry:
        return self.published.after[self.account]

    @property
    def effect(self) -> Effect:
        offered, before, after = self.offered, self.before, self.after
        if before and before.digest == offered.digest and _standing(before) == _standing(after):
            return Effect.UNCHANGED
        if self.account in self.published.holds:
            return Effect.HELD
        if after.version != offered.version:
            return Effect.OUTRANKED
        if after.emptied:
            return Effect.HELD
        return Effect.EMPTY if not offered.rows else Effect.REPLACES if before and before.rows else Effect.NEW

    @property
    def is_loaded(self) -> bool:
        return self.effect not in (Effect.UNCHANGED, Effect.OUTRANKED)

    @property
    def contradicts_an_import(self) -> bool:
        before = self.before
        return bool(before and before.imported and before.rows and before.digest != self.offered.digest)


def _standing(entry: Entry) -> tuple[bool, bool, bool]:
    return entry.emptied, entry.partial, entry.hold is None


@dataclass
class Preview:
    """Files that have been read, and what loading them would come to. A file with any problem is left out whole."""

    source: Source
    table: Table
    scratch: Path
    """It holds the decoded rows until they are loaded."""
    replace: bool = False
    accept_figures: bool = False
    days: list[ImportedDay] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    _rows: list[AccountRows] = field(default_factory=list)
    _offers: list[Offer] = field(default_factory=list)
    _acceptances: Reviews = field(default_factory=dict)

    @property
    def changes_something(self) -> bool:
        return bool(self._acceptances) or any(each.is_loaded for each in self.days)

    def read(self, files: Sequence[ImportFile]) -> None:
        for file in files:
            try:
                self._rows += split_by_account(self.source.read_import, self.table, file, self.scratch)
            except (BadUsage, StorageDown):
                raise
            except Problem as problem:
                self._leave_out(file, str(problem))
        self._leave_out_overlaps()
        self._offer()
        if self.accept_figures:
            self._accept()

    def load(self, run: Run) -> None:
        """Loads only the days that change, so that a second import of a file archives nothing."""

        def answers() -> Iterator[Event]:
            loaded = {(each.account, each.day) for each in self.days if each.is_loaded}
            for offer in self._offers:
                if days := {day for day in offer.days if (offer.rows.account, day) in loaded}:
                    yield Progress(f"{self.table.name}: importing {offer.rows.file.name}")
                    yield offer.of_days(days).answer(self.table, dry_run=False)

        if self._acceptances:
            self.source.context.archive.keep_reviews(self.table, self._acceptances)
        self._run_stages(run, answers())

    def statuses(self) -> Iterator[DayStatus]:
        """Yields how the files' days would stand beside all other evidence."""
        source, table = self.source, self.table
        ledgers = {day: dict(ledger) for day, ledger in source.lake.ledgers(table, damaged={}).items()}
        days = [each for each in self.days if each.effect is not Effect.OUTRANKED]
        for each in days:
            ledgers.setdefault(each.day, {})[each.account] = each.after
        evidence, policies = (
            evidence_if(source, table, ledgers),
            {each.account: each for each in source.policies(table)},
        )
        for each in days:
            policy = policies.get(each.account) or FetchPolicy(each.account, each.after.input_hash)
            doubts = evidence.against(each.day, each.account, each.after)
            yield decide_state(
                AccountFacts(each.account, policy, money=table.money), each.day, today(), each.after, doubts
            )

    def _offer(self) -> None:
        self._offers = list(offers(self.source, self.table, self._rows, Rank.VENDOR if self.replace else Rank.IMPORT))
        if problems := self._try_out():
            for file, problem in problems.items():
                self._leave_out(file, problem)
            self._offer()  # The other files have other neighbours now.

    def _accept(self) -> None:
        in_question = (each for each in self.statuses() if each.is_in_question)
        in_doubt = {(each.day, each.account) for each in in_question if each.entry and not each.entry.is_newest_empty}
        for each in self.days:
            if (each.day, each.account) in in_doubt:
                kept = each.after.version if each.after.is_held else ""
                answer = each.before if each.before and not each.is_loaded and not kept else each.offered
                word = Word.on(answer.version, each.offered.amounts(self.table.money), kept, now())
                self._acceptances.setdefault(each.day, {})[each.account] = Review(word=word)
        if in_doubt:
            self._try_out()

    def _try_out(self) -> dict[ImportFile, str]:
        """Finds the days, and returns the files that cannot be loaded."""
        run = Run(self.source, self.scratch, observer=(seen := Trial()), dry_run=True)
        self._run_stages(run, (offer.answer(self.table, dry_run=True) for offer in self._offers))
        self.days, problems = [], {}
        for offer in self._offers:
            file, account = offer.rows.file, offer.rows.account
            if failed := {day for day in offer.days if (day, account) not in seen.days}:
                problems[file] = next(finding.message for finding in run.findings if failed & set(finding.days))
                continue
            self.days += (days := [ImportedDay(file, account, day, seen.days[day, account]) for day in offer.days])
            if not self.replace and (clashes := [each.day for each in days if each.contradicts_an_import]):
                problems[file] = (
                    f"another file was imported for {describe(clashes)} and account {account}. "
                    "Use --replace to displace it"
                )
        return problems

    def _run_stages(self, run: Run, answers: Iterable[Event]) -> None:
        run_stages(run, [self.table], chain([Recall(self.table, reviews=self._acceptances)], answers))

    def _leave_out_overlaps(self) -> None:
        overlapping = set()
        for one, other in combinations(self._rows, 2):
            if one.account == other.account and (shared := one.days & other.days):
                overlapping |= {one.file, other.file}
                self.problems.append(
                    f"{one.file.name} and {other.file.name} both hold {describe(shared)} for account {one.account}. "
                    "Neither was loaded: import only one of them."
                )
        self._rows = [rows for rows in self._rows if rows.file not in overlapping]

    def _leave_out(self, file: ImportFile, problem: str) -> None:
        named = problem if problem.startswith(file.name) else f"{file.name}: {problem.rstrip('.')}."
        self.problems.append(f"{named} Nothing of this file was loaded.")
        self._rows = [rows for rows in self._rows if rows.file is not file]
