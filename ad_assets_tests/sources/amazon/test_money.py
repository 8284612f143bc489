"""Legacy Sponsored Brands, Sponsored TV and DSP: money that the three usual campaign reports leave out."""

from collections import Counter
from datetime import UTC, datetime, time

import pytest

from ad_assets.days import between
from ad_assets.engine.states import State
from ad_assets.sandbox import World
from ad_assets_tests.site import ago
from ad_assets_tests.sources.amazon.worlds import (
    BEFORE_SHUTDOWN,
    MONEY,
    ONLY_MONEY,
    add_rare_money,
    assert_console_totals,
)

LEGACY, DSP = "amazon.sb_legacy_campaigns", "amazon.dsp_campaigns"
BRANDS = {"reports": ["sb_campaigns", "sb_legacy_campaigns"], "snapshots": []}


@pytest.fixture
def moment():
    return BEFORE_SHUTDOWN.replace(day=29)


@pytest.fixture
def world():
    return World(networks=0, profiles=2, logins=1)


def incomplete(site, names, days):
    states = {name: site.states(f"amazon.{name}") for name in names}
    return {(name, s) for name in names for (day, _), s in states[name].items() if day in days and not s.complete}


def test_spend_is_the_consoles_before_and_after_the_shutdown(site, world, clock):
    add_rare_money(world)
    site.configure(amazon=ONLY_MONEY, days=3).fetch()
    assert_console_totals(site, site.past_days)
    clock.shift(4 * 86400)
    site.fetch()

    assert site.value(f"SELECT count(*) FROM {LEGACY} JOIN amazon.sb_campaigns USING (date, campaign_id)") > 0
    assert incomplete(site, MONEY, site.past_days) == set()
    assert_console_totals(site, site.past_days)


def test_legacy_campaigns_that_v1_leaves_out_are_lost_and_not_complete(site, sandbox, world, clock):
    sandbox.behaviour.v1_has_legacy = False
    world.add_legacy_campaigns(world.profiles[0])
    site.configure(amazon=BRANDS, days=3).fetch()
    clock.shift(3 * 86400)
    site.fetch()

    states = site.states(LEGACY)
    assert [states[ago(2), profile.id] for profile in world.profiles] == [State.LOST, State.UNAVAILABLE]


@pytest.mark.parametrize(("v1_has_legacy", "state"), [(True, State.ENDED), (False, State.EXPIRED)])
def test_days_before_v2_are_complete_only_if_v1_has_the_legacy_campaigns(site, sandbox, world, v1_has_legacy, state):
    sandbox.behaviour.v1_has_legacy = v1_has_legacy
    world.add_legacy_campaigns(world.profiles[0])
    site.configure(amazon=BRANDS, days=63).fetch(days=between(ago(63), ago(58)))

    states = site.states(LEGACY)
    assert [states[ago(62), profile.id] for profile in world.profiles] == [state, State.UNAVAILABLE]


def test_profiles_with_none_of_it_cost_two_requests_a_day_and_see_no_error(site, sandbox, world):
    world.add_legacy_campaigns(world.profiles[0])
    world.profiles[0].campaigns = [c for c in world.profiles[0].campaigns if not c.legacy or c.state != "ENABLED"]
    site.configure(amazon=ONLY_MONEY, days=3).fetch()

    reports = Counter(call.body["configuration"]["reportTypeId"] for call in sandbox.calls("amazon.v3.create"))
    assert (reports["stCampaigns"], len(sandbox.calls("amazon.sb.campaigns"))) == (2, 2)
    assert not site.calls("amazon.v[12].create")
    assert incomplete(site, MONEY, site.past_days) == set()
    site.cli("status", "--check", *(f"amazon.{name}" for name in MONEY))


def test_report_rights_alone_bring_all_the_money_and_no_error(site, sandbox, world):
    world.add_legacy_campaigns(world.profiles[0])
    world.profiles[0].reports_only = True
    site.configure(amazon=ONLY_MONEY | {"snapshots": ["campaigns"]}, days=3).fetch()

    assert not site.calls("*", 401)
    assert_console_totals(site, site.past_days)


def test_dsp_advertisers_are_listed_and_one_that_is_refused_fails_alone(site, sandbox, world):
    good, refused = world.add_advertiser("DE"), world.add_advertiser("US")
    sandbox.behaviour.v1_refused_accounts.add(refused.id)
    site.configure(amazon={"reports": ["dsp_campaigns"], "snapshots": []}, days=3).fetch(fails=True)

    listed = site.sql("SELECT profile_id, currency FROM amazon.profiles WHERE account_type = 'dsp' ORDER BY 2")
    assert [tuple(row.values()) for row in listed] == [(good.id, "EUR"), (refused.id, "USD")]
    assert site.states(DSP)[ago(2), refused.id] is State.FAILED
    site.assert_true(DSP, accounts=[good.id])
    site.change(amazon={"profiles": {refused.id: {"enabled": False}}}).fetch()


def test_no_day_is_complete_before_the_dsp_advertisers_are_known(site, sandbox):
    sandbox.inject("amazon.v1.accounts", status=500)
    site.configure(amazon={"reports": ["sp_campaigns", "dsp_campaigns"], "snapshots": []}, days=3).fetch(fails=True)

    assert incomplete(site, ["sp_campaigns", "dsp_campaigns"], site.past_days) == {("dsp_campaigns", State.FAILED)}


def test_a_console_report_without_ids_counts_a_legacy_campaign_once_and_cuts_it_by_name(site, sandbox, world):
    profile, day = world.profiles[0], ago(2)
    world.add_legacy_campaigns(profile)
    reports = ["sb_campaigns", "sb_legacy_campaigns", "sb_search_terms"]
    site.configure(amazon=BRANDS | {"reports": reports}, days=2).fetch()
    mine = f"WHERE profile_id = '{profile.id}' AND date = '{day}' AND cost > 0"
    (legacy, *_), everyone = site.sql(f"FROM {LEGACY} {mine}"), site.sql(f"FROM amazon.sb_campaigns {mine}")
    everyone += site.sql(f"FROM {LEGACY} {mine}")
    files = {
        "sb_campaigns": ["Date,Campaign Name,Spend", *(f"{day},{c['campaign_name']},{c['cost']}" for c in everyone)],
        "sb_search_terms": [
            "Date,Campaign Name,Customer Search Term,Spend",
            f"{day},{legacy['campaign_name']},tea,0.5",
        ],
    }
    for name, lines in files.items():
        (file := site.folder / f"{name}.csv").write_text("\n".join(lines))
        site.cli("import", f"amazon.{name}", file, "--account", profile.id, "--replace", "--accept-figures")

    booked = f"WHERE account_id = '{profile.id}' AND date = '{day}'"
    for table in ("ads.spend", "ads.search_terms"):
        assert site.value(f"SELECT sum(original_spend) FROM {table} {booked}") == sum(c["cost"] for c in everyone)
    assert site.value(f"SELECT original_spend FROM ads.search_terms {booked} AND search_term = 'tea'") == 0.5


def test_a_legacy_campaigns_sales_are_fetched_for_two_weeks_after_it_has_stopped(site, sandbox, world):
    stopped = datetime.combine(ago(20), time(12), UTC).timestamp() * 1000
    campaign = {"campaignId": "7", "state": "PAUSED", "extendedData": {"lastUpdateDate": stopped}}
    sandbox.inject("amazon.sb.campaigns", status=200, body={"campaigns": [campaign]})
    sale = {"campaignId": 7, "impressions": 0, "clicks": 0, "cost": 0, "attributedSales14d": 30}
    sandbox.inject(LEGACY, edit=lambda rows: [sale])
    site.configure(amazon=BRANDS, days=7).fetch(LEGACY)

    days = site.sql(f"SELECT date FROM {LEGACY} WHERE sales = 30 AND profile_id = '{world.profiles[0].id}' ORDER BY 1")
    assert [row["date"] for row in days] == [str(ago(back)) for back in (7, 6, 5)]


def test_a_report_that_amazon_takes_from_nobody_can_be_taken_out(site, sandbox):
    sandbox.behaviour.refused_columns = {"placementClassification"}
    site.configure(amazon=BRANDS | {"reports": ["sb_campaigns", "sb_placements"]}, days=1)
    assert "take sb_placements out of `reports`" in site.fetch(fails=True)
