import os
import re
from datetime import timedelta

import pytest

from ad_assets_tests.site import NOON, ONE_REPORT, SOURCES, ago


@pytest.fixture(autouse=True)
def terminal_width(isolated_environment):
    os.environ["COLUMNS"] = "80"


def sync(site, **options):
    site.fetch(**options)
    site.fetch("ads")


def check(site, *names, status):
    """What it prints, as one line. It must fit a plain terminal, but for commands and paths to copy."""
    printed = site.cli("status", "--check", *names, status=status).stdout
    wrapped = [line for line in printed.splitlines() if not re.fullmatch(r" *(ad-assets .*|/\S+)", line)]
    assert max(map(len, wrapped)) <= 80, printed
    return " ".join(printed.split())


@pytest.mark.parametrize("hour", [0, 10, 19])
def test_a_good_sync_passes_at_every_hour_until_the_next_daily_one(site, sandbox, clock, hour):
    clock.move_to(NOON.replace(hour=hour, minute=30))
    sandbox.deliver_history(ago(3), ago(1))
    sync(site.configure(*SOURCES, days=3, amazon=ONE_REPORT | {"snapshots": ["campaigns"]}))
    for _ in range(7):
        assert "Nothing needs attention" in check(site, status=0)
        clock.shift(timedelta(hours=3, minutes=50))


def test_a_scheduler_that_has_stopped_fails_the_check_after_thirty_hours(site, clock):
    sync(site.configure("adx", days=2))
    clock.shift(timedelta(hours=29))
    check(site, status=0)
    clock.shift(timedelta(hours=2))
    assert "nothing has synced it for 31 hours" in check(site, status=1)
    sync(site)
    assert check(site, status=0).startswith("Fine:")


def test_before_the_first_sync_every_day_is_missing_and_only_check_fails(site):
    site.configure("adx", days=1).cli("status")
    assert "adx.revenue, adx.totals: 2027-01-12 to 2027-01-13" in check(site, status=1)


def test_an_outage_shows_its_days_until_a_sync_heals_it(site, clock):
    sync(site.configure("adx", days=2))
    assert "adx.revenue ##+ 3" in check(site, status=0)
    clock.shift(timedelta(days=4))
    printed = check(site, status=1)
    assert "adx.revenue rrroo:: 3" in printed
    assert "running. adx.revenue, adx.totals: 2027-01-14 to 2027-01-15" in printed
    sync(site)
    assert "adx.revenue ######+ 7" in check(site, status=0)


def test_days_that_missed_their_reread_fail_though_none_is_missing(site, clock):
    sync(site.configure("adx", days=2))
    clock.shift(timedelta(days=4))
    sync(site, days=[ago(back) for back in range(4, -1, -1)])
    printed = check(site, status=1)
    assert "adx.revenue rr####+" in printed
    assert "Missing" not in printed


def test_a_feed_that_has_stopped_fails_however_often_it_is_synced(site, sandbox, clock):
    sandbox.deliver(ago(0))
    sync(site.configure("appsflyer", days=2))
    clock.shift(timedelta(days=3))
    sync(site)
    assert "still sends them. 4 appsflyer cost tables: 2027-01-14" in check(site, status=1)
    sandbox.deliver(ago(0))
    sync(site)
    check(site, status=0)


def test_a_feed_that_never_began_or_cannot_be_read_fails(site):
    sync(site.configure("appsflyer", days=2))
    assert "appsflyer.cost_channel ?.." in check(site, "appsflyer", status=1)
    site.change(appsflyer={"source": "nowhere"})
    assert "does not exist" in check(site, status=1)


def test_held_failed_and_outdated_days_are_told_apart(site, sandbox, world):
    sync(site.configure("adx", days=3))
    sandbox.behaviour.empty_networks.add(world.networks[0].code)
    sync(site, days=[ago(3)])
    sandbox.behaviour.unknown_networks.add(world.networks[1].code)
    sync(site, days=[ago(2)], fails=True)
    printed = check(site, status=1)
    assert "adx.revenue HX#+" in printed
    assert (
        f"adx.revenue adx.totals --from {ago(3)} --to {ago(2)} --account {world.networks[0].code} --accept-empty"
        in printed
    )
    assert "does not know the service account" in printed
    assert "adx.revenue HX~~" in check(site.change(adx={"time_zone": "AD_EXCHANGE"}), status=1)


def test_missing_days_near_the_end_of_retention_are_about_to_expire(site):
    site.configure(days=62, amazon={"reports": ["sb_campaigns"], "snapshots": [], "api": "v3"})
    site.fetch("amazon.profiles")
    assert f"now. amazon.sb_campaigns: {ago(60)} to {ago(53)}" in check(site, status=1)


def test_many_tables_share_lines_unless_they_are_named(site, sandbox):
    sandbox.deliver_history(ago(1), ago(0))
    site.configure(*SOURCES, days=40, amazon={"reports": ["all"]}).fetch("amazon.profiles")
    printed = check(site, status=1)
    assert "4 amazon snapshot tables: 2027-01-13" in printed
    assert "amazon.portfolios o current state" in printed
    assert "amazon.portfolios: current state" in printed
    assert len(site.cli("status").stdout.splitlines()) <= 30
    assert "amazon.sd_ad_groups_matched_targets ooo" in check(site, "amazon", status=1)


def test_a_few_tables_that_stand_alike_are_named(site):
    site.configure(days=2, amazon={"reports": ["sp_campaigns", "sp_targeting"], "snapshots": []})
    printed = check(site, status=1)
    assert "amazon.sp_campaigns ooo 0 amazon.sp_targeting ooo 0" in printed
    assert "amazon.sp_campaigns, amazon.sp_targeting: 2027-01-11 to 2027-01-13" in printed
