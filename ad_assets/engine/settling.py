"""Gives effect to a person's word on held and doubtful days."""

from collections.abc import Callable, Iterator
from functools import cache

from msgspec.structs import replace

from ad_assets.days import describe, now
from ad_assets.engine.events import Event
from ad_assets.engine.group import TableGroup
from ad_assets.engine.planner import SyncRequest
from ad_assets.engine.rebuild import archived_answers
from ad_assets.engine.run import Run
from ad_assets.engine.source import Source
from ad_assets.engine.states import DayStatus
from ad_assets.engine.status.describe import TableStatus, mark_of, questions
from ad_assets.engine.status.survey import survey_of
from ad_assets.errors import BadUsage
from ad_assets.lake.archive import Reviews
from ad_assets.lake.findings import Finding, Severity
from ad_assets.lake.ledger import Entry, Hold, Review, Word
from ad_assets.lake.table import Table


def settle_figures(run: Run, source: Source, request: SyncRequest) -> Iterator[Event]:
    """Carries out `accept_figures` and `keep_stored`."""
    if not (request.accept_figures or request.keep_stored):
        return
    if request.keep_stored:
        archived = cache(source.context.archive.reviews)
        decided = [(each, _kept(*each, archived)) for each in _stored(source, request)]
    else:
        decided = [(each, _accepted(*each)) for each in shown(source, request)]
    reviews = [(each, review) for each, review in decided if review]
    if not reviews:
        subject = "held or was accepted" if request.keep_stored else "held or doubtful"
        yield Finding.of(Severity.WARNING, f"Nothing was settled in {source.name}: none of these days is {subject}.")
    yield from _settled(run, source, reviews)


def accept_empty(run: Run, source: Source, request: SyncRequest) -> Iterator[Event]:
    """Carries out `--accept-empty`. It runs after the fetch, which may bring the rows back."""
    reviews = []
    for table, status in _stored(source, request) if request.accept_empty else ():
        # Rows that a person has kept go only when their days are named.
        is_meant = status.entry and status.entry.is_newest_empty and (status.is_in_question or request.days)
        if is_meant and (review := _accepted(table, status)):
            reviews.append(((table, status), review))
    yield from _settled(run, source, reviews)


def shown(group: TableGroup, request: SyncRequest) -> list[TableStatus]:
    """Returns the days that are to be accepted. It refuses other figures than those that the person saw."""
    open_to_a_word = [each for each in _stored(group, request) if _accepted(*each)]
    if not request.shown or not open_to_a_word:
        return open_to_a_word
    in_question = [each for each in open_to_a_word if each[1].is_in_question]
    for statuses in (in_question, open_to_a_word):
        if request.shown == mark_of(statuses):
            return statuses
    lines = [line for question in questions(in_question) for line in (*question.reasons, question.cure)]
    raise BadUsage("\n".join(["The figures have changed since they were shown, so none was accepted.", *lines]))


def _stored(group: TableGroup, request: SyncRequest) -> list[TableStatus]:
    with group.lake.reading_once(request.tables):
        return [
            (table, status)
            for table in request.tables
            for status in survey_of(group, table).statuses(request.days)
            if status.entry and request.covers(table, status.account)
        ]


def _accepted(table: Table, status: DayStatus) -> Review | None:
    """The newest answer is right. That also withdraws the word by which the stored rows were kept against it."""
    entry = status.entry
    if entry is None or not (status.is_in_question or (entry.is_held and entry.is_kept(table.money))):
        return None
    return Review(word=_word_on(table, entry, kept=entry.version if entry.is_held else ""))


def _kept(table: Table, status: DayStatus, archived: Callable[[Table], Reviews]) -> Review | None:
    """The stored rows are right. Without a hold, that withdraws an acceptance and brings back what it displaced."""
    entry = status.entry
    if entry and entry.is_held:
        return Review(word=replace(_word_on(table, entry, kept=entry.version), refused=True))
    if entry is None or entry.word is None or entry.word.refused or not entry.is_vouched_for(table.money):
        return None
    # An acceptance of format 2 does not say what it displaced, but the hold that it ended does.
    ended = archived(table).get(status.day, {}).get(status.account, Review()).hold
    kept = entry.word.kept or (ended.kept if ended and ended.version == entry.word.version else "")
    word = replace(_word_on(table, entry, kept), refused=True)
    if not (word.kept and entry.rows):
        return Review(word=word)
    hold = Hold(
        version=entry.version,
        origin=entry.origin,
        input_hash=entry.input_hash,
        api=entry.api,
        amount=word.amount,
        amounts=entry.amounts(table.money),
        reason="The acceptance of a newer answer was withdrawn.",
        kept=word.kept,
        fetched_at=entry.fetched_at,
    )
    return Review(hold, word)


def _word_on(table: Table, entry: Entry, kept: str) -> Word:
    version = entry.newest_version if entry.is_held else entry.version
    return Word.on(version, entry.newest_amounts(table.money), kept, now(), entry.is_newest_empty)


def _settled(run: Run, source: Source, reviews: list[tuple[TableStatus, Review]]) -> Iterator[Event]:
    """The archived answers are offered again under the new words. Those that take effect are archived in turn."""
    by_table: dict[Table, Reviews] = {}
    for (table, status), review in reviews:
        by_table.setdefault(table, {}).setdefault(status.day, {})[status.account] = review
    for table, given in by_table.items():
        merged = source.context.archive.reviews(table)
        for day, of_day in given.items():
            known = merged.setdefault(day, {})
            known |= {account: known.get(account, Review()).merged(review) for account, review in of_day.items()}
        yield from archived_answers(run, source, table, min(given), max(given), merged)
        ledgers = source.lake.ledgers(table, given, damaged={})
        unsettled = set()
        for day, of_day in given.items():
            for account, review in list(of_day.items()):
                if (entry := ledgers.get(day, {}).get(account)) is None or entry.word != review.word:
                    unsettled.add(day)
                    del of_day[account]
        if unsettled:  # The finding names no table, since the days themselves have not failed.
            yield Finding.of(
                Severity.FAILED,
                f"Nothing was changed in {table.name} for {describe(unsettled)}: the answer that should take the "
                "place of the stored rows can no longer be read. Restore it from a backup, and run this again.",
            )
        source.context.archive.keep_reviews(table, given)
