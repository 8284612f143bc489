"""Works out a day's next ledger from the stored one and the new answers. It reads and writes nothing."""

from collections.abc import Mapping
from datetime import datetime

from msgspec.structs import replace

from ad_assets.lake.ledger import Change, Entry, History, Hold, Ledger, Published, Review, Word, decide, total_of


def replacements(before: Ledger, offers: Ledger, reviews: Mapping[str, Review]) -> dict[str, tuple[Entry, Entry]]:
    """Returns the old and the new entry of each account whose stored rows would be replaced. These need a verdict."""
    found = {}
    for account, offer in offers.items():
        if (stored := before.get(account)) and stored.rows:
            offer, word = _with_word(stored, offer, reviews.get(account, Review()))
            if not _takes_back(word, stored, offer) and _has_won(offer, new := decide(stored, offer)):
                found[account] = replace(stored, word=word), new
    return found


def merge(
    before: Ledger,
    history: History,
    offers: Ledger,
    reviews: Mapping[str, Review],
    verdicts: Mapping[str, Entry | Hold],
    money: str,
    moment: datetime,
) -> Published:
    """Returns the day as it is to be published.

    `reviews` come from the archive or from a person. `verdicts` has, for each of the `replacements`, the entry to store
    or a hold. `money` is the column that is judged.
    """
    published = Published(offers, before, dict(before), {}, {}, set())
    for account in before.keys() & reviews.keys() - offers.keys():
        published.after[account] = _reviewed(before[account], reviews[account])
    for account, offer in offers.items():
        stored, past, review = before.get(account), history.get(account, []), reviews.get(account, Review())
        offer, word = _with_word(stored, offer, review)
        verdict = verdicts.get(account)
        if stored is None:
            new = _restored(offer, past, money)
        elif _takes_back(word, stored, offer):
            new = replace(offer, fetched_at=stored.fetched_at)
        elif isinstance(verdict, Hold):
            published.holds[account] = Review(verdict)
            published.after[account] = _reviewed(_held(stored, offer, verdict), review)
            continue
        else:
            new = verdict or decide(stored, offer)
        if _has_won(offer, new):
            published.winners.add(account)
        published.after[account], change = _dated(stored, _reviewed(new, review), past, moment)
        if change:
            published.changes[account] = [change]
    return published


def _with_word(stored: Entry | None, offer: Entry, review: Review) -> tuple[Entry, Word | None]:
    """Returns the offer, marked if a person has accepted an empty day, and the latest word on the day."""
    word = review.merged(Review(word=stored.word if stored else None)).word
    if word and offer.version >= word.emptied_up_to > offer.accepted_empty:
        offer = replace(offer, accepted_empty=word.emptied_up_to)
    return offer, word


def _held(stored: Entry, offer: Entry, hold: Hold) -> Entry:
    """Returns the stored entry with the hold, and with the time at which the vendor was last asked."""
    new, merged = decide(stored, offer), Review(stored.hold).merged(Review(hold))
    return replace(stored, fetched_at=new.fetched_at, newest_empty=new.newest_empty, hold=merged.hold)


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
    fetched_at = max(entry.fetched_at, (merged.hold or entry).fetched_at)
    return replace(entry, fetched_at=fetched_at, hold=merged.hold, word=word if has_effect else entry.word)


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
    change = Change(moment, new.origin, new.totals, new.partial, most, baseline, new.orders, new.made_at)
    if old and old.digest == new.digest:
        entry = replace(new, first_stored_at=old.first_stored_at, changed_at=old.changed_at)
        return entry, change if has_ended else None
    changed = not history or history[-1].totals != new.totals or history[-1].orders not in (None, new.orders)
    first = old.first_stored_at if old else history[0].at if history else moment
    restored = not old and history and not changed
    entry = replace(new, first_stored_at=first, changed_at=history[-1].at if restored else moment)
    return entry, change if changed or has_ended else None
