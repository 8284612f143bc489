"""Answers that are valid and wrong: each ends right, or not complete."""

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


WRONG = {
    "a tenth": lambda rows: rows[::10],
    "twice": lambda rows: rows * 2,
    "tenfold": scaled(10),
    "a third less": scaled(0.66),
}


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


@pytest.mark.parametrize("edit", [WRONG["twice"], scaled(10), scaled(0.1)], ids=["twice", "tenfold", "a tenth"])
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


def test_no_rows_yet_for_yesterday_is_partial_until_they_come(site, sandbox, clock, table):
    clock.shift(2 * DAY)
    sandbox.inject(table, edit=without(ago(1), ago(0)))
    site.fetch()
    assert (unsettled(site, table), site.days_in(table, State.PARTIAL)) == ({}, [ago(1), ago(0)])

    sandbox.faults.clear()
    clock.shift(DAY)
    site.fetch()
    assert (unsettled(site, table), site.days_in(table, State.PARTIAL)) == ({}, [ago(0)])


def test_a_pause_waits_for_one_day_and_never_needs_attention(site, world, clock, table):
    for account in (world.networks[0].code, world.profiles[0].id):
        world.events.pause(account, ago(-1), days=5)
    site.change(**{"adx": {"lookback_days": 1}} if table == ADX else {})
    waiting = []
    for _ in range(8):
        clock.shift(DAY)
        site.fetch()
        assert unsettled(site, table) == {}
        waiting.append(len(site.days_in(table, State.PARTIAL)) - 1)

    assert waiting == [0, 1, 0, 0, 0, 0, 0, 0]
    assert rebuilt(site, table)


@pytest.mark.parametrize("first", [61, 62, 63])
def test_a_profile_that_starts_spending_at_the_cut_between_two_requests_is_complete_at_once(site, world, first):
    world.events.launch(world.profiles[0].id, ago(87 - first))
    site.configure(days=87, amazon=ONE_REPORT).fetch()

    assert site.days_in(SP, State.STORED) == between(ago(87), ago(1))
    assert rebuilt(site, SP)


def test_a_request_that_comes_back_empty_in_a_backfill_is_not_believed(site, sandbox):
    sandbox.inject(SP, edit=lambda rows: [] if any(row["date"] == str(ago(40)) for row in rows) else rows)
    site.configure(days=87, amazon=ONE_REPORT).fetch()
    assert ago(40) not in site.days_in(SP, State.STORED)


def test_an_honest_ramp_up_replaces_the_mornings_partial_answer(site, world, clock):
    series = {ago(back): (30, 40) for back in range(1, 9)} | {ago(0): (27.86, 40)}
    world.events.play(world.profiles[0].id, series)
    site.configure(days=8, amazon=ONE_REPORT).fetch()
    series[day := ago(0)] = 1691.02, 1500
    clock.shift(3 * DAY)
    site.fetch()

    assert (float(money(site, SP, day)), unsettled(site, SP)) == (1691.02, {})


def test_falls_add_up(site, sandbox, table):
    good = money(site, table, ago(8))
    for factor, state in ((0.85, {}), (0.72, {ago(8): State.HELD})):
        sandbox.faults.clear()
        sandbox.inject(table, edit=scaled(factor))
        site.fetch(days=[ago(8)])
        assert unsettled(site, table) == state
        assert rebuilt(site, table)
    assert float(money(site, table, ago(8))) == pytest.approx(0.85 * float(good))


def a_hundredth_of_the_traffic(rows):
    return [
        {key: value // 100 if "IMPRESSIONS" in key else value for key, value in row.items()}
        for row in scaled(0.01)(rows)
    ]


@pytest.mark.parametrize("edit", [scaled(0.01), a_hundredth_of_the_traffic])
@pytest.mark.parametrize("totals", ["were a tenth low", "are switched on"])
def test_two_reports_that_go_wrong_together_do_not_vouch_for_each_other(site, sandbox, clock, totals, edit):
    sandbox.inject("adx.totals", edit=scaled(0.9))
    site.configure(days=3, adx={"check_totals": totals == "were a tenth low"}).fetch()
    day, good = ago(2), money(site, ADX, ago(2))
    sandbox.faults.clear()
    sandbox.inject("adx.*", edit=edit)
    site.change(adx={"check_totals": True})
    for _ in range(3):
        clock.shift(DAY)
        site.fetch("adx.totals")
        site.fetch(ADX)
        assert (money(site, ADX, day), unsettled(site, ADX)[day]) == (good, State.HELD)


def test_a_doubt_outlasts_a_re_read_that_has_nothing_to_compare_with(site, sandbox, clock):
    sandbox.inject(ADX, edit=scaled(0.85))
    site.configure("adx", days=3).fetch()
    for name in (ADX, "adx.totals", ADX):
        clock.shift(DAY)
        site.fetch(name, days=[day := site.settings["start_date"]])
        assert unsettled(site, ADX)[day] is State.DOUBTFUL
        assert rebuilt(site, ADX)


def test_a_price_doubt_is_not_ended_by_an_answer_that_is_wrong_another_way(site, sandbox, clock):
    site.configure(days=8, adx={"check_totals": False}).fetch()
    clock.shift(DAY)
    for edit, state in ((scaled(10), State.DOUBTFUL), (a_hundredth_of_the_traffic, State.HELD), (list, None)):
        sandbox.faults.clear()
        sandbox.inject(ADX, edit=edit)
        site.fetch(days=[ago(1)])
        assert unsettled(site, ADX).get(ago(1)) is state
    site.assert_true(ADX, [ago(1)])


@pytest.mark.parametrize("wrong", [SP, "amazon.sp_ad_groups"])
def test_a_re_read_that_fails_the_tie_out_is_held_whichever_report_comes_first(site, sandbox, clock, wrong):
    site.configure(days=5, amazon={"reports": ["sp_campaigns", "sp_ad_groups"], "snapshots": []}).fetch()
    day, good = ago(5), money(site, wrong, ago(5))
    sandbox.inject(wrong, edit=scaled(0.85))
    clock.shift(DAY)
    site.fetch(days=[day])

    assert (money(site, wrong, day), unsettled(site, wrong)[day]) == (good, State.HELD)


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
    clock.shift(3 * DAY)
    site.fetch(days=(days := [ago(5), ago(4)]))
    assert site.days_in(ADX, State.DOUBTFUL) == days

    site.fetch(days=days, accept_empty=True)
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
    sandbox.inject(ADX, edit=scaled(0.85))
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
