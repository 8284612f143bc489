"""Reporting v1 under its real limits, on a simulated clock."""

from collections import Counter
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ad_assets.days import DAY, between, now
from ad_assets.engine.events import WorkItem
from ad_assets.engine.policy import FetchPolicy
from ad_assets.engine.states import State
from ad_assets.sandbox import Quota, World
from ad_assets.sources.amazon.catalogue import report_types
from ad_assets.sources.amazon.reports.v1.budget import Priority, batches
from ad_assets_tests.site import MAIN_FIGURES, ONE_REPORT, ago
from ad_assets_tests.sources.amazon.simulated_time import skip_waits
from ad_assets_tests.sources.amazon.worlds import AFTER_SHUTDOWN, MONEY, add_rare_money, assert_console_totals

HOUR = timedelta(hours=1)
SEVEN_ZONES = ("US", "DE", "JP", "UK", "IN", "BR", "AU")
SMALL = {"campaigns": 1, "ad_groups": 1, "targets": 1, "search_terms": 1}
THREE_FAMILIES = {"reports": ["sb_ads", "sp_targeting", "sp_campaigns"], "snapshots": []}


@pytest.fixture
def moment():
    return AFTER_SHUTDOWN


@pytest.fixture
def world():
    return World(profiles=1, logins=1, **SMALL)


@pytest.fixture(autouse=True)
def real_limits(sandbox, clock, monkeypatch):
    skip_waits(monkeypatch, clock)
    sandbox.behaviour.report_seconds, sandbox.behaviour.v1_quota = 15 * 60, Quota(in_progress=2, per_day=100)


def configure(site, days=3, **amazon):
    return site.configure(amazon={"poll_seconds": 60} | amazon, days=days)


def ordered(sandbox):
    """The family and the last day of each report that Amazon has taken."""
    families = {"ad.id": "ads", "adGroupTarget.id": "targeting"}
    reports = (call.body["reports"][0] for call in sandbox.calls("amazon.v1.create", 207))
    return [
        (
            next((name for field, name in families.items() if field in report["query"]["fields"]), "campaigns"),
            date.fromisoformat(report["periods"][0]["datePeriod"]["endDate"]),
        )
        for report in reports
    ]


def in_zones(accounts, countries):
    world = World(networks=0, profiles=0, logins=1, **SMALL)
    for index in range(accounts):
        world.add_profile(countries[index % len(countries)])
    add_rare_money(world)
    return world


@pytest.mark.parametrize(
    ("world", "reports", "per_day", "days"),
    [
        pytest.param(in_zones(6, SEVEN_ZONES[:3]), [*MONEY, "sp_targeting"], 7, 2, id="small"),
        pytest.param(
            in_zones(60, SEVEN_ZONES),
            ["default"],
            100,
            7,
            id="sixty",
            marks=[pytest.mark.soak, pytest.mark.timeout(3600)],
        ),
    ],
)
@pytest.mark.soak
def test_hourly_syncs_bring_the_spend_within_four_hours_and_every_table_daily(
    site, sandbox, clock, reports, per_day, days
):
    sandbox.behaviour.v1_quota = Quota(in_progress=2, per_day=per_day)
    configure(site, reports=reports, snapshots=[], v1_reports_per_day=per_day)
    tables = [table for table in site.project.groups["amazon"].tables if table.short_name in report_types()]
    tables = [table for table in tables if table.short_name != "sb_legacy_campaigns"]
    profiles = [profile.id for profile in sandbox.world.profiles]

    def sync_hourly(until):
        while now() < until:
            site.fetch()
            clock.move_to(now().replace(minute=9, second=0) + HOUR)

    for day in between(ago(0), ago(1 - days)):
        last_midnight = datetime.combine(day + DAY, time(), ZoneInfo("America/Los_Angeles"))
        sync_hourly(last_midnight + 4 * HOUR)
        money_ledgers = {t: site.project.lake.ledgers(t, [day])[day] for t in tables if t.short_name in MONEY}
        for table, ledger in money_ledgers.items():
            assert ledger.keys() >= set(profiles) or table.short_name == "dsp_campaigns"
            assert not any(entry.partial for entry in ledger.values())
            assert max(entry.made_at for entry in ledger.values()) < last_midnight + 4 * HOUR, table.name
        sync_hourly(last_midnight + 23 * HOUR)
        for table in tables:
            assert {state for (on, _), state in site.states(table.name).items() if on == day} == {State.STORED}

    assert not site.calls("amazon.v1.*", 429)
    assert not site.calls("amazon.v[23].*")
    settled = between(site.settings["start_date"], ago(5))
    site.assert_true("amazon.sp_targeting", settled, only=["cost"])
    assert_console_totals(site, settled)


def test_money_goes_first_then_the_tables_then_history_however_long_it_takes(site, sandbox):
    sandbox.behaviour.report_seconds, sandbox.behaviour.v1_quota = 19 * 60, Quota(in_progress=1)
    sandbox.inject("amazon.v1.create", status=500, times=2)
    started, newest = now(), ago(0)
    configure(site, days=125, report_timeout_seconds=1800, **THREE_FAMILIES).fetch()

    assert now() - started > 1.5 * HOUR
    taken = ordered(sandbox)
    assert ("campaigns", newest) in taken[:2]  # two are sent at once
    assert {day for _, day in taken[:3]} == {newest}
    assert ("campaigns", newest - 120 * DAY) in taken[3:5]
    site.assert_true("amazon.sp_targeting", [ago(125), ago(4)], only=MAIN_FIGURES)


def test_under_too_small_a_quota_money_is_daily_and_the_other_tables_take_turns(site, sandbox, clock):
    configure(site, v1_reports_per_day=2, **THREE_FAMILIES)
    for day in range(4):
        clock.move_to(AFTER_SHUTDOWN + day * DAY + day * HOUR)
        assert "quota for the day is spent" in site.fetch()

    taken = Counter(family for family, _ in ordered(sandbox))
    assert (taken.pop("campaigns"), sorted(taken.values())) == (4, [1, 2])
    assert "behind by up to 1 reports (1 for detail)" in site.cli("status").stdout


def test_history_leaves_room_for_the_money_of_a_zone_that_closes_later(site, sandbox, clock):
    sandbox.world.add_profile("JP")
    configure(site, days=240, v1_reports_per_day=4, **ONE_REPORT).fetch()
    clock.move_to(AFTER_SHUTDOWN.replace(hour=19))  # 04:00 in Tokyo
    site.fetch()

    assert site.states("amazon.sp_campaigns")[ago(0), sandbox.world.profiles[1].id] is State.STORED
    assert site.days_in("amazon.sp_campaigns", State.MISSING) == [ago(240)]


def test_a_long_run_fetches_the_money_of_a_day_that_closes_meanwhile(site, sandbox, clock):
    clock.move_to(datetime(2027, 7, 8, 9, 50, tzinfo=UTC))  # ten minutes before Los Angeles closes
    configure(site, **THREE_FAMILIES).fetch()

    assert [day for family, day in ordered(sandbox) if family == "campaigns"] == [ago(1), ago(0)]
    for table in THREE_FAMILIES["reports"]:
        assert site.states(f"amazon.{table}")[ago(1), sandbox.world.profiles[0].id] is State.STORED


def test_reports_behind_stuck_ones_are_postponed_and_not_failed(site, sandbox):
    sandbox.inject("amazon.v1.create", effect="stuck")
    messages = configure(site, **THREE_FAMILIES).fetch(fails=True)

    assert messages.count("timed out") == 2
    assert [bool(site.days_in(f"amazon.{t}", State.FAILED)) for t in THREE_FAMILIES["reports"]].count(False) == 1


def test_batches_hold_each_wanted_day_once_within_v1s_limits(site):
    lake, names = configure(site).project.lake, ["sp_campaigns", "sb_campaigns", "sp_targeting", "dsp_campaigns"]

    @given(
        st.dictionaries(st.tuples(st.sampled_from(names), st.integers(0, 15)), st.sets(st.integers(0, 400), min_size=1))
    )
    def check(wanted):
        work = [
            WorkItem(report_types()[name].table, FetchPolicy(str(profile)), sorted(map(ago, ages)))
            for (name, profile), ages in wanted.items()
        ]
        found = batches(lake, work, lambda profile: str(int(profile) // 2))

        def cells(items):
            return Counter((item.table, item.account, day) for item in items for day in item.days)

        assert cells(item for batch in found for item in batch.work) == cells(work)
        for batch in found:
            assert len(batch.accounts) <= (1 if batch.family == "dsp" else 5)
            assert (batch.span[1] - batch.span[0]).days < 120
            assert all(batch.span[0] <= day <= batch.span[1] for _, _, day in cells(batch.work))
        assert [batch.priority for batch in found] == sorted(Priority(batch.priority) for batch in found)

    check()
