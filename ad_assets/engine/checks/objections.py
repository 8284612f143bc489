"""What the rules can have against an answer."""

from collections.abc import Iterable
from datetime import date
from enum import StrEnum
from typing import NamedTuple

from ad_assets.lake.findings import listed
from ad_assets.lake.table import Check


class Rule(StrEnum):
    """The ground of an objection."""

    TIE_OUT = "tie-out"
    STABILITY = "stability"
    PRICE = "price"
    SILENCE = "silence"
    FORM = "form"
    """The rows themselves look wrong, as when each comes twice."""

    @property
    def check(self) -> Check:
        return Check.MATCHES_SUMMARY if self is Rule.TIE_OUT else Check.CONTINUITY


class Objection(NamedTuple):
    """A reason not to believe an answer. It holds one that would replace a finished day, and doubts any other."""

    rule: Rule
    slice: str
    """The part of the money that it concerns. It is empty if it concerns all."""
    reason: str
    plausible: tuple[float, float] | None = None
    """A later answer between these two amounts answers it."""
    edge: tuple[date, date] | None = None
    """In a silence, these are the empty day and the day with money next to it. An answer for both can confirm it."""
    is_awaited: bool = False
    """The confirmation is not late yet."""


def in_sentences(objections: Iterable[Objection]) -> str:
    """Gives one reason for each slice, since the others would say much the same."""
    reasons: dict[str, str] = {}
    for each in objections:
        reasons.setdefault(each.slice, each.reason)
    return listed(reasons.values(), " ")
