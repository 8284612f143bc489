"""Over simulated weeks, no complete day is wrong, and a person is needed only where money has really fallen."""

import random
import shutil
from collections import Counter

import pytest

from ad_assets.days import DAY, today
from ad_assets.sandbox import World
from ad_assets.sandbox.world import MEDIA_SOURCES
from ad_assets_tests.faults.rounds import seeds, soak
from ad_assets_tests.faults.weeks import FIRST, MONEY, Weeks
from ad_assets_tests.site import ago

_COLUMNS = ("cost", "AD_EXCHANGE_REVENUE")
EDITS = {
    "no rows": lambda rows: [],
    "a tenth of the rows": lambda rows: rows[::10],
    "all rows twice": lambda rows: rows * 2,
    "a hundredfold": lambda rows: [row | {c: row[c] * 100 for c in _COLUMNS if c in row} for row in rows],
    "tenfold": lambda rows: [row | {c: row[c] * 10 for c in _COLUMNS if c in row} for row in rows],
    "null money": lambda rows: [row | {c: None for c in _COLUMNS if c in row} for row in rows],
}
ALL_REPORTS = {"adx.revenue": "adx.*", "amazon.sp_campaigns": "amazon.sp_*"}
IN_ALL_REPORTS = ("no rows", "all rows twice", "a hundredfold")
"""These show without a witness, beside a steady week."""


@pytest.fixture
def moment():
    return FIRST


@pytest.fixture
def world(request):
    size = {"networks": 2, "profiles": 2, "apps": 1} | request.node.callspec.params.get("accounts", {})
    seed, days = request.node.callspec.params["seed"], request.node.callspec.params["days"]
    return World(seed + 1, logins=1, geos=2, eventful=(FIRST.date(), FIRST.date() + days * DAY), **size)


def is_steady(sandbox, name, account):
    truths = (sandbox.truth(name, ago(back))[account] for back in range(1, 8))
    return sum(each.sums[MONEY[name]] > (4000 if each.currency == "JPY" else 40) for each in truths) >= 5


def plant(chance, sandbox):
    """A fault of one account's reports."""
    world, kind = sandbox.world, chance.choice(list(EDITS))
    name, account = chance.choice(
        [("adx.revenue", each.code) for each in world.networks]
        + [("amazon.sp_campaigns", each.id) for each in world.profiles]
    )
    if any(fault.account == account for fault in sandbox.faults):
        return None
    everywhere = kind in IN_ALL_REPORTS and is_steady(sandbox, name, account) and chance.random() < 0.5
    return sandbox.inject(ALL_REPORTS[name] if everywhere else name, account=account, edit=EDITS[kind])


def deliver_badly(chance, weeks):
    kind = chance.choice(["network", "copy", "lost part", *EDITS])
    if kind == "network":
        dropped = chance.choice(MEDIA_SOURCES)
        edit = lambda rows: [row for row in rows if row["media_source"] != dropped]  # noqa: E731
    else:
        edit = EDITS.get(kind, lambda rows: rows)
    fault = weeks.sandbox.inject("appsflyer.cost_*" if kind == "network" else "appsflyer.cost_channel", edit=edit)
    parts = sorted(weeks.deliver()["cost_channel"].glob("part*"))
    weeks.sandbox.faults.remove(fault)
    if kind == "copy":
        shutil.copy2(parts[0], parts[0].with_name("part-copy.parquet"))
    if kind == "lost part":
        parts[0].unlink()


@pytest.mark.parametrize("seed", seeds(in_soak=12))
@pytest.mark.parametrize("days", [14, soak(42)])
def test_no_complete_day_is_wrong_and_all_heals_once_the_vendors_are_sound(site, sandbox, clock, seed, days):
    kinds = {edit: kind for kind, edit in EDITS.items()}
    chance, weeks, ends, troubled, spoilt = random.Random(seed), Weeks(site, clock), {}, set(), []
    for number in range(days + 3):
        for fault in [fault for fault in sandbox.faults if ends[fault] <= today() or number >= days]:
            sandbox.faults.remove(fault)
        is_faulty = 0 < number < days
        if is_faulty and chance.random() < 0.7 and (fault := plant(chance, sandbox)):
            ends[fault] = today() + chance.choice([1, 2, 4, 12]) * DAY
        if is_faulty and chance.random() < 0.3:
            deliver_badly(chance, weeks)
            spoilt.append(today())
        else:
            weeks.deliver()
        for day in spoilt if number == days else ():  # AppsFlyer cannot be asked, so being sound means sending again.
            weeks.deliver(day)
        statuses = weeks.sync()
        assert weeks.wrong(statuses) == [], [(fault.route, fault.account, kinds[fault.edit]) for fault in ends]
        assert number % 8 or weeks.wrong_totals() == []
        troubled |= {status.state for status in statuses.values() if status.state.needs_attention}
        if number < days + 2:
            weeks.next_day()

    assert {"held", "doubtful"} <= troubled
    settle(weeks, statuses, older_than=ago(2))
    assert weeks.wrong(weeks.statuses()) == weeks.wrong_totals() == []


def settle(weeks, statuses, older_than):
    """A person accepts each day that is stuck, and its true money must be the reason. Returns those days."""
    stuck = {key: each for key, each in statuses.items() if key[1] < older_than and not each.state.complete}
    assert [(key, each.reason) for key, each in stuck.items() if not weeks.has_really_fallen(key)] == []
    for name, day, account in stuck:
        source, accounts = name.partition(".")[0], [account] if account else []
        weeks.site.fetch(source, days=[day], accounts=accounts, accept_figures=True)
    assert not stuck or all(each.state.complete for key, each in weeks.statuses().items() if key in stuck)
    return list(stuck)


@pytest.mark.parametrize(
    ("seed", "days", "accounts"),
    [(0, 12, {}), (0, 365, {"networks": 5, "profiles": 12, "apps": 3})],
)
@pytest.mark.soak
def test_honest_changes_need_a_person_only_where_money_has_really_fallen(site, clock, seed, days, accounts):
    """The sandbox's accounts have few rows, and one in 25 vanishes when its day settles."""
    weeks, in_time, settled, mornings = Weeks(site, clock), [], [], 0
    for _ in range(days):
        weeks.deliver()
        statuses = weeks.sync()
        in_time += [status.state.complete for key, status in statuses.items() if key[1] == ago(3)]
        assert [key for key, each in statuses.items() if each.state.needs_attention and each.state != "held"] == []
        settled += (accepted := settle(weeks, statuses, older_than=ago(7)))
        mornings += bool(accepted)
        weeks.next_day()

    share, by_table = sum(in_time) / len(in_time), Counter(name for name, *_ in settled)
    print(f"A person on {mornings} mornings, for {dict(by_table)}. {share:.2%} of {len(in_time)} complete in time")
