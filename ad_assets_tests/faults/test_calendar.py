"""Days of 23 and 25 hours, and midnights in the middle of a run."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from ad_assets.days import DAY, today
from ad_assets_tests.faults.rounds import soak
from ad_assets_tests.servers import wait_until

MINUTES = timedelta(minutes=10)


@pytest.mark.parametrize(
    ("name", "zone", "day"),
    [
        ("adx.revenue", "America/New_York", date(2026, 11, 1)),
        ("amazon.sp_campaigns", "Europe/Paris", date(2027, 3, 28)),
        soak("adx.revenue", "Europe/Berlin", date(2027, 3, 28)),
        soak("amazon.sp_campaigns", "America/Los_Angeles", date(2026, 11, 1)),
    ],
)
def test_a_day_on_which_clocks_change_is_partial_until_its_own_midnight(scene, name, zone, day):
    scene.clock.move_to(datetime.combine(day - DAY, datetime.min.time(), UTC) + DAY / 2)
    site, world = scene.begin(name.partition(".")[0]).site, scene.sandbox.world
    accounts = {n.time_zone: n.code for n in world.networks} | {p.time_zone: p.id for p in world.profiles}
    midnight = datetime.combine(day + DAY, datetime.min.time(), ZoneInfo(zone)).astimezone(UTC)
    for moment, state in ((midnight - MINUTES, "partial"), (midnight + MINUTES, "stored")):
        scene.clock.move_to(moment)
        site.fetch(name, days=[day])
        assert site.states(name)[day, accounts[zone]] == state
    scene.clock.move_to(datetime.combine(day + DAY, datetime.min.time(), UTC) + DAY / 2)
    site.fetch()
    scene.assert_true()


@pytest.mark.parametrize("route", [soak("amazon.exports.status"), soak("adx.runs.get"), soak("amazon.v3.status")])
def test_utc_midnight_while_a_report_is_made_fails_nothing(scene, route):
    scene.begin(route.partition(".")[0])
    midnight = datetime.combine(today() + DAY, datetime.min.time(), UTC)
    scene.clock.move_to(midnight - MINUTES)
    scene.sandbox.behaviour.report_seconds = 3600
    scene.sandbox.requests.clear()

    def pass_midnight():
        wait_until(lambda: len(scene.sandbox.calls(route)) > 4, 200)
        scene.clock.move_to(midnight + MINUTES)
        scene.sandbox.behaviour.report_seconds = 0
        scene.sandbox.finish_jobs()

    with ThreadPoolExecutor(1) as pool:
        passing = pool.submit(pass_midnight)
        scene.sync()
        passing.result()
    scene.clock.move_to(midnight + DAY / 2)
    scene.sync()
    scene.assert_true()


@pytest.mark.parametrize("route", ["adx.rows", "amazon.v3.download"])
def test_a_report_left_by_yesterdays_run_does_not_pass_for_todays(scene, route):
    source = route.partition(".")[0]
    scene.begin(source, **{source: {"poll_seconds": 0.002}})
    scene.clock.shift(timedelta(hours=8))
    scene.sandbox.inject(route, status=500)
    scene.site.fetch(fails=True)
    scene.clock.shift(timedelta(hours=-8))
    scene.next_day().sandbox.faults.clear()
    scene.site.fetch()
    scene.assert_true()
