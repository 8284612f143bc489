"""Which state wins when several could apply."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest

from ad_assets.engine.checks.rules import Objection, Rule
from ad_assets.engine.policy import RollingPolicy
from ad_assets.engine.states import Due, State
from ad_assets.engine.status.decide import AccountFacts, decide_state
from ad_assets.lake.findings import Finding, Severity
from ad_assets.lake.ledger import Entry, Hold, Rank, Word, version

NOW = datetime(2027, 3, 20, 12, tzinfo=UTC)
TODAY = NOW.date()


def ago(days):
    return NOW - timedelta(days=days)


class Daily(RollingPolicy):
    """Reads each day again for a week."""

    def last_reread(self, day, up_to):
        return min(up_to, day + timedelta(days=7))


class Unlisted(Daily):
    def absence(self, day):
        return State.UNAVAILABLE


def entry(age=0, rows=5, rank=Rank.VENDOR, input_hash="now", **more):
    made = version(rank, ago(age))
    return Entry(version=made, origin="", input_hash=input_hash, fetched_at=ago(age), rows=rows, **more)


def note(severity, age):
    return Finding(severity, "why", ago(age))


POLICY = Daily("1", "now", retention_days=60, moment=NOW)
NEWER = version(Rank.VENDOR, NOW + timedelta(minutes=1))
HOLD = Hold(version=NEWER, origin="", input_hash="now", amount=Decimal(1), reason="It fell.", kept="")
DOUBT = {"doubts": (Objection(Rule.PRICE, "USD", "It leapt."),)}
EDGE = ago(3).date(), ago(4).date()
SILENT = {"doubts": (Objection(Rule.SILENCE, "USD", "It is empty.", edge=EDGE, is_awaited=True),)}
NO_REREADS = {"policy": RollingPolicy("1", "now", moment=NOW)}
FORGETFUL = {"policy": Daily("1", "now", retention_days=3, moment=NOW)}
KEPT = Word(NEWER, HOLD.amount, refused=True, kept=entry().version)
FAILURE = {"failure": note(Severity.FAILED, 1)}
REFUSED, REFUSED_SINCE = ({"refusal": note(Severity.UNAVAILABLE, age)} for age in (2, 0.5))
OFF, UNLISTED = {"policy": None}, {"policy": Unlisted("1", "now", moment=NOW)}
NEVER_ROWS, NEW = {"has_rows": False}, {"has_rows": False, "has_answers": False}

CASES = {
    "a sound answer": (3, {"entry": entry()}, State.STORED, None),
    "a re-read has come due": (3, {"entry": entry(1)}, State.STORED, Due.REREAD),
    "a re-read is two days late": (6, {"entry": entry(3)}, State.OVERDUE, Due.REREAD),
    "the day had not ended": (0, {"entry": entry(partial=True)}, State.PARTIAL, None),
    "no answer yet for yesterday": (1, {}, State.DUE, Due.GAP),
    "nor for any other day": (1, NEW, State.MISSING, Due.GAP),
    "no answer for an older day": (5, {}, State.MISSING, Due.GAP),
    "nor much time left": (55, {}, State.EXPIRING, Due.GAP),
    "expiring beats failed": (55, FAILURE, State.EXPIRING, Due.GAP),
    "expired beats failed": (70, FAILURE, State.EXPIRED, None),
    "stored beats expired": (70, {"entry": entry(30)}, State.STORED, None),
    "not begun": (-1, {}, State.PENDING, None),
    "not begun beats refused": (-1, REFUSED, State.PENDING, None),
    "failed beats stored": (20, {"entry": entry(2)} | FAILURE, State.FAILED, Due.GAP),
    "failed beats held": (20, {"entry": entry(2, hold=HOLD)} | FAILURE, State.FAILED, Due.GAP),
    "a later answer beats failed": (20, {"entry": entry()} | FAILURE, State.STORED, None),
    "never had the product": (5, REFUSED | NEVER_ROWS, State.UNAVAILABLE, None),
    "a refusal is tried again": (5, REFUSED | NEVER_ROWS | {"recheck_refusal": True}, State.UNAVAILABLE, Due.REREAD),
    "a later failure beats a refusal": (5, REFUSED | NEVER_ROWS | FAILURE, State.FAILED, Due.GAP),
    "a later refusal beats a failure": (5, REFUSED_SINCE | NEVER_ROWS | FAILURE, State.UNAVAILABLE, None),
    "refused after it had rows": (5, REFUSED, State.LOST, None),
    "unlisted after it had rows": (5, UNLISTED, State.LOST, None),
    "unlisted and never had rows": (5, UNLISTED | NEVER_ROWS, State.UNAVAILABLE, None),
    "the day that was cut short is lost": (5, UNLISTED | {"entry": entry(5, partial=True)}, State.LOST, None),
    "whole days are not": (9, UNLISTED | {"entry": entry(5)}, State.STORED, None),
    "switched off": (5, OFF, State.ENDED, None),
    "switched off beats failed and refused": (5, OFF | FAILURE | REFUSED, State.ENDED, None),
    "switched off in mid-day": (5, OFF | {"entry": entry(5, partial=True)}, State.ENDED, None),
    "switched off keeps whole days": (9, OFF | {"entry": entry(5)}, State.STORED, None),
    "switched off ends a doubtful gap": (5, OFF | {"entry": entry(rows=0)} | DOUBT, State.ENDED, None),
    "but vouches for no doubtful rows": (5, OFF | {"entry": entry()} | DOUBT, State.DOUBTFUL, None),
    "an empty newer answer": (20, {"entry": entry(newest_empty=NEWER)}, State.HELD, None),
    "but not for a day under way": (0, {"entry": entry(newest_empty=NEWER, partial=True)}, State.PARTIAL, None),
    "an implausible newer answer": (20, {"entry": entry(hold=HOLD)}, State.HELD, None),
    "held is asked for daily": (20, {"entry": entry(1, hold=HOLD)}, State.HELD, Due.REREAD),
    "until it expires": (70, {"entry": entry(1, hold=HOLD)}, State.HELD, None),
    "held beats doubtful": (20, {"entry": entry(hold=HOLD)} | DOUBT, State.HELD, None),
    "held beats outdated": (20, {"entry": entry(hold=HOLD, input_hash="old")}, State.HELD, None),
    "outdated beats doubtful": (20, {"entry": entry(input_hash="old")} | DOUBT, State.OUTDATED, Due.GAP),
    "doubtful is asked for daily": (20, {"entry": entry(1)} | DOUBT, State.DOUBTFUL, Due.REREAD),
    "doubtful beats overdue": (6, {"entry": entry(3)} | DOUBT, State.DOUBTFUL, Due.REREAD),
    "an empty day waits to be confirmed": (3, {"entry": entry()} | SILENT, State.PARTIAL, None),
    "and is asked for daily": (3, {"entry": entry(1)} | SILENT | NO_REREADS, State.PARTIAL, Due.REREAD),
    "unless its neighbour has expired": (3, {"entry": entry()} | SILENT | FORGETFUL, State.DOUBTFUL, None),
    "rows that a person has kept": (20, {"entry": entry(hold=HOLD, word=KEPT)}, State.STORED, None),
    "doubtful beats partial": (0, {"entry": entry(partial=True)} | DOUBT, State.DOUBTFUL, None),
}


@pytest.mark.parametrize(("age", "facts", "state", "due"), CASES.values(), ids=CASES)
def test_precedence(age, facts, state, due):
    account = AccountFacts("1", POLICY, True, True)._replace(
        **{k: v for k, v in facts.items() if k in AccountFacts._fields}
    )
    of_day = {key: value for key, value in facts.items() if key not in AccountFacts._fields}

    status = decide_state(account, ago(age).date(), TODAY, **of_day)

    assert (status.state, status.due) == (state, due)


def test_an_answer_of_a_higher_rank_is_not_fetched_again():
    class StandIn(Daily):
        def rank(self, day):
            return Rank.STAND_IN

    account = AccountFacts("1", StandIn("1", "other", moment=NOW), True, True)
    status = decide_state(account, date(2027, 3, 1), TODAY, entry(15))

    assert (status.state, status.due, status.fetchable) == (State.STORED, None, False)


def test_only_three_states_are_complete_and_none_of_them_needs_attention():
    assert {state for state in State if state.complete} == {"stored", "ended", "unavailable"}
    assert not any(state.complete and state.needs_attention for state in State)
