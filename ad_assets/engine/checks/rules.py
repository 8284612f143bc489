"""The four rules that judge a day's money. They read nothing but the case, and none knows of another."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from typing import NamedTuple

from ad_assets.days import DAY
from ad_assets.engine.checks.figures import Figures, currency_of, describe, network_of, with_totals
from ad_assets.engine.checks.thresholds import Thresholds
from ad_assets.lake.findings import listed
from ad_assets.lake.table import Check, Table

WEEK = 7
FEWEST_DAYS = 3
"""Fewer days than this say nothing of what is usual."""
CONFIRMED_AFTER = 2 * DAY
_DOUBTFUL_AFTER = 3 * DAY

Week = Sequence[tuple[float, int]]
"""These are the money and the traffic of the last trusted days, the oldest first."""


class Rule(StrEnum):
    """The ground of an objection."""

    TIE_OUT = "tie-out"
    STABILITY = "stability"
    PRICE = "price"
    SILENCE = "silence"
    ROWS = "rows"
    """The rows themselves look wrong, as when each comes twice."""

    @property
    def check(self) -> Check:
        return Check.MATCHES_SUMMARY if self is Rule.TIE_OUT else Check.CONTINUITY


class Objection(NamedTuple):
    """A reason not to believe an answer. It is held if it would replace a finished day, or else doubtful."""

    rule: Rule
    slice: str
    """This is the part of the money that it concerns. It is empty if it concerns all."""
    reason: str
    plausible: tuple[float, float] | None = None
    """A later amount in this range clears the objection."""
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


class Statement(NamedTuple):
    """What another report of the same money says of the day."""

    table: Table
    money: Mapping[str, float]


@dataclass(slots=True)
class Case:
    """An answer for one account's day, and the evidence by which it is judged."""

    table: Table
    limits: Thresholds
    candidate: Figures
    weeks: Mapping[str, Week]
    """Each slice has its own week."""
    witnesses: Iterable[Statement] = ()
    may_lack: Callable[[Table, str], bool] = lambda table, network: False
    stored: Figures | None = None
    """This is the finished day that the candidate would replace."""
    corrected: Collection[str] = ()
    """These slices of the stored day are doubtful, and the candidate puts them right."""
    previous: Figures | None = None
    """This is the account's last day before this one."""


def objections(case: Case) -> list[Objection]:
    found = list(silence(case))
    if not case.candidate.entry.partial:
        found += [*tie_out(case), *price(case)]
    return [*stability(case), *found]


def tie_out(case: Case) -> Iterator[Objection]:
    """Reports of the same money agree. One that agrees clears a slice, since it is then the others that are wrong."""
    own, limits = Statement(case.table, case.candidate.money), case.limits
    agreed: set[str] = set()
    disputed: dict[str, Objection] = {}
    for other in case.witnesses:
        for name in (own.money.keys() | other.money.keys()) - agreed:
            amount, stated = own.money.get(name, 0), other.money.get(name, 0)
            if not (amount and stated) and _is_excused(case, other if amount else own, name):
                continue
            if limits.differ(case.table, name, amount, stated):
                reason = f"{describe(case.table, name, amount)}, where {other.table.name} has {stated:,.2f}."
                disputed.setdefault(name, Objection(Rule.TIE_OUT, name, reason, limits.stable_range(name, stated)))
            else:
                agreed.add(name)
                disputed.pop(name, None)
        if not disputed and own.money.keys() <= agreed:
            break
    yield from (disputed[name] for name in sorted(disputed))


def _is_excused(case: Case, report: Statement, name: str) -> bool:
    """Some reports leave out whole networks."""
    network = network_of(name)
    return case.may_lack(report.table, network) and all(network_of(each) != network for each in report.money)


def stability(case: Case) -> Iterator[Objection]:
    """A finished day does not fall far below the most that it has had, nor rise far once it is three days old."""
    if (stored := case.stored) is None:
        return
    put_right = stored.corrected_by(case.candidate, case.corrected)
    money, most, baseline = with_totals(case.candidate.money), put_right.most, with_totals(put_right.baseline)
    for name in sorted(most, key=lambda name: (name != currency_of(name), name)):
        amount = money.get(name, 0)
        if amount < case.limits.stable_range(name, most[name])[0]:
            measure = most[name]
        elif name in baseline and amount > case.limits.stable_range(name, baseline[name])[1]:
            measure = baseline[name]
        else:
            continue
        had = with_totals(stored.money).get(name, 0)
        reason = f"{describe(case.table, name, amount)} in a newer answer, where the stored one has {had:,.2f}"
        if round(measure - had, 2):
            reason += f" and {'would have, once corrected,' if case.corrected else 'an earlier one had'} {measure:,.2f}"
        yield Objection(Rule.STABILITY, name, f"{reason}.")


def price(case: Case) -> Iterator[Objection]:
    """Money does not leap or collapse unless its traffic does too."""
    table, limits = case.table, case.limits
    for name, amount in case.candidate.money.items():
        if len(week := case.weeks.get(name, ())) < FEWEST_DAYS:
            if not (case.stored and name in case.stored.money) or name in case.corrected:
                continue
            # In an account's first days, the day's own earlier answer stands in for the missing ones.
            week = [*week, *[(case.stored.money[name], case.stored.entry.traffic.get(name, 0))] * FEWEST_DAYS]
        lowest, highest = min(week)[0], max(week)[0]
        if lowest / limits.price_factor <= amount <= highest * min(limits.price_factor, limits.largest_leap):
            continue
        if sum(money for money, _ in week) < limits.small(name):  # A few stray clicks have no usual price.
            continue
        traffic = case.candidate.entry.traffic.get(name, 0)
        costs = [traffic * money / units for money, units in week if units and traffic]
        plausible = min([lowest, *costs]) / limits.price_factor, max([highest, *costs]) * limits.price_factor
        if len(costs) < FEWEST_DAYS:
            if highest >= limits.small(name) and amount > highest * limits.largest_leap:
                reason = f"{describe(table, name, amount)}, where the days before had at most {highest:,.2f}."
                yield Objection(Rule.PRICE, name, reason, (plausible[0], highest * limits.largest_leap))
        elif not plausible[0] <= amount <= plausible[1]:
            bound, usual = ("at most", max(costs)) if amount > plausible[1] else ("at least", min(costs))
            if abs(amount - usual) >= limits.small(name):
                worth = f"at the prices of the days before they come to {bound} {usual:,.2f}"
                reason = f"{describe(table, name, amount)} for {traffic:,} {table.traffic}, but {worth}."
                yield Objection(Rule.PRICE, name, reason, plausible)


def silence(case: Case) -> Iterator[Objection]:
    """An empty day next to one with money is believed only once a later answer has confirmed it."""
    previous, candidate = case.previous, case.candidate
    if previous is None or previous.money.keys() == candidate.money.keys() or candidate.entry.partial:
        return
    if candidate.day - previous.day > WEEK * DAY:
        return
    for name in sorted(previous.money.keys() ^ candidate.money.keys()):
        empty, beside = (candidate, previous) if name in previous.money else (previous, candidate)
        usual = max([beside.money[name], *(money for money, _ in case.weeks.get(name, ()))])
        if usual < case.limits.small(name) or empty.entry.partial or is_confirmed(case.table, name, empty, beside):
            continue
        reason = f"{describe(case.table, name, 0)}, where {beside.day} has {beside.money[name]:,.2f}."
        is_awaited = empty.entry.fetched_at.date() - _waiting_since(case.table, empty) < _DOUBTFUL_AFTER
        yield Objection(Rule.SILENCE, name, reason, edge=(empty.day, beside.day), is_awaited=is_awaited)


def is_confirmed(table: Table, name: str, empty: Figures, beside: Figures) -> bool:
    entry = empty.entry
    if name in entry.confirmed or entry.is_vouched_for(table.money):
        return True
    # Where no answer can cover both days, a later one will do, unless it has lost the other day's money too.
    stands_alone = not entry.imported and (table.confirms_alone or entry.rank != beside.entry.rank)
    return stands_alone and entry.made_at.date() - empty.day >= CONFIRMED_AFTER and not beside.has_lost(name)


def _waiting_since(table: Table, empty: Figures) -> date:
    """An old day that was fetched only now has its three days too, if asking again can help."""
    first_stored_at = empty.entry.first_stored_at
    return empty.day if table.confirms_alone or not first_stored_at else max(empty.day, first_stored_at.date())
