"""Over simulated weeks, no complete day is wrong, and honest changes need no person."""

import random
import shutil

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
    chance, weeks, ends, troubled = random.Random(seed), Weeks(site, clock), {}, set()
    for number in range(days + 3):
        for fault in [fault for fault in sandbox.faults if ends[fault] <= today() or number >= days]:
            sandbox.faults.remove(fault)
        is_faulty = 0 < number < days
        if is_faulty and chance.random() < 0.7 and (fault := plant(chance, sandbox)):
            ends[fault] = today() + chance.choice([1, 2, 4, 12]) * DAY
        deliver_badly(chance, weeks) if is_faulty and chance.random() < 0.3 else weeks.deliver()
        statuses = weeks.sync()
        assert weeks.wrong(statuses) == [], [(fault.route, fault.account, kinds[fault.edit]) for fault in ends]
        troubled |= {status.state for status in statuses.values() if status.state.needs_attention}
        weeks.next_day()

    assert {"held", "doubtful"} <= troubled
    # AppsFlyer serves only the days of its newest delivery.
    served = {key: status for key, status in statuses.items() if key[2] or key[1] >= ago(7)}
    stuck = {key: each for key, each in served.items() if key[1] <= ago(4) and not each.state.complete}
    assert [(key, each.reason) for key, each in stuck.items() if not weeks.holds_the_truth(key, each)] == []


@pytest.mark.parametrize(
    ("seed", "days", "accounts"),
    [(0, 12, {}), soak(0, 365, {"networks": 5, "profiles": 12, "apps": 3})],
)
def test_honest_changes_need_no_person(site, clock, seed, days, accounts):
    """A day that is still not complete after a week needs a person, who then accepts it."""
    weeks, in_time, people, alerted = Weeks(site, clock), [], [], set()
    for _ in range(days):
        weeks.deliver()
        statuses = weeks.sync()
        alerted |= {key for key, status in statuses.items() if status.state.needs_attention}
        in_time += [status.state.complete for key, status in statuses.items() if key[1] == ago(3)]
        if stuck := [
            (key, each.reason) for key, each in statuses.items() if key[1] <= ago(7) and not each.state.complete
        ]:
            people.append(stuck)
            site.fetch(days=sorted({key[1] for key, _ in stuck}), accept_empty=True, accept_figures=True)
        weeks.next_day()

    share = sum(in_time) / len(in_time)
    print(
        f"{len(people)} needed a person, {share:.2%} of {len(in_time)} complete in time, {len(alerted)} doubted a while"
    )
    assert len(people) <= days // 180, people
    assert share >= 0.99
