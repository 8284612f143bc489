"""What the rules can have against an answer."""

from datetime import date
from enum import StrEnum
from typing import NamedTuple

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
    stated: float | None = None
    """In a tie-out, this is the other report's amount."""
    edge: tuple[date, date] | None = None
    """In a silence, these are the empty day and the day with money next to it. An answer for both can confirm it."""
    is_awaited: bool = False
    """The confirmation is not late yet."""
