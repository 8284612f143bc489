"""Weeks go by with nobody watching."""

import pytest

from ad_assets.days import DAY, between, today
from ad_assets.sandbox import World
from ad_assets_tests.orchestration.deployment import START, Deployment, at, failures
from ad_assets_tests.site import ONE_REPORT, RESTATED_AT_WILL


def live(dagster, clock, days, outage, newcomer_on, **delivery):
    """In the outage the vendors refuse every call. AppsFlyer's deliveries of those days come after it."""
    sandbox, undelivered = dagster.site.sandbox, []
    for number in range(days):
        # The vendors' days have all begun by then, and none has ended.
        clock.move_to(at(START + number * DAY, 13))
        sandbox.faults.clear()
        undelivered.append(today())
        if number == newcomer_on:
            sandbox.world.add_profile("CA")
        if number in outage:
            sandbox.inject("a[dm]*", status=403)
        while undelivered and number not in outage:
            sandbox.deliver(undelivered.pop(), **delivery)
        assert bool(failures(dagster.tick_all())) == (number in outage), number


def assert_settled_and_true(dagster, names):
    dagster.tick_all()
    assert not dagster.tick_all()
    site = dagster.site
    for name in names:
        table = site.project.table(name)
        if table.source != "ads":
            history = table.partitioned and not name.endswith("_snapshot")
            site.assert_true(name, between(site.settings["start_date"], today()) if history else [today()])
        if table.partitioned and not name.endswith("_snapshot"):
            assert list(dagster.days(name)) == ["green"], name
    assert site.value("SELECT count(*) FROM ads.restatements")


@pytest.mark.soak
def test_a_short_outage_and_a_new_profile_end_in_the_vendors_figures(site, clock):
    dagster = Deployment(site.configure("adx", "appsflyer", amazon=ONE_REPORT, days=0))
    live(dagster, clock, days=3, outage=[1], newcomer_on=1, reports=["cost_channel"])
    assert_settled_and_true(dagster, ["adx.revenue", "appsflyer.cost_channel", "amazon.sp_campaigns", "ads.daily"])


@pytest.mark.soak
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("world", [World()])
def test_forty_days_with_an_outage_and_a_new_profile_end_in_the_vendors_figures(site, clock):
    """In forty days some figures really fall by over a fifth. By default those would be held for a person."""
    dagster = Deployment(site.configure("adx", "appsflyer", "amazon", days=0, checks=RESTATED_AT_WILL))
    live(dagster, clock, days=40, outage=range(12, 17), newcomer_on=25)
    on = [table.name for group in site.project.groups.values() for table in group.tables if not table.sql]
    empty = [f"amazon.{name}_campaigns" for name in ("sb_legacy", "st", "dsp")]  # this world has no such money
    assert_settled_and_true(dagster, [name for name in on if name not in ("amazon.profiles", *empty)])
    listed = {row["profile_id"] for row in site.sql("FROM amazon.profiles")}
    assert listed == {profile.id for profile in site.sandbox.world.profiles}
