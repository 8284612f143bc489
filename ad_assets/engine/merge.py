"""Works out a day's next ledger from the stored one and the new answers. It reads and writes nothing."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from ad_assets.lake.ledger import Change, Entry, History, Hold, Ledger, Review, Word, decide, total_of

Admit = Callable[[str, Entry, Entry], Entry | Hold]
"""It is given an account, its stored entry and a newer one. It returns the entry to store, or a hold."""


class Published(NamedTuple):
    """A day's ledger before and after publishing, and what was offered."""

    offers: Ledger
    before: Ledger
    after: Ledger
    changes: History
    """These steps are added to the history."""
    holds: dict[str, Review]
    """These are the new holds, by account."""
    winners: set[str]
    """The rows of these accounts come from their offers."""


def merge(
    before: Ledger,
    history: History,
    offers: Ledger,
    reviews: Mapping[str, Review],
    admit: Admit,
    money: str,
    moment: datetime,
) -> Published:
    """`reviews` come from the archive or from a person, and `money` is the column that is judged."""
    published = Published(offers, before, dict(before), {}, {}, set())
    for account in before.keys() & reviews.keys() - offers.keys():
        published.after[account] = _reviewed(before[account], reviews[account])
    for account, offer in offers.items():
        stored, past, review = before.get(account), history.get(account, []), reviews.get(account, Review())
        word = review.merged(Review(word=stored.word if stored else None)).word
        if word and offer.version >= word.emptied_up_to > offer.accepted_empty:
            offer = replace(offer, accepted_empty=word.emptied_up_to)
        if stored is None:
            new = _restored(offer, past, money)
        elif _takes_back(word, stored, offer):
            new = replace(offer, fetched_at=stored.fetched_at)
        else:
            new = decide(stored, offer)
            if stored.rows and _has_won(offer, new):
                admitted = admit(account, replace(stored, word=word), new)
                if isinstance(admitted, Hold):
                    published.holds[account] = Review(admitted)
                    kept = replace(stored, fetched_at=new.fetched_at, newest_empty=new.newest_empty)
                    hold = Review(stored.hold).merged(Review(admitted)).hold
                    published.after[account] = _reviewed(replace(kept, hold=hold), review)
                    continue
                new = admitted
        if _has_won(offer, new):
            published.winners.add(account)
        published.after[account], change = _dated(stored, _reviewed(new, review), past, moment)
        if change:
            published.changes[account] = [change]
    return published


def _has_won(offer: Entry, new: Entry) -> bool:
    return new.rows > 0 and (new.version, new.digest) == (offer.version, offer.digest)


def _takes_back(word: Word | None, stored: Entry, offer: Entry) -> bool:
    """A person has withdrawn an acceptance, and the offer has the rows that it had displaced."""
    return bool(word and word.refused and offer.version == word.kept < stored.version <= word.version)


def _reviewed(entry: Entry, review: Review) -> Entry:
    """Adds the review's hold if it still stands, and its word unless that has failed to take effect."""
    if review.hold is None and review.word is None:
        return entry
    stands = review.hold and review.hold.version > max(entry.version, entry.accepted_empty)
    merged = Review(entry.hold, entry.word).merged(Review(review.hold if stands else None, review.word))
    word = merged.word
    if word and word.refused:
        has_effect = word.kept in ("", entry.version)
    else:
        has_effect = word is not None and word.version <= entry.version
        has_effect &= not (word and merged.hold and merged.hold.version <= word.version)
    return replace(entry, hold=merged.hold, word=word if has_effect else entry.word)


def _restored(offer: Entry, history: list[Change], money: str) -> Entry:
    """With the table gone, the history alone knows the day's measures, or that a delivery has lost a part."""
    if history and history[-1].totals == offer.totals:
        return replace(offer, most=history[-1].most, baseline={} if offer.slices else history[-1].baseline)
    if not history or history[-1].origin != offer.origin:
        return offer
    had, has = total_of(history[-1].totals, money), offer.total(money)
    return replace(offer, flaw=f"{offer.origin} had {had:,.2f}, and now has {has:,.2f}.") if has < had else offer


def _dated(old: Entry | None, new: Entry, history: list[Change], moment: datetime) -> tuple[Entry, Change | None]:
    """Sets the entry's times. It adds a step to the history if the totals have changed or the day has ended."""
    has_ended = bool(history) and history[-1].partial and not new.partial
    most, baseline = ({code: of[code] for code in new.totals if code in of} for of in (new.most, new.baseline))
    change = Change(moment, new.origin, new.totals, new.partial, most, baseline)
    if old and old.digest == new.digest:
        entry = replace(new, first_stored_at=old.first_stored_at, changed_at=old.changed_at)
        return entry, change if has_ended else None
    changed = not history or history[-1].totals != new.totals
    first = old.first_stored_at if old else history[0].at if history else moment
    restored = not old and history and not changed
    entry = replace(new, first_stored_at=first, changed_at=history[-1].at if restored else moment)
    return entry, change if changed or has_ended else None
