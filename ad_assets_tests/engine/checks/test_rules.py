"""Each rule by itself: where it objects, and where it must not."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest
from msgspec.structs import replace

from ad_assets.days import DAY
from ad_assets.engine.checks.figures import Figures
from ad_assets.engine.checks.rules import Case, Rule, Statement, objections
from ad_assets.engine.checks.thresholds import Thresholds
from ad_assets.lake.ledger import FORMAT, Entry, Hold, Rank, version
from ad_assets.sources.adx.tables import revenue_report, totals_report
from ad_assets.sources.appsflyer.tables import CHANNEL, GEO, SUMMARY

ASKED, TOTALS = revenue_report().table, totals_report().table
DATE = date(2027, 1, 4)
A, B, C = (f"app / {network} / USD" for network in "abc")


def figures(money, clicks=0, age=1, day=DATE, **more):
    money = money if isinstance(money, dict) else {"USD": money}
    made = datetime.combine(day + age * DAY, time(12), UTC)
    traffic = dict.fromkeys(money, clicks) if clicks else {}
    entry = Entry(version=version(Rank.VENDOR, made), origin="", input_hash="", fetched_at=made, format=FORMAT)
    return Figures(day, replace(entry, rows=1, traffic=traffic, **more), {n: a for n, a in money.items() if a})


def raised(candidate, table=ASKED, week=(), **evidence):
    weeks = dict.fromkeys(("USD", "JPY", A, B), week)
    return [(each.rule, each.slice) for each in objections(Case(table, Thresholds(), candidate, weeks, **evidence))]


@pytest.mark.parametrize(
    ("own", "others", "objects"),
    [
        (1000, [1049], False),
        (1000, [1051], True),
        (1051, [1000], True),
        (0, [1000], True),
        (19, [2], False),
        (1000, [700, 1000], False),
        (1000, [700, 1300], True),
        (1000, [], False),
    ],
)
def test_tie_out(own, others, objects):
    found = raised(figures(own), witnesses=[Statement(TOTALS, {"USD": amount}) for amount in others])
    assert found == ([(Rule.TIE_OUT, "USD")] if objects else [])


@pytest.mark.parametrize(
    ("table", "own", "others", "slices"),
    [
        (CHANNEL, {A: 100}, {SUMMARY: {A: 102}}, [A]),
        (CHANNEL, {A: 100, B: 100}, {SUMMARY: {A: 100}}, [B]),
        (CHANNEL, {A: 100}, {SUMMARY: {A: 100, B: 100}, GEO: {A: 100}}, [B]),
        (CHANNEL, {A: 100, B: 100}, {GEO: {A: 100}}, []),
        (GEO, {A: 100}, {SUMMARY: {A: 100, B: 100}}, []),
        (GEO, {A: 100}, {SUMMARY: {A: 100, "other / a / USD": 100}}, ["other / a / USD"]),
    ],
)
def test_tie_out_covers_the_slices_of_both_reports_but_for_a_whole_network_that_one_may_lack(
    table, own, others, slices
):
    witnesses = [Statement(*each) for each in others.items()]
    found = raised(figures(own), table, witnesses=witnesses, may_lack=lambda table, _: table is GEO)
    assert found == [(Rule.TIE_OUT, name) for name in slices]


@pytest.mark.parametrize(
    ("reads", "objects_at"),
    [
        ([1000, 801], None),
        ([1000, 799], 1),
        ([1000, 900, 810, 790], 3),
        ([1000, 1570, 5000], None),
        ([1000, 1000, 1000, 1249], None),
        ([1000, 1000, 1000, 1251], 3),
        ([1000, 1000, 1000, 1150, 1300], 4),
        ([19, 1], None),
        ([0, 0, 0, 1000], None),
        ([{A: 1000, B: 9000}, {A: 550, B: 9000}, {A: 303, B: 9000}], 2),
        ([{A: 1000, B: 9000}] * 3 + [{A: 1999, B: 9000}, {A: 2001, B: 9000}], 4),
        ([{A: 1000, B: 1000}, {A: 700, B: 700}], 1),
        ([{A: 1000}] * 3 + [{A: 1000, C: 1000}], 3),
        ([{A: 1000}] * 2 + [{A: 1000, C: 1000}], None),
    ],
)
def test_stability(reads, objects_at):
    """The day is read at the age of one day, then two, and so on."""
    stored, verdicts = figures(reads[0]), []
    for age, money in enumerate(reads[1:], 2):
        candidate = figures(money, age=age)
        verdicts.append(Rule.STABILITY in dict(raised(candidate, stored=stored)))
        stored = Figures(DATE, candidate.succeeding(stored), candidate.money)
    assert verdicts == [number == objects_at for number in range(1, len(reads))]


STEADY = [(90, 90), (100, 100), (110, 100)]


@pytest.mark.parametrize(
    ("money", "clicks", "week", "objects"),
    [
        (1000, 100, STEADY, True),
        (331, 100, STEADY, True),
        (329, 100, STEADY, False),
        (10, 100, STEADY, True),
        (1000, 900, STEADY, False),
        (10, 10, STEADY, False),
        (100, 10, STEADY, False),
        (2, 15, STEADY, False),
        (1000, 100, STEADY[:2], False),
        (20, 5, [(5, 5)] * 7, False),
        (100, 5, [(5, 5)] * 7, True),
        (100, 1, [(1, 1)] * 7, False),
        ({"JPY": 1000}, 100, STEADY, False),
        (2199, 0, STEADY, False),
        (2201, 0, STEADY, True),
        (2201, 100, [(money, 0) for money, _ in STEADY], True),
        (1691, 0, [(5, 0)] * 7, False),
    ],
)
def test_price(money, clicks, week, objects):
    assert [rule for rule, _ in raised(figures(money, clicks), week=week)] == ([Rule.PRICE] if objects else [])


def test_a_day_that_is_not_over_is_not_judged():
    assert raised(figures(1000, 100, partial=True), week=STEADY, witnesses=[Statement(TOTALS, {"USD": 1})]) == []


def lacking(*names):
    amounts = {name: Decimal(100) for name in {A, B} - set(names)}
    return Hold(version="2/later", origin="", input_hash="", amount=Decimal(100), amounts=amounts, reason="", kept="")


@pytest.mark.parametrize(
    ("table", "before", "after", "awaited"),
    [
        (ASKED, figures(100), {"money": 0}, True),
        (ASKED, figures(100), {"money": 0, "age": 2}, True),
        (ASKED, figures(100), {"money": 0, "age": 3}, False),
        (ASKED, figures(100), {"money": 0, "age": 50, "first_stored_at": datetime(2027, 2, 24, tzinfo=UTC)}, True),
        (ASKED, figures(100), {"money": 0, "age": 2, "confirmed": ["USD"]}, None),
        (ASKED, figures(19), {"money": 0}, None),
        (ASKED, figures(0, age=2), {"money": 100}, True),
        (ASKED, figures(0, age=2, confirmed=["USD"]), {"money": 100}, None),
        (ASKED, figures(0), {"money": 0, "age": 9}, None),
        (CHANNEL, figures({A: 100, B: 100}), {"money": {A: 100}}, True),
        (CHANNEL, figures({A: 100, B: 100}), {"money": {A: 100}, "age": 2}, None),
        (CHANNEL, figures({A: 100, B: 100}, hold=lacking(A)), {"money": {A: 100}, "age": 2}, None),
        (CHANNEL, figures({A: 100, B: 100}, hold=lacking(B)), {"money": {A: 100}, "age": 3}, False),
    ],
)
def test_silence(table, before, after, awaited):
    found = objections(Case(table, Thresholds(), figures(**after, day=DATE + DAY), {}, previous=before))
    assert [(each.rule, each.is_awaited) for each in found] == ([] if awaited is None else [(Rule.SILENCE, awaited)])


@pytest.mark.parametrize(("is_plausible", "objects"), [(False, True), (True, False)])
def test_a_day_does_not_stay_young_while_it_is_held(is_plausible, objects):
    later = figures(70, age=4).entry.version
    hold = Hold(
        version=later, origin="", input_hash="", amount=Decimal(70), reason="", kept="", is_plausible=is_plausible
    )
    found = raised(figures(1000, age=5), stored=figures(100, age=2, hold=hold))
    assert found == [(Rule.STABILITY, "USD")] * objects


def test_a_total_that_mixes_a_day_with_its_correction_is_no_measure_for_later_answers():
    stored, corrected = figures({A: 210}), figures({A: 208, B: 64})
    entry = corrected.succeeding(stored, {B})
    assert entry.most == {A: 210}
    assert raised(figures({A: 154, B: 64}), CHANNEL, stored=Figures(DATE, entry, corrected.money)) == []


def test_an_answer_that_corrects_one_slice_and_loses_another_is_held_with_the_total_that_is_stored():
    stored, answer = figures({A: 1000}), figures({A: 100, B: 200})
    total, lost = objections(Case(CHANNEL, Thresholds(), answer, {}, stored=stored, corrected={B}))
    assert total.reason == (
        "The cost is 300.00 USD in a newer answer, "
        "where the stored one has 1,000.00 and would have, once corrected, 1,200.00."
    )
    assert lost.reason == "The cost of app / a is 100.00 USD in a newer answer, where the stored one has 1,000.00."
