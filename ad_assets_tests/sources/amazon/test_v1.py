import gzip
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from ad_assets.days import between
from ad_assets.engine.states import State
from ad_assets.sandbox import Quota, World
from ad_assets_tests.site import MAIN_FIGURES, ONE_REPORT, ago
from ad_assets_tests.sources.amazon.worlds import add_rare_money

CAMPAIGNS = "amazon.sp_campaigns"


@pytest.fixture
def moment():
    return datetime(2027, 6, 23, 12, tzinfo=UTC)


def days_by_api(site, api):
    return [row["date"] for row in site.sql(f"SELECT DISTINCT date FROM {CAMPAIGNS} WHERE api = '{api}' ORDER BY 1")]


@pytest.mark.soak
def test_v1_fills_the_same_tables_with_the_same_figures(site, sandbox):
    sandbox.behaviour.v1_part_rows, sandbox.behaviour.v1_quota = 7, Quota(in_progress=2)
    sandbox.behaviour.v1_has_legacy = False
    add_rare_money(sandbox.world)
    matched = ["sd_campaigns_matched_targets"]
    site.configure(amazon={"api": "v1", "snapshots": [], "reports": ["default", *matched]}, days=3).fetch()

    assert not site.calls("amazon.v3.*")
    assert not site.calls("amazon.v1.*", 429)
    assert len(sandbox.calls("amazon.v1.create")) == 2 * 9 + 1  # nine families for each login, and DSP
    for table in site.project.groups["amazon"].tables[1:-1]:
        site.assert_true(table.name, only=MAIN_FIGURES)


@pytest.mark.parametrize("world", [World(profiles=16, logins=1, campaigns=1)])
def test_accounts_share_reports_and_none_is_asked_for_twice(site, sandbox):
    site.configure(amazon=ONE_REPORT | {"api": "v1"}).fetch()

    asked = [
        [each["advertiserAccountId"] for each in call.body["accessRequestedAccounts"]]
        for call in sandbox.calls("amazon.v1.create")
    ]
    assert sorted(map(len, asked)) == [2, 5, 5]
    assert sorted(account for some in asked for account in some) == sorted(
        {p.account_id for p in sandbox.world.profiles}
    )
    site.assert_true(CAMPAIGNS, only=MAIN_FIGURES)


def test_auto_uses_v1_only_for_days_that_v3_has_forgotten(site):
    site.configure(amazon=ONE_REPORT, days=98).fetch()

    assert days_by_api(site, "v1") == list(map(str, between(ago(98), ago(96))))
    site.assert_true(CAMPAIGNS, only=MAIN_FIGURES)


def test_v1_never_blanks_what_v3_filled_while_v3_lives(clock, site, sandbox):
    sandbox.behaviour.retention_days = {"spCampaigns": 5}
    site.configure(amazon=ONE_REPORT).fetch()
    clock.shift(3 * 86400)
    site.fetch(days=between(ago(8), ago(0)))

    assert days_by_api(site, "v1") == []
    assert site.value(f"SELECT count(*) = count(sales_30d) FROM {CAMPAIGNS}")


def test_after_the_shutdown_the_same_settings_go_on_and_settled_days_stay(clock, site, sandbox):
    site.configure(amazon=ONE_REPORT, days=70).fetch()
    figures = f"""SELECT date, profile_id, sum(cost), sum(sales) FROM {CAMPAIGNS}
        WHERE date < '{ago(30)}' GROUP BY ALL ORDER BY ALL"""
    by_v3 = site.sql(figures)
    clock.move_to(datetime(2027, 7, 5, 12, tzinfo=UTC))
    sandbox.requests.clear()
    site.fetch()
    site.fetch(days=between(ago(82), ago(0)))

    assert not site.calls("amazon.v3.*")
    assert days_by_api(site, "v3") == list(map(str, between(ago(82), ago(61))))
    assert site.sql(figures) == by_v3
    site.assert_true(CAMPAIGNS, only=MAIN_FIGURES)


def test_a_failure_inside_a_207_is_a_failure(site, sandbox):
    error = {"index": 0, "errors": [{"code": "FORBIDDEN", "message": "400026: Account not authorised"}]}
    sandbox.inject("amazon.v1.create", status=207, body={"success": [], "error": [error]})

    assert "Account not authorised" in site.configure(amazon=ONE_REPORT | {"api": "v1"}).fetch(fails=True)
    assert site.sql(f"FROM {CAMPAIGNS}") == []


def test_a_refused_optional_field_is_left_out(site, sandbox):
    sandbox.behaviour.refused_columns = {"metric.addToList"}

    assert "refuses the field metric.addToList" in site.configure(amazon=ONE_REPORT | {"api": "v1"}).fetch()
    site.assert_true(CAMPAIGNS, only=MAIN_FIGURES)


def test_history_waits_for_the_next_days_quota(clock, site, sandbox):
    sandbox.behaviour.v1_quota = Quota(in_progress=1, per_day=1)
    site.configure(amazon=ONE_REPORT | {"v1_reports_per_day": 1}, days=220)

    assert "quota for the day is spent" in site.fetch()
    assert site.days_in(CAMPAIGNS, State.MISSING)
    clock.shift(86400 + 60)
    site.fetch()
    assert site.days_in(CAMPAIGNS, State.MISSING) == []
    assert not site.calls("amazon.v1.*", 429)


def test_a_login_without_v1_merely_has_less_history(site, sandbox):
    sandbox.inject("amazon.v1.*", status=403, body={"code": "FORBIDDEN", "message": "No access"})

    assert "v3 no longer keeps" in site.configure(amazon=ONE_REPORT, days=97).fetch()
    assert site.days_in(CAMPAIGNS, State.EXPIRED) == [ago(97), ago(96)]


BOTH = {"api": "v1", "reports": ["sp_campaigns", "sb_campaigns"], "snapshots": []}
SMALL = World(networks=0, profiles=3, logins=1, campaigns=1, ad_groups=1)


@pytest.mark.parametrize("world", [SMALL])
@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"advertiserAccount.id": "another spelling"}, None),
        ({"advertiserAccount.entityId": "another spelling"}, "none of its accounts lists"),
        ({"adProduct.value": "Sponsored Pigeons"}, "which was not asked for"),
        ({"metric.totalCost": None}, "cost is empty"),
        ({"metric.totalCost": "1_0"}, "cost holds '1_0'"),
    ],
)
def test_no_row_is_dropped_or_misread_unseen(site, sandbox, change, complaint):
    sandbox.inject("amazon.v1", edit=lambda rows: [row | change for row in rows])
    messages = site.configure(amazon=BOTH, days=2).fetch(fails=bool(complaint))

    if complaint:
        assert complaint in messages
    else:
        site.assert_true("amazon.sb_campaigns", only=MAIN_FIGURES)


@pytest.mark.parametrize("world", [SMALL])
@pytest.mark.parametrize(
    ("route", "fault", "reports"),
    [
        ("amazon.v1.create", {"effect": "twice"}, 1),
        ("amazon.v1.create", {"effect": "delete"}, 2),
        ("amazon.v1", {"edit": lambda rows: rows[:2] * 2}, 2),
    ],
)
def test_a_deleted_report_or_a_part_that_comes_twice_ends_in_the_right_figures(site, sandbox, route, fault, reports):
    sandbox.behaviour.v1_part_rows = 2
    sandbox.inject(route, times=1, **fault)
    site.configure(amazon=ONE_REPORT | {"api": "v1"}, days=2).fetch()

    assert len(sandbox.calls("amazon.v1.create")) == reports
    site.assert_true(CAMPAIGNS, only=MAIN_FIGURES)


@pytest.mark.parametrize("world", [SMALL])
def test_an_account_that_is_refused_does_not_fail_those_that_share_its_report(site, sandbox, world):
    sandbox.behaviour.v1_refused_accounts.add(world.profiles[2].account_id)
    assert "Bulk account authorization denied" in site.configure(amazon=BOTH, days=2).fetch(fails=True)

    states = site.states(CAMPAIGNS)
    assert [states[ago(2), profile.id] for profile in world.profiles] == [State.STORED, State.STORED, State.FAILED]
    sandbox.requests.clear()
    site.fetch(days=[ago(2)], fails=True)
    asked = [each.body["accessRequestedAccounts"] for each in sandbox.calls("amazon.v1.create")]
    assert {len(accounts) for accounts in asked if world.profiles[2].account_id in str(accounts)} == {1}

    sandbox.behaviour.v1_refused_accounts.clear()
    site.fetch()
    site.assert_true(CAMPAIGNS, only=MAIN_FIGURES)


@pytest.mark.parametrize("world", [SMALL])
def test_while_v3_lives_a_refused_account_merely_has_less_history(site, sandbox, world):
    sandbox.behaviour.v1_refused_accounts.add(refused := world.profiles[2].account_id)
    assert f"not fetched for profile {world.profiles[2].id}" in site.configure(amazon=ONE_REPORT, days=97).fetch()

    states = site.states(CAMPAIGNS)
    assert [states[ago(97), each.id] is State.EXPIRED for each in world.profiles] == [
        each.account_id == refused for each in world.profiles
    ]


@pytest.mark.parametrize("world", [SMALL])
def test_a_report_that_is_too_large_is_split_and_not_asked_for_again(site, sandbox):
    sandbox.behaviour.v1_most_account_days = 2
    site.configure(amazon=BOTH, days=4).fetch()
    site.assert_true(CAMPAIGNS, only=MAIN_FIGURES)

    sandbox.requests.clear()
    site.fetch(days=[ago(2), ago(3), ago(4)])
    asked = [each.body for each in sandbox.calls("amazon.v1.create")]
    assert {len(each["accessRequestedAccounts"]) for each in asked} == {1} and len(asked) == 4

    sandbox.behaviour.v1_most_account_days = 0
    assert "Take some tables out" in site.fetch(days=[ago(2)], fails=True)


@pytest.mark.parametrize("world", [SMALL])
@pytest.mark.parametrize("api", ["v3", "v1"])
def test_answers_are_dated_by_amazons_clock(site, sandbox, clock, world, api):
    clock.move_to(datetime(2027, 6, 24, 11, tzinfo=UTC))  # truly 02:00, and 19:00 of the day before in Los Angeles
    with sandbox.clock_behind(timedelta(hours=9)):
        site.configure(amazon=ONE_REPORT | {"api": api, "snapshots": ["campaigns"]}, days=2).fetch()

    project = site.project
    ledgers = [ledger for table in project.groups["amazon"].tables for ledger in project.lake.ledgers(table).values()]
    assert {(e.fetched_at.hour, e.made_at.hour) for ledger in ledgers for e in ledger.values()} == {(2, 2)}
    assert site.states(CAMPAIGNS)[ago(1), world.profiles[0].id] is State.PARTIAL


@pytest.mark.parametrize("world", [SMALL])
def test_a_forgotten_marketplace_leaves_the_shared_reports_and_does_not_come_back(site, world, clock):
    gone, *others = world.profiles

    def traces():
        files = [path.read_bytes() for path in site.lake.glob("raw/amazon/**/*") if path.is_file()]
        texts = [gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data for data in files]
        return sum(word.encode() in text for text in texts for word in (gone.name, str(gone.campaigns[0].id)))

    site.configure(amazon=BOTH, days=2).fetch()
    assert traces()
    site.cli("forget", "--account", gone.id, "--yes")
    clock.shift(86400)
    site.fetch()
    assert not traces()

    shutil.rmtree(site.lake / "tables")
    site.cli("rebuild", "amazon")
    site.assert_true("amazon.sb_campaigns", accounts=[profile.id for profile in others], only=MAIN_FIGURES)
