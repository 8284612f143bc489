"""The one function that decides the state of a table, day and account. It reads nothing, not even the clock."""

from datetime import date
from decimal import Decimal
from typing import NamedTuple

from ad_assets.engine.checks.rules import CONFIRMED_AFTER, Objection, Rule, in_sentences
from ad_assets.engine.policy import EXPIRING_WITHIN, GRACE, FetchPolicy
from ad_assets.engine.states import DayStatus, Due, State
from ad_assets.lake.findings import Finding
from ad_assets.lake.ledger import Entry, Rank, rank_of


class AccountFacts(NamedTuple):
    """What is known of an account in one table, whatever the day."""

    id: str
    policy: FetchPolicy | None
    """It is None once the settings have switched the account off."""
    has_answers: bool = False
    has_rows: bool = False
    refusal: Finding | None = None
    recheck_refusal: bool = False
    money: str = ""
    """This is the table's column that the rules judge."""


def decide_state(
    account: AccountFacts,
    day: date,
    today: date,
    entry: Entry | None = None,
    doubts: tuple[Objection, ...] = (),
    failure: Finding | None = None,
) -> DayStatus:
    """The first rule that applies wins."""
    policy, refusal = account.policy, account.refusal
    absence = policy.absence(day) if policy else State.ENDED
    stored = _judge(day, today, account, entry, doubts) if entry else None
    if policy and absence is State.LOST and entry and entry.rows:
        return DayStatus(day, account.id, State.LOST, entry, reason=policy.why_lost)
    if policy is None or absence in (State.ENDED, State.LOST):
        # Switching off ends the wait. It does not vouch for rows that are in doubt.
        if stored and entry and (stored.state is State.STORED or (stored.state is State.DOUBTFUL and entry.rows)):
            return stored._replace(settled=stored.state.complete)
        return DayStatus(day, account.id, State.ENDED, entry, settled=True)

    fetchable = not absence and not (entry and entry.rank > policy.rank(day))

    def status(state: State, due: Due | None = None, reason: str = "") -> DayStatus:
        return DayStatus(day, account.id, state, entry, due, fetchable, reason=reason)

    def as_stored(stored: DayStatus, due: bool) -> DayStatus:
        settled = stored.state.complete and not due and policy.settled(day)
        return stored._replace(due=Due.REREAD if due else None, fetchable=fetchable, settled=settled)

    expiring = fetchable and not entry and policy.expires(day) - today <= EXPIRING_WITHIN
    outdone = failure and ((entry and entry.fetched_at > failure.at) or (refusal and refusal.at > failure.at))
    if failure and fetchable and not outdone:
        return status(State.EXPIRING if expiring else State.FAILED, Due.GAP, failure.message)

    if absence is State.UNAVAILABLE or (refusal and absence is not State.PENDING):
        recheck = fetchable and account.recheck_refusal and policy.ripe(day)
        if stored and entry and not entry.partial:
            return as_stored(stored, recheck and policy.stale(day, entry))
        state = State.LOST if account.has_rows else State.UNAVAILABLE
        return status(state, Due.REREAD if recheck else None, refusal.message if refusal else "")

    if stored is None or entry is None:
        if absence or not policy.ripe(day):
            return status(absence or State.PENDING)
        just_due = account.has_answers and today - day < GRACE
        return status(State.EXPIRING if expiring else State.DUE if just_due else State.MISSING, Due.GAP)

    if not fetchable:
        return as_stored(stored, due=False)
    if stored.state is not State.HELD and policy.outdated(day, entry):
        return status(policy.when_outdated, Due.GAP)
    if entry.imported and rank_of(entry.newest_version) is Rank.IMPORT and policy.ripe(day):
        # A file only stands in for the vendor's answer.
        return stored._replace(due=Due.GAP, fetchable=True) if stored.is_in_question else status(State.DUE, Due.GAP)
    stale = policy.stale(day, entry)
    if stored.is_in_question:
        return as_stored(stored, stale or entry.fetched_at < policy.last_close)
    if not stale and can_confirm(policy, stored):
        return as_stored(stored, entry.fetched_at < policy.last_close)
    if stale and policy.overdue(day, entry):
        return status(State.OVERDUE, Due.REREAD)
    return as_stored(stored, stale)


def can_confirm(policy: FetchPolicy, status: DayStatus) -> bool:
    """Tells whether this is the edge of a run of empty days, and an answer made now could confirm it."""
    is_edge = any(doubt.edge and doubt.edge[0] == status.day for doubt in status.doubts)
    return is_edge and policy.ripe(status.day + CONFIRMED_AFTER)


def _judge(day: date, today: date, account: AccountFacts, entry: Entry, doubts: tuple[Objection, ...]) -> DayStatus:
    """Decides the state by what is stored alone."""

    def is_awaited(doubt: Objection) -> bool:
        """There is nothing to wait for once the vendor has forgotten one of the two days."""
        policy = account.policy
        return doubt.is_awaited and not any(policy and policy.absence(each) for each in doubt.edge or ())

    if entry.is_kept(account.money):
        state = State.STORED
    elif entry.emptied and not (entry.partial and day >= today):
        had = ", ".join(f"{amount:,.2f} {code}" for code, sums in entry.totals.items() if (amount := _first(sums)))
        reason = f"A newer answer has no rows, where the stored one has {had or f'{entry.rows:,}'}."
        state, doubts = State.HELD, (Objection(Rule.STABILITY, "", reason),)
    elif entry.hold:
        rule = Rule.TIE_OUT if entry.hold.is_plausible else Rule.STABILITY
        state, doubts = State.HELD, (Objection(rule, "", entry.hold.reason),)
    elif not all(map(is_awaited, doubts)):
        state = State.DOUBTFUL
    else:
        state = State.PARTIAL if entry.partial or doubts else State.STORED
    reason = in_sentences(doubts)
    if doubts and state is State.PARTIAL:
        reason += " A later answer has yet to confirm that."
    return DayStatus(day, account.id, state, entry, reason=reason, doubts=doubts)


def _first(sums: dict[str, Decimal | None]) -> Decimal | None:
    return next(iter(sums.values()), None)
