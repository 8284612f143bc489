"""How often the rules cry wolf on real money, and how many faults they catch. `pytest -s` prints the figures."""

import re
import shlex
from collections import Counter
from datetime import UTC, datetime, time
from decimal import Decimal

import pytest

from ad_assets.days import DAY, between, spans, today
from ad_assets.sandbox import World
from ad_assets.sandbox.world import MEDIA_SOURCES
from ad_assets_tests.faults.rounds import soak
from ad_assets_tests.real_spend.series import a_year, all_series
from ad_assets_tests.real_spend.vendor import Vendor
from ad_assets_tests.site import ago

MOST_MORNINGS, MOST_CASES = 10, 4
BACKFILL_DAYS, HISTORY_DAYS = 88, 28
FIRST = datetime(2027, 1, 13, 15, tzinfo=UTC)  # All of the sandbox's zones have closed the day before.


@pytest.fixture
def moment():
    return FIRST


def in_parts(items, size=2000):
    return (items[start : start + size] for start in range(0, len(items), size))


@pytest.mark.parametrize("step", [97, soak(1)])
def test_a_first_backfill_from_any_day_is_complete_after_one_sync(tmp_path, step):
    padding = [(0, 0)] * (BACKFILL_DAYS - 1)  # So the backfill may also begin before the account does.
    padded = [padding + series for series in all_series().values()]
    stretches = [each[n : n + BACKFILL_DAYS] for each in padded for n in range(0, len(each) - BACKFILL_DAYS + 1)]
    stretches, cases, waiting = stretches[::step], 0, 0
    for number, part in enumerate(in_parts(stretches)):
        (vendor := Vendor(tmp_path / str(number), part)).sync()
        # Yesterday may be empty, and cannot be confirmed yet.
        statuses = vendor.statuses(between(ago(BACKFILL_DAYS), ago(2)))
        cases += len({each.account for each in statuses if each.state.needs_attention})
        waiting += sum(not each.state.complete and not each.state.needs_attention for each in statuses)

    print(f"{cases} of {len(stretches)} backfills need a person: {a_year(cases, stretches):.1f} a year")
    assert waiting == 0
    assert cases <= 1 if step > 1 else a_year(cases, stretches) <= MOST_CASES


FAULTS = {
    "tenfold, on a first read": (None, 10, 1, 0.9),
    "a tenth, on a first read": (None, 0.1, 1, 0.9),
    "tenfold, on the second day": (1, 10, 1, 0.9),
    "a tenth, on the second day": (1, 0.1, 1, 0.95),
    "a third of the rows lost, on the second day": (1, 2 / 3, 2 / 3, 0.95),
    "doubled, after the third day": (3, 2, 2, 0.95),
}
"""The age at which the day was read soundly, the factors of its money and clicks, and the share to be caught."""


@pytest.mark.parametrize("step", [23, soak(1)])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_a_day_of_over_fifty_dollars_is_not_complete(tmp_path, clock, fault, step):
    sound_at, money, clicks, least = FAULTS[fault]
    padded = [[(0, 0)] * HISTORY_DAYS + series for series in all_series().values()]
    stretches = [each[n - HISTORY_DAYS : n + 1] for each in padded for n in range(len(each)) if each[n][0] > 50][::step]
    caught = 0
    for number, part in enumerate(in_parts(stretches)):
        clock.move_to(FIRST)
        vendor, day = Vendor(tmp_path / str(number), part), ago(1)
        if sound_at:
            clock.shift((sound_at - 1) * DAY)
            vendor.sync(between(day - HISTORY_DAYS * DAY, day))
            clock.shift(DAY)
        for days in vendor.figures.values():
            days[day] = round(days[day][0] * money, 2), round(days[day][1] * clicks)
        vendor.sync([day] if sound_at else None)
        caught += sum(not each.state.complete for each in vendor.statuses([day]))

    print(f"{fault}: {caught / len(stretches):.1%} of {len(stretches)} are not complete")
    assert caught >= least * len(stretches)


class Company:
    """Plays the series as one source's accounts, from the sandbox's first day on."""

    def __init__(self, site, source, stretches):
        self.site, self._source, world = site, source, site.sandbox.world
        if source == "amazon":
            site.sandbox.behaviour.v3_last_day = today() + 1000 * DAY
            accounts = [world.add_profile("US", products=("SPONSORED_PRODUCTS",)).id for _ in stretches]
            section = {"reports": ["sp_campaigns"], "snapshots": [], "api": "v3", "poll_seconds": 0.002}
            self.table, self._key = "amazon.sp_campaigns", "profile_id"
        else:
            for app in world.apps:
                app.currency, app.time_zone = "USD", "UTC"
            accounts, section = [f"{app.id}/{network}" for app in world.apps for network in MEDIA_SOURCES], {}
            self.table, self._key = "appsflyer.cost_channel", "app_id || '/' || media_source"
        site.configure(days=0, **{source: section})
        played = dict.fromkeys(accounts, ()) | dict(zip(accounts, stretches, strict=False))
        self.truth = {name: {ago(-n): each for n, each in enumerate(days)} for name, days in played.items()}
        for name, days in self.truth.items():
            world.events.play(name, days)

    def sync(self):
        """Returns the days that need attention, by account."""
        if self._source == "appsflyer":
            self.site.sandbox.deliver(today(), 3, reports=["cost_channel", "cost_summary"])
        self.site.fetch()
        troubled = {}
        for (day, account), status in self.site.statuses(self.table).items():
            if status.state.needs_attention:
                troubled.setdefault(account, []).append(day)
        return troubled

    def accept(self):
        for command in re.findall(r"ad-assets (sync .*--accept-.*)", self.site.cli("status", self._source).stdout):
            self.site.cli(*shlex.split(command))

    def stored(self, last):
        query = (
            f"SELECT {self._key} AS key, date, sum(cost) AS cost FROM {self.table} WHERE date <= '{last}' GROUP BY ALL"
        )
        return {(row["key"], row["date"]): row["cost"] for row in self.site.sql(query) if row["cost"]}


@pytest.fixture
def world():
    size = {"campaigns": 1, "ad_groups": 1, "targets": 1, "search_terms": 1, "geos": 2}
    return World(networks=0, profiles=0, logins=1, apps=-(-len(all_series()) // len(MEDIA_SOURCES)), **size)


@pytest.mark.parametrize("source", ["amazon", "appsflyer"])
@pytest.mark.parametrize("days", [2, soak(None)])
def test_synced_daily_real_money_seldom_needs_a_person_and_never_goes_stale(site, clock, source, days):
    """The person gives a trouble one more morning to heal, and then runs the command that `status` gives."""
    stretches = [series[:days] for series in all_series().values()]
    company, length = Company(site, source, stretches), max(map(len, stretches))
    counts, notices, waiting = Counter(), set(), {}
    for _ in range(length + 7):
        troubled = company.sync()
        counts["mornings"] += len(troubled)
        if stuck := [account for account in troubled if set(troubled[account]) & set(waiting.get(account, ()))]:
            counts["cases"] += sum(len(spans(troubled[account])) for account in stuck)
            company.accept()
        waiting = troubled
        notices |= {notice.key for notice in site.project.notices()}
        clock.move_to(datetime.combine(today() + DAY, time(FIRST.hour), UTC))

    yearly = {name: round(a_year(count, stretches), 1) for name, count in {**counts, "notices": len(notices)}.items()}
    print(f"{source}: {dict(counts)} and {len(notices)} notices. In a year of 60 accounts: {yearly}")
    assert yearly["mornings"] <= MOST_MORNINGS and yearly.get("cases", 0) <= MOST_CASES
    last = FIRST.date() + (length - 1) * DAY
    assert company.stored(last) == {
        (name, str(day)): Decimal(str(amount))
        for name, series in company.truth.items()
        for day, (amount, _) in series.items()
        if amount
    }
    assert all(status.state.complete for (day, _), status in site.statuses(company.table).items() if day <= last)
