"""Answers that are valid and wrong: each ends right, or not complete."""

import shlex
import shutil
from datetime import timedelta

import pytest

from ad_assets.days import DAY, between
from ad_assets.engine.states import State
from ad_assets.sandbox import World
from ad_assets_tests.site import ONE_REPORT, ago

ADX, SP = "adx.revenue", "amazon.sp_campaigns"


def scaled(factor):
    money = ("cost", "AD_EXCHANGE_REVENUE")
    return lambda rows: [row | {name: row[name] * factor for name in money if name in row} for row in rows]


def without(*days):
    spellings = {text for day in days for text in (str(day), f"{day:%Y%m%d}")}
    return lambda rows: [row for row in rows if str(row.get("date") or row["DATE"]) not in spellings]


WRONG = {"a tenth": lambda rows: rows[::10], "twice": lambda rows: rows * 2, "a hundredfold": scaled(100)}


@pytest.fixture
def world():
    return World(networks=1, profiles=1, logins=1, campaigns=5)


@pytest.fixture(params=[ADX, SP])
def table(request, site):
    """Without a witness, and with a steady week stored."""
    section = {"adx": {"check_totals": False}} if request.param == ADX else {"amazon": ONE_REPORT}
    site.configure(days=8, **section).fetch()
    return request.param


def unsettled(site, name):
    """The days that need attention."""
    return {day: state for (day, _), state in site.states(name).items() if state.needs_attention}


def money(site, name, day):
    return site.value(f"SELECT sum({site.project.table(name).money}) FROM {name} WHERE date = '{day}'")


def rebuilt(site, name):
    """The states and rows must come back from the archive alone."""
    before = site.states(name), site.sql(f"FROM {name} ORDER BY ALL")
    for folder in (site.lake / "tables", site.lake / "state"):
        shutil.rmtree(folder, ignore_errors=True)
    project = site.project
    source = project.groups[name.partition(".")[0]]
    with project.run(source) as run:
        project.rebuild(run, source.tables, ago(1000), ago(0))
    return (site.states(name), site.sql(f"FROM {name} ORDER BY ALL")) == before


@pytest.mark.parametrize("edit", WRONG.values(), ids=WRONG)
def test_an_implausible_answer_is_held_also_after_a_rebuild_and_a_sound_one_heals_it(site, sandbox, clock, table, edit):
    good = money(site, table, ago(3))
    sandbox.inject(table, edit=edit)
    site.fetch(days=[ago(3)])

    assert (money(site, table, ago(3)), unsettled(site, table)) == (good, {ago(3): State.HELD})
    (reason,) = [status.reason for status in site.statuses(table).values() if status.reason]
    assert f"{good:,.2f}" in reason
    assert rebuilt(site, table)

    sandbox.faults.clear()
    clock.shift(DAY)
    site.fetch()
    assert unsettled(site, table) == {}
    site.assert_true(table)


def test_the_command_that_status_gives_accepts_the_figures_for_good(site, sandbox, clock, table):
    day, good = ago(3), money(site, table, ago(3))
    sandbox.inject(table, edit=lambda rows: [scaled(100)([row])[0] if not without(day)([row]) else row for row in rows])
    site.fetch(days=[day])
    (command,) = [line for line in site.cli("status").stdout.splitlines() if "--accept-figures" in line]

    site.cli(*shlex.split(command)[1:])
    assert money(site, table, day) == pytest.approx(good * 100)
    clock.shift(DAY)
    site.fetch()
    assert unsettled(site, table) == {}
    assert rebuilt(site, table)


def test_accepting_figures_needs_a_name_and_days(site):
    site.configure("adx")
    assert "needs a source or table, and days" in site.cli("sync", "adx", "--accept-figures", status=2).stderr


@pytest.mark.parametrize("edit", [WRONG["twice"], WRONG["a hundredfold"]], ids=["twice", "a hundredfold"])
def test_a_wrong_first_answer_is_doubtful_and_does_not_hold_back_the_sound_one(site, sandbox, clock, table, edit):
    clock.shift(3 * DAY)
    sandbox.inject(table, edit=edit)
    site.fetch()
    assert [unsettled(site, table)[ago(back)] for back in (1, 2)] == [State.DOUBTFUL] * 2

    sandbox.faults.clear()
    clock.shift(DAY)
    site.fetch()
    assert unsettled(site, table) == {}
    site.assert_true(table)


def test_no_rows_yet_for_yesterday_is_doubtful_until_they_come(site, sandbox, clock, table):
    clock.shift(2 * DAY)
    sandbox.inject(table, edit=without(ago(1), ago(0)))
    site.fetch()
    assert unsettled(site, table) == {ago(1): State.DOUBTFUL}

    sandbox.faults.clear()
    clock.shift(DAY)
    site.fetch()
    assert unsettled(site, table) == {}


def test_a_pause_clears_by_itself(site, world, clock, table):
    for account in (world.networks[0].code, world.profiles[0].id):
        world.events.pause(account, ago(-1), days=30)
    site.change(**{"adx": {"lookback_days": 1}} if table == ADX else {})
    doubted = []
    for _ in range(8):
        clock.shift(DAY)
        site.fetch()
        doubted.append(len(unsettled(site, table)))

    assert doubted == [0, 1, 1, 1, 1, 0, 0, 0]
    assert rebuilt(site, table)


def test_lapsed_rights_are_doubtful_for_as_long_as_they_last_and_heal_unasked(site, sandbox, world, clock):
    site.configure("adx", days=8).fetch()
    first = ago(-1)
    sandbox.behaviour.empty_networks.add(world.networks[0].code)
    for _ in range(4):
        clock.shift(3 * DAY)
        site.fetch()
    assert site.days_in(ADX, State.DOUBTFUL) == between(first, ago(1))
    assert rebuilt(site, ADX)

    sandbox.behaviour.empty_networks.clear()
    clock.shift(DAY)
    site.fetch()
    assert unsettled(site, ADX) == {}
    site.assert_true(ADX)


def test_accept_empty_settles_doubtful_empty_days(site, sandbox, world, clock):
    site.configure("adx", days=8).fetch()
    clock.shift(3 * DAY)
    sandbox.inject("adx.*", edit=lambda rows: [])
    site.fetch(days=[ago(2), ago(1)])
    assert site.days_in(ADX, State.DOUBTFUL) == [ago(2), ago(1)]

    site.fetch(days=[ago(2), ago(1)], accept_empty=True)
    assert site.days_in(ADX, State.DOUBTFUL) == []
    assert rebuilt(site, ADX)


@pytest.mark.parametrize(
    ("name", "section"),
    [(ADX, {"adx": {}}), (SP, {"amazon": {"reports": ["sp_campaigns", "sp_ad_groups"], "snapshots": []}})],
)
def test_a_first_answer_that_disagrees_with_the_vendors_total_is_doubtful(site, sandbox, clock, name, section):
    sandbox.inject(name, edit=scaled(0.8))
    site.configure(days=3, **section).fetch()
    assert unsettled(site, name) == dict.fromkeys([ago(3), ago(2), ago(1)], State.DOUBTFUL)

    sandbox.faults.clear()
    clock.shift(DAY)
    site.fetch()
    assert unsettled(site, name) == {}


def test_one_wrong_witness_among_several_and_a_late_one_block_nothing(site, sandbox, clock):
    reports = ["sp_campaigns", "sp_ad_groups", "sp_placements"]
    sandbox.inject("amazon.sp_ad_groups", edit=scaled(0.8))
    site.configure(days=2, amazon={"reports": reports, "snapshots": []}).fetch()
    assert (unsettled(site, SP), len(unsettled(site, "amazon.sp_ad_groups"))) == ({}, 2)

    clock.shift(timedelta(hours=13))
    sandbox.inject(SP, edit=scaled(1.2))
    site.fetch(SP, days=[ago(3)])
    assert unsettled(site, SP) == {}


def test_small_amounts_are_exempt_in_any_currency(site, sandbox, world):
    world.networks[0].currency = "JPY"
    world.events.tiny(world.networks[0].code)
    sandbox.inject("adx.*", edit=scaled(0.05))
    site.configure("adx", days=8).fetch()
    assert max(money(site, ADX, day) or 0 for day in site.past_days) > 20
    sandbox.inject(ADX, edit=scaled(0.1))
    site.fetch(days=site.past_days)

    assert unsettled(site, ADX) == {}


def test_thresholds_are_settings(site, sandbox):
    site.configure(days=3, adx={"check_totals": False}, checks={"largest_fall": 0.1}).fetch()
    sandbox.inject(ADX, edit=scaled(0.8))
    site.fetch(days=[ago(2)])

    assert unsettled(site, ADX) == {ago(2): State.HELD}


def test_money_in_micros_is_doubtful_from_the_first_day(site, sandbox):
    sandbox.inject("adx.*", edit=scaled(10**6))
    site.configure("adx", days=1).fetch()

    assert "as if in micros" in site.statuses(ADX)[ago(1), sandbox.world.networks[0].code].reason


def test_a_refusal_ends_with_the_first_answer_and_hides_no_later_failure(site, sandbox, world, clock):
    profile, brands = world.profiles[0], "amazon.sb_campaigns"
    world.revoke(profile, "SPONSORED_BRANDS")
    profile.campaigns = [each for each in profile.campaigns if each.product != "SPONSORED_BRANDS"]
    site.configure(days=60, amazon={"reports": ["sb_campaigns"], "snapshots": [], "api": "v3"}).fetch()
    assert set(site.states(brands).values()) == {State.UNAVAILABLE}

    world.grant(profile, "SPONSORED_BRANDS")
    clock.shift(2 * DAY)
    site.fetch()
    clock.shift(2 * DAY)
    sandbox.inject("amazon.v3.create", effect="fail")
    site.fetch(fails=True)
    assert site.states(brands)[ago(1), profile.id] is State.FAILED


def test_a_profile_that_is_no_longer_listed_is_lost_until_it_is_switched_off(site, world, clock):
    gone = world.add_profile("US")
    site.configure(days=3, amazon=ONE_REPORT).fetch()
    world.remove_profile(gone.id)
    clock.shift(2 * DAY)
    site.fetch()

    def states():
        return [site.states(SP)[ago(back), gone.id] for back in (3, 2, 1)]

    assert states() == [State.STORED, State.LOST, State.LOST]
    assert gone.id in site.cli("status", "--check", "amazon", status=1).stdout
    site.change(amazon={"profiles": {gone.id: {"enabled": False}}})
    assert states() == [State.STORED, State.ENDED, State.ENDED]


def test_a_day_ends_by_the_vendors_clock(site, sandbox, world, clock, table):
    account = world.networks[0].code if table == ADX else world.profiles[0].id
    day = ago(0)
    clock.shift(timedelta(hours=15))  # 03:00 UTC, still that day in America
    clock.shift(timedelta(hours=9))
    with sandbox.clock_behind(timedelta(hours=9)):
        site.fetch()
    clock.shift(timedelta(hours=-9))
    assert site.states(table)[day, account] is State.PARTIAL

    clock.shift(timedelta(hours=8, minutes=30))
    site.fetch()
    assert site.states(table)[day, account] is State.STORED
    site.assert_true(table, [day])


def test_a_doubt_outlasts_a_newer_total_and_the_fall_that_cures_it_is_not_held(site, sandbox, clock):
    sandbox.inject(ADX, edit=scaled(10))
    site.configure("adx", days=3).fetch()
    sandbox.faults.clear()
    clock.shift(DAY)
    site.fetch("adx.totals")
    assert unsettled(site, ADX) == dict.fromkeys(between(ago(4), ago(2)), State.DOUBTFUL)
    site.fetch(ADX)

    assert unsettled(site, ADX) == {}
    site.assert_true(ADX)
