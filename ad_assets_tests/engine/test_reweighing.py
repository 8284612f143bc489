"""Weighing only the recent days gives what weighing all of them would."""

import random
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from msgspec.structs import replace

from ad_assets.days import DAY
from ad_assets.engine.evidence import reweigh, weigh_ledgers
from ad_assets.engine.thresholds import Thresholds
from ad_assets.lake.ledger import Entry, Rank, version
from ad_assets.sources.amazon.catalogue import report_types

TABLE = report_types()["sp_campaigns"].table
DAYS = [date(2026, 1, 1) + number * DAY for number in range(200)]
NOW = datetime(2027, 1, 1, tzinfo=UTC)


def entry(cost):
    totals = {"USD": {"cost": Decimal(cost)}} if cost else {}
    return Entry(
        version=version(Rank.VENDOR, NOW),
        origin="",
        input_hash="",
        fetched_at=NOW,
        rows=bool(cost),
        totals=totals,
        checked=True,
    )


def history(chance, days):
    """Each account has spells of usual, huge and no money, and spells without an answer."""
    ledgers = {day: {} for day in days}
    for account in "12":
        cost, change = 100, chance.choice([0.002, 0.02])
        for day in days:
            if chance.random() < change:
                cost = chance.choice([100, 100, 100, 0, 10, 9000, None])
            ledgers[day] |= {} if cost is None else {account: entry(cost)}
    return ledgers


def test_any_change_of_the_later_days_gives_the_same_evidence_as_weighing_all():
    def weigh(ledgers):
        sizes.append(len(ledgers))
        return weigh_ledgers(None, TABLE, ledgers, [], Thresholds())

    shortcuts = 0
    for chance in map(random.Random, range(300)):
        before, changed, sizes = history(chance, DAYS), chance.choice(DAYS[100:]), []
        after = before | history(chance, [day for day in DAYS if day >= changed])

        def since(first, after=after):
            return {day: ledger for day, ledger in after.items() if day >= first}

        earlier, expected = weigh(before), weigh(after)
        assert reweigh(TABLE, earlier, changed, since, weigh) == expected
        shortcuts += sizes[-1] < len(DAYS) and bool(expected.doubts)
    assert shortcuts > 30


def test_doubts_go_with_the_distant_days_that_raised_them():
    def weigh(ledgers):
        return weigh_ledgers(None, TABLE, ledgers, [], Thresholds())

    empty = {day: {"1": entry(0)} for day in DAYS[:3]}
    earlier = weigh(empty | {day: {"1": entry(1000)} for day in DAYS[90:97]})
    assert list(earlier.doubts) == DAYS[2::-1]
    left = reweigh(TABLE, earlier, DAYS[90], lambda first: {d: each for d, each in empty.items() if d >= first}, weigh)
    assert left.doubts == {}


@pytest.mark.parametrize("wrong", [0, 50_000])
def test_idle_weekends_do_not_end_a_run_of_doubts(wrong):
    def of_day(day):
        if day.weekday() >= 5:
            return replace(entry(0), confirmed=["USD"])
        return entry(500 if day < DAYS[20] else wrong)

    doubts = weigh_ledgers(None, TABLE, {day: {"1": of_day(day)} for day in DAYS[:80]}, [], Thresholds()).doubts
    assert sorted(doubts) == [day for day in DAYS[20:80] if day.weekday() < 5]
