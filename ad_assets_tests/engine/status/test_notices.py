"""Unusual days are told once, and block nothing."""

import pytest

from ad_assets.days import DAY
from ad_assets.sandbox import WEBHOOK_VARIABLE, World
from ad_assets_tests.orchestration.deployment import Deployment, times
from ad_assets_tests.site import ONE_REPORT, ago

ALERTS = {"webhook": f"env:{WEBHOOK_VARIABLE}"}


@pytest.fixture
def world():
    return World(networks=1, profiles=1, logins=1)


def told(site):
    return [line for message in site.sandbox.messages for line in message["text"].splitlines() if line]


@pytest.mark.parametrize(
    ("figures", "remark"), [((50, 50), "or more."), ((0, 0), "It has stopped."), ((5500, 5000), "no day of the four")]
)
def test_an_unusual_day_is_one_line_once_and_stays_complete(site, world, clock, figures, remark):
    day = ago(3)
    world.events.play(world.networks[0].code, {ago(back): (1000, 1000) for back in range(-9, 11)} | {day: figures})
    site.configure("adx", days=10, alerts=ALERTS).cli("sync")
    clock.shift(DAY)
    site.cli("sync")

    (line,) = told(site)
    assert f"Notice: adx.revenue, account {world.networks[0].code}, {day}." in line and remark in line
    assert "Notice:" in site.cli("status", "--check").stdout
    assert site.value(f"SELECT complete FROM ads.daily WHERE date = '{day}'")
    assert "Notice:" not in site.change(alerts={"notices": False}).cli("status").stdout


def test_idle_weekends_and_old_days_are_no_news(site, world):
    world.events.idle_weekends(world.networks[0].code)
    world.events.sale(world.profiles[0].id, ago(12), 50)
    site.configure("adx", amazon=ONE_REPORT, days=30).fetch()
    assert site.project.notices() == []


@pytest.mark.soak
def test_a_change_in_a_closed_month_is_told_once(site, sandbox, world):
    day, profile = ago(14), world.profiles[0].id
    site.configure(amazon=ONE_REPORT, days=43, alerts=ALERTS).cli("sync")
    site.cli("close", "2026-12", "--output", site.folder / "close.xlsx")
    assert site.project.notices() == []
    sandbox.inject("amazon.sp_campaigns", edit=times(1.1, day))
    for _ in range(2):
        site.cli("sync", "amazon.sp_campaigns", "--from", day, "--to", day)

    (line,) = told(site)
    change = sandbox.truth("amazon.sp_campaigns", day)[profile].sums["cost"] / 10
    assert f"2026-12 has changed since its close: spend +{change:,.2f} USD" in line


def test_the_tie_out_has_no_result_where_it_had_nothing_to_compare(site, clock):
    dagster = Deployment(site.configure("adx", days=2))
    assert "matches_summary has nothing to compare" in dagster.log(dagster.materialize(["adx.revenue"], ago(2)))
    assert "succeeded" not in dagster.checks("adx.revenue", "matches_summary")
    site.cli("sync")
    assert dagster.checks("adx.revenue", "matches_summary") == {"succeeded": [ago(2), ago(1)]}
    assert dagster.cause("adx.revenue", "matches_summary", ago(2)) == "1 of 1 accounts"
